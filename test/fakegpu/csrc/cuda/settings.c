// Reads the variables that steer the fake.
#include "../fake.h"

struct settings fake_settings = {.nccl_version = 22903};

static const char *text(const char *name) { return getenv(name) ?: ""; }

static size_t number(const char *name, size_t otherwise) {
	if (!*text(name)) return otherwise;
	char *end;
	size_t value = strtoull(text(name), &end, 10);
	REQUIRE(!*end, "%s is not a number", name);
	return value;
}

// A fault keeps its count while its variable stays the same, since each rank of a process may call cuInit.
static void read_fault(struct fault *f, const char *name, bool has_code) {
	if (strcmp(f->text, text(name)) == 0) return;
	*f = (struct fault){0};
	snprintf(f->text, sizeof f->text, "%s", text(name));
	int fields = sscanf(f->text, "%63[^:]:%ld:%d", f->symbol, &f->nth, &f->code);
	REQUIRE(!*f->text || (fields == 2 + has_code && f->nth > 0), "%s is not symbol:nth%s", name, has_code ? ":code" : "");
}

void fake_read_settings(void) {
	struct settings *s = &fake_settings;
	s->devices = number("FAKE_CUDA_DEVICES", 1);
	REQUIRE(s->devices >= 0 && s->devices <= MAX_DEVICES, "FAKE_CUDA_DEVICES is over %d", MAX_DEVICES);
	s->memory = number("FAKE_CUDA_MEMORY", 4ull << 30);
	s->pinned = number("FAKE_CUDA_PINNED", 4ull << 30);
	s->nccl_version = number("FAKE_NCCL_VERSION", 22903);
	read_fault(&s->fail, "FAKE_CUDA_FAIL", true);
	read_fault(&s->die, "FAKE_CUDA_DIE", false);
	read_fault(&s->lose, "FAKE_CUDA_LOSE", false);
	snprintf(s->pages, sizeof s->pages, "%s", text("FAKE_CUDA_PAGES"));
	snprintf(s->stall, sizeof s->stall, "%s", text("FAKE_NCCL_STALL"));
	snprintf(s->busy, sizeof s->busy, "%s", text("FAKE_CUDA_BUSY"));
	snprintf(s->report, sizeof s->report, "%s", text("FAKE_CUDA_REPORT"));
}
