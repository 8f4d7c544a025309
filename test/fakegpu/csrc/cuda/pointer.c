// What CUDA says of an address. FAKE_CUDA_PAGES makes an allocation pass for memory from the virtual memory calls.
#include "../fake.h"

enum { PAGE = 4096 };

struct range {
	uintptr_t base;
	size_t bytes;
};

// The zero value is an address that is not known.
struct place {
	enum { HOST = 1, DEVICE = 2 } type;
	int device;
	bool plain; // from cuMemAlloc
	struct range reserved, mapped;
};

static struct place place_of(uintptr_t address) {
	struct region *r = fake_region_around(address);
	if (!r) return (struct place){0};
	const char *pages = fake_settings.pages;
	struct range whole = {r->base, r->bytes};
	if (r->kind != ALLOCATED || r->bytes != strlen(pages) * PAGE)
		return (struct place){r->kind == PINNED ? HOST : DEVICE, r->device, r->kind == ALLOCATED, whole, whole};

	size_t page = (address - r->base) / PAGE, first = page, end = page + 1 + strcspn(pages + page + 1, "ra");
	while (first > 0 && !strchr("ra", pages[first])) first--;
	return (struct place){
		.type = DEVICE,
		.device = r->device + (pages[page] == 'o'),
		.plain = pages[page] == 'a',
		.reserved = {r->base + first * PAGE, (end - first) * PAGE},
		.mapped = {r->base + page * PAGE, pages[page] == '-' ? 0 : PAGE},
	};
}

void fake_check_mapped(uintptr_t address, size_t bytes) {
	for (uintptr_t at = address; at - address < bytes;) {
		struct range mapped = place_of(at).mapped;
		REQUIRE(mapped.bytes > 0, "%#lx is reserved, but not mapped", at);
		at = mapped.base + mapped.bytes;
	}
}

// An address that is not known is no error: its attributes are zero.
int cuPointerGetAttributes(unsigned count, const int *attributes, void **answers, uintptr_t address) {
	FALLIBLE_CALL;
	enum { MEMORY_TYPE = 2, DEVICE_ORDINAL = 9, IPC_CAPABLE = 10, RANGE_START = 11, RANGE_SIZE = 12 };
	fake_device();
	struct place p = place_of(address);
	for (unsigned i = 0; i < count; i++) {
		switch (attributes[i]) {
		case MEMORY_TYPE: *(unsigned *)answers[i] = p.type; break;
		case DEVICE_ORDINAL: *(int *)answers[i] = p.device; break;
		case IPC_CAPABLE: *(bool *)answers[i] = p.plain; break;
		case RANGE_START: *(uintptr_t *)answers[i] = p.reserved.base; break;
		case RANGE_SIZE: *(size_t *)answers[i] = p.reserved.bytes; break;
		default: fake_violation("attribute %d is not imitated", attributes[i]);
		}
	}
	return SUCCESS;
}

int cuMemGetAddressRange_v2(uintptr_t *base, size_t *bytes, uintptr_t address) {
	FALLIBLE_CALL;
	fake_device();
	struct range mapped = place_of(address).mapped;
	if (mapped.bytes == 0) return NOT_FOUND;
	*base = mapped.base;
	*bytes = mapped.bytes;
	return SUCCESS;
}
