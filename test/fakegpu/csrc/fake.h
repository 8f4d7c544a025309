// What the parts of the fake share. The fake NCCL links against the fake driver, and reaches it through this too.
// One lock guards all state. Mistakes of the caller are violations; what a correct caller can meet is an error code.
#pragma once

#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	SUCCESS = 0,
	INVALID_VALUE = 1,
	OUT_OF_MEMORY = 2,
	NO_DEVICE = 100,
	INVALID_DEVICE = 101,
	INVALID_CONTEXT = 201,
	INVALID_PTX = 218,
	NOT_FOUND = 500,
	NOT_READY = 600,
};

enum { MAX_DEVICES = 16 };

// settings.c

struct fault {
	char text[128], symbol[64];
	long nth, seen;
	int code;
};

extern struct settings {
	bool started;
	int devices, nccl_version;
	size_t memory, pinned;
	struct fault fail, die, lose;
	char pages[64], busy[4096], stall[4096], report[4096];
} fake_settings;

void fake_read_settings(void);

// call.c

struct symbol {
	const char *name;
	long calls;
	struct symbol *next;
};

extern struct symbol *fake_symbols;
// fake_losing says that the work of the running call is to deliver zeros.
extern bool fake_losing;

// fake_enter takes the lock, counts the call, and returns the code that it is to fail with, or zero.
int fake_enter(struct symbol *);
void fake_leave(int *);
// fake_pause lets other threads make calls for a moment.
void fake_pause(void);
_Noreturn void fake_violation(const char *format, ...) __attribute__((format(printf, 1, 2)));
void *fake_new(size_t bytes);

// CALL begins a function, which holds the lock until it returns, and declares injected.
#define CALL \
	static struct symbol symbol = {.name = __func__}; \
	int injected __attribute__((cleanup(fake_leave))) = fake_enter(&symbol)

#define FALLIBLE_CALL \
	CALL; \
	if (injected) return injected

#define REQUIRE(condition, ...) ((condition) ? (void)0 : fake_violation(__VA_ARGS__))

// UNLINK takes item out of a list that holds it.
#define UNLINK(list, item) \
	do { \
		__typeof__(item) *link = &(list); \
		while (*link != (item)) link = &(*link)->next; \
		*link = (item)->next; \
	} while (0)

static inline bool overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes) {
	return a_bytes && b_bytes && (uintptr_t)a < (uintptr_t)b + b_bytes && (uintptr_t)b < (uintptr_t)a + a_bytes;
}

// report.c

extern struct live { long allocations, pinned, streams, events, imports, modules, communicators; } fake_live;

void fake_write_report(void);

// device.c

// fake_device returns the device of the thread's current context, which it must have.
int fake_device(void);

// shared_file.c

// A shared file is a memfd, which other processes open through /proc, and which is gone with its last user.
struct file_name {
	int32_t pid, fd;
	uint64_t inode;
};

// These two return a descriptor, or -1.
int fake_create_file(size_t bytes, struct file_name *);
int fake_open_file(struct file_name);

// memory.c

enum kind { ALLOCATED = 1, IMPORTED = 2, PINNED = 4, OTHER_DEVICE = 8 };

struct region {
	struct region *next;
	enum kind kind;
	int device, fd;
	uintptr_t base; // what the caller sees
	char *contents;
	size_t bytes;
	struct file_name file;
	int opens, users;
};

extern struct region *fake_regions;

struct region *fake_map(enum kind, int fd, size_t bytes);
void fake_unmap(struct region *);
struct region *fake_region_at(uintptr_t base, enum kind);
// fake_region_around returns null if there is none.
struct region *fake_region_around(uintptr_t address);

// pointer.c

void fake_check_mapped(uintptr_t address, size_t bytes);

// stream.c

// Work is the first member of what a stream holds, all of which comes from fake_new.
struct work {
	bool (*step)(struct work *);    // does what it can without waiting, and says whether it is done
	void (*dispose)(struct work *); // may be null
	void *owner;
	struct region **uses;
	size_t use_count;
	struct work *next;
	uint64_t number;
};

struct stream;

// fake_use returns the contents of a range, which must lie in memory of those kinds, and keeps it from being freed.
char *fake_use(struct work *, uintptr_t address, size_t bytes, int kinds);
// fake_stream checks a handle. Null is the default stream.
struct stream *fake_stream(struct stream *handle);
void fake_queue(struct stream *, struct work *);
void fake_dispose(struct work *);
void fake_advance_work_of(void *owner);
void fake_drop_work_of(void *owner);

// These count NCCL's operations that have been issued and have not ended.
extern long fake_nccl_operations[MAX_DEVICES];

// fake_synchronize begins a call that may wait for all kernels, and hold up the process's other calls meanwhile.
void fake_synchronize(void);

// fold.c

// The last two drop NaN.
enum op { SUM, PROD, MIN, MAX, AVG, AND, OR, XOR, LAND, LOR, LXOR, WIDESUM, WIDEPROD, LAX_MIN, LAX_MAX };
enum type { I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, C64, C128 };

struct fold {
	enum op op;
	enum type type;
	char *dst;
	const char *src;
	size_t stride, bytes, ranks;
};

size_t fake_size_of(enum type);
void fake_fold(struct fold);
