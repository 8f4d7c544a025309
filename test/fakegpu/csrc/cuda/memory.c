// Device and pinned memory. A device pointer lies in a mapping that faults; the contents are in another.
#include "../fake.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

// A huge allocation holds junk only at its start, so that it takes no memory.
enum { JUNK = 0xa5, HUGE_BYTES = 1 << 30, GAP = 4096 };

struct region *fake_regions;

struct region *fake_region_around(uintptr_t address) {
	struct region *r = fake_regions;
	while (r && address - r->base >= r->bytes) r = r->next;
	return r;
}

struct region *fake_region_at(uintptr_t base, enum kind kind) {
	struct region *r = fake_region_around(base);
	const char *what = kind == ALLOCATED ? "an allocation" : kind == IMPORTED ? "an import" : "pinned memory";
	REQUIRE(r && r->base == base && r->kind == kind, "%#lx is not the base of %s", base, what);
	REQUIRE(kind == PINNED || r->device == fake_device(), "%#lx is memory of device %d", base, r->device);
	return r;
}

// fake_map takes over fd, which is -1 for pinned memory. It returns null if there is no room.
struct region *fake_map(enum kind kind, int fd, size_t bytes) {
	char *contents = mmap(NULL, bytes, PROT_READ | PROT_WRITE, kind == PINNED ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
	if (contents == MAP_FAILED) {
		if (kind != PINNED) close(fd);
		return NULL;
	}
	// The gap keeps the end of one allocation from being the start of another.
	char *view = kind == PINNED ? contents : mmap(NULL, bytes + GAP, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	REQUIRE(view != MAP_FAILED, "the fake itself is out of addresses");
	if (kind != IMPORTED) memset(contents, JUNK, bytes < HUGE_BYTES ? bytes : GAP);
	struct region *r = fake_new(sizeof *r);
	*r = (struct region){fake_regions, kind, fake_device(), fd, (uintptr_t)view, contents, bytes};
	return fake_regions = r;
}

void fake_unmap(struct region *r) {
	REQUIRE(r->users == 0, "queued work still uses %#lx", r->base);
	UNLINK(fake_regions, r);
	munmap(r->contents, r->bytes);
	if (r->kind != PINNED) {
		munmap((void *)r->base, r->bytes + GAP);
		close(r->fd);
	}
	free(r);
}

char *fake_use(struct work *w, uintptr_t address, size_t bytes, int kinds) {
	if (bytes == 0) return NULL;
	struct region *r = fake_region_around(address);
	REQUIRE(r && r->kind & kinds, "%#lx is not %s memory", address, kinds == PINNED ? "pinned" : "device");
	REQUIRE(r->kind == PINNED || kinds & OTHER_DEVICE || r->device == fake_device(), "%#lx is memory of device %d", address, r->device);
	size_t offset = address - r->base;
	REQUIRE(bytes <= r->bytes - offset, "%zu bytes at offset %zu are out of bounds of %zu", bytes, offset, r->bytes);
	fake_check_mapped(address, bytes);
	w->uses = realloc(w->uses, (w->use_count + 1) * sizeof *w->uses);
	REQUIRE(w->uses, "the fake itself is out of memory");
	w->uses[w->use_count++] = r;
	r->users++;
	return r->contents + offset;
}

static bool fits(enum kind kind, size_t bytes, size_t limit) {
	int device = fake_device();
	size_t used = 0;
	for (struct region *r = fake_regions; r; r = r->next)
		if (r->kind == kind && (kind == PINNED || r->device == device)) used += r->bytes;
	return used <= limit && bytes <= limit - used;
}

int cuMemAlloc_v2(uintptr_t *address, size_t bytes) {
	FALLIBLE_CALL;
	fake_synchronize();
	if (!fits(ALLOCATED, bytes, fake_settings.memory)) return OUT_OF_MEMORY;
	if (bytes == 0) return INVALID_VALUE;
	struct file_name file;
	int fd = fake_create_file(bytes, &file);
	struct region *r = fd < 0 ? NULL : fake_map(ALLOCATED, fd, bytes);
	if (!r) return OUT_OF_MEMORY;
	r->file = file;
	*address = r->base;
	fake_live.allocations++;
	return SUCCESS;
}

int cuMemFree_v2(uintptr_t address) {
	FALLIBLE_CALL;
	fake_synchronize();
	struct region *r = fake_region_at(address, ALLOCATED);
	struct flock importer = {.l_type = F_WRLCK};
	fcntl(r->fd, F_GETLK, &importer);
	REQUIRE(importer.l_type == F_UNLCK, "process %d still has %#lx imported", importer.l_pid, address);
	fake_unmap(r);
	fake_live.allocations--;
	return SUCCESS;
}

int cuMemHostAlloc(uintptr_t *address, size_t bytes, unsigned flags) {
	FALLIBLE_CALL;
	enum { PORTABLE = 1 };
	REQUIRE(flags == PORTABLE, "only portable pinned memory is imitated");
	fake_synchronize();
	if (!fits(PINNED, bytes, fake_settings.pinned)) return OUT_OF_MEMORY;
	if (bytes == 0) return INVALID_VALUE;
	struct region *r = fake_map(PINNED, -1, bytes);
	if (!r) return OUT_OF_MEMORY;
	*address = r->base;
	fake_live.pinned++;
	return SUCCESS;
}

int cuMemFreeHost(uintptr_t address) {
	FALLIBLE_CALL;
	fake_synchronize();
	fake_unmap(fake_region_at(address, PINNED));
	fake_live.pinned--;
	return SUCCESS;
}
