// Devices, their primary contexts, and each thread's stack of contexts.
#include "../fake.h"

static struct context { int retains; } contexts[MAX_DEVICES];

enum { MAX_DEPTH = 8 };
static __thread struct context *stack[MAX_DEPTH];
static __thread int depth;

static bool exists(int device) { return device >= 0 && device < fake_settings.devices; }

int fake_device(void) {
	REQUIRE(depth > 0, "the thread has no current context");
	REQUIRE(stack[depth - 1]->retains > 0, "the current context has been released");
	return stack[depth - 1] - contexts;
}

int cuInit(unsigned flags) {
	FALLIBLE_CALL;
	if (flags != 0) return INVALID_VALUE;
	if (fake_settings.devices == 0) return NO_DEVICE;
	fake_settings.started = true;
	return SUCCESS;
}

int cuDriverGetVersion(int *version) {
	FALLIBLE_CALL;
	*version = 13000;
	return SUCCESS;
}

int cuDeviceGetCount(int *count) {
	FALLIBLE_CALL;
	*count = fake_settings.devices;
	return SUCCESS;
}

int cuDeviceGet(int *device, int index) {
	FALLIBLE_CALL;
	if (!exists(index)) return INVALID_DEVICE;
	*device = index;
	return SUCCESS;
}

int cuDeviceGetName(char *name, int room, int device) {
	FALLIBLE_CALL;
	if (!exists(device)) return INVALID_DEVICE;
	snprintf(name, room, "%s", DEVICE_NAME);
	return SUCCESS;
}

int cuDeviceGetUuid_v2(char *uuid, int device) {
	FALLIBLE_CALL;
	if (!exists(device)) return INVALID_DEVICE;
	memcpy(uuid, "tutti fake gpu ", 15);
	uuid[15] = device;
	return SUCCESS;
}

int cuDeviceTotalMem_v2(size_t *bytes, int device) {
	FALLIBLE_CALL;
	if (!exists(device)) return INVALID_DEVICE;
	*bytes = fake_settings.memory;
	return SUCCESS;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
	FALLIBLE_CALL;
	enum { MULTIPROCESSORS = 16, MAJOR = 75, MINOR = 76 };
	if (!exists(device)) return INVALID_DEVICE;
	switch (attribute) {
	case MULTIPROCESSORS: *value = 4; break;
	case MAJOR: *value = 7; break;
	case MINOR: *value = 5; break;
	default: fake_violation("attribute %d is not imitated", attribute);
	}
	return SUCCESS;
}

int cuDevicePrimaryCtxRetain(struct context **context, int device) {
	FALLIBLE_CALL;
	if (!exists(device)) return INVALID_DEVICE;
	*context = &contexts[device];
	contexts[device].retains++;
	return SUCCESS;
}

int cuDevicePrimaryCtxRelease_v2(int device) {
	FALLIBLE_CALL;
	REQUIRE(device >= 0 && device < MAX_DEVICES && contexts[device].retains > 0, "the context is not retained");
	if (--contexts[device].retains == 0) fake_write_report();
	return SUCCESS;
}

int cuCtxPushCurrent_v2(struct context *context) {
	FALLIBLE_CALL;
	REQUIRE(overlap(context, 1, contexts, sizeof contexts) && context->retains > 0, "the context is not retained");
	REQUIRE(depth < MAX_DEPTH, "contexts are pushed and not popped");
	stack[depth++] = context;
	return SUCCESS;
}

int cuCtxPopCurrent_v2(struct context **context) {
	CALL;
	REQUIRE(depth > 0, "the thread has no current context");
	depth--;
	if (context) *context = stack[depth];
	return injected;
}
