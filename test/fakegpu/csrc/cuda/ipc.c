// Device memory of other processes.
#include "../fake.h"

#include <fcntl.h>
#include <unistd.h>

struct handle {
	struct file_name file;
	uint64_t bytes;
	char unused[40];
};
_Static_assert(sizeof(struct handle) == 64, "a handle has 64 bytes");

// An importer holds a record lock, which the exporter can see, and which a dying process loses before its sockets close.
// Closing any descriptor of a file drops the lock, so all are taken again after each change.
static void lock_imports(void) {
	for (struct region *r = fake_regions; r; r = r->next)
		if (r->kind == IMPORTED) REQUIRE(fcntl(r->fd, F_SETLK, &(struct flock){.l_type = F_RDLCK}) == 0, "cannot lock an import: %m");
}

static struct region *import_of(struct file_name file, int device) {
	struct region *r = fake_regions;
	while (r && !(r->kind == IMPORTED && r->device == device && memcmp(&r->file, &file, sizeof file) == 0)) r = r->next;
	return r;
}

int cuIpcGetMemHandle(void *handle, uintptr_t address) {
	FALLIBLE_CALL;
	struct region *r = fake_region_at(address, ALLOCATED);
	memcpy(handle, &(struct handle){r->file, r->bytes}, sizeof(struct handle));
	return SUCCESS;
}

int cuIpcOpenMemHandle_v2(uintptr_t *address, struct handle handle, unsigned flags) {
	FALLIBLE_CALL;
	enum { LAZY_PEER_ACCESS = 1 };
	REQUIRE(flags == LAZY_PEER_ACCESS, "peer access must be enabled lazily");
	fake_synchronize();
	struct region *r = import_of(handle.file, fake_device());
	if (handle.file.pid == getpid()) return INVALID_CONTEXT;
	if (!r) {
		int fd = fake_open_file(handle.file);
		if (fd < 0) return INVALID_VALUE;
		if (!(r = fake_map(IMPORTED, fd, handle.bytes))) return OUT_OF_MEMORY;
		r->file = handle.file;
		lock_imports();
	}
	r->opens++;
	fake_live.imports++;
	*address = r->base;
	return SUCCESS;
}

int cuIpcCloseMemHandle(uintptr_t address) {
	FALLIBLE_CALL;
	fake_synchronize();
	struct region *r = fake_region_at(address, IMPORTED);
	fake_live.imports--;
	if (--r->opens == 0) {
		fake_unmap(r);
		lock_imports();
	}
	return SUCCESS;
}
