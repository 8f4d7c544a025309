// What the parts of the fake NCCL share. Ranks meet in one shared file, with a ring of bytes from each to each.
#pragma once

#include "../fake.h"

#include <stdatomic.h>

enum { SYSTEM_ERROR = 2, INVALID_ARGUMENT = 4, INVALID_USAGE = 5, REMOTE_ERROR = 6, IN_PROGRESS = 7 };
enum { MAX_RANKS = 8, RING_BYTES = 1 << 20 };

struct ring {
	_Atomic uint64_t written, read;
	char bytes[RING_BYTES];
};

struct meeting {
	struct member {
		_Atomic int size; // zero until it has joined
		_Atomic bool cut_short; // it has aborted an operation
		_Atomic bool ended;
		int device, pid;
		char host[64];
	} members[MAX_RANKS];
	struct ring rings[MAX_RANKS][MAX_RANKS]; // from, to
};

struct comm {
	struct comm *next;
	struct file_name file;
	struct meeting *meeting;
	int rank, size, device;
	bool blocking;
	enum state { READY, JOINING, ISSUING, FINALIZING, FINALIZED } state;
	bool polled; // since the state was entered
	int error, injected;
	struct operation *issued; // not yet in its stream
	int operations;           // issued or queued
};

// A signature goes before each message, and its receiver must expect the same.
struct signature {
	char call[24];
	uint64_t count;
	int64_t type, op, root;
};

struct message {
	struct message *next;
	bool is_send;
	int peer;
	struct signature signature, heard;
	char *at;
	size_t bytes, moved; // moved counts the signature too
	uint64_t end;        // of a send, in its ring
};

// An operation moves its first messages, folds if it is a reduction, and moves the rest.
struct operation {
	struct work work;
	struct comm *comm;
	struct stream *stream;
	struct message *first, *rest;
	bool losing;
	struct fold fold; // dst, if not null, is its own scratch
};

// errors.c

int fake_nccl_error(int code, const char *why);

// comm.c

// fake_check_ready returns the error of a communicator that has failed. Any other must be ready for a call.
int fake_check_ready(struct comm *);
// fake_issue hands an operation to the communicator, whose polls will queue it or show the injected error.
int fake_issue(struct operation *, int injected);

// operation.c

// fake_check_alone requires that no other communicator has an operation under way on c's device.
void fake_check_alone(struct comm *c);
struct operation *fake_new_operation(struct comm *, struct stream *);
void fake_add_send(struct message **list, int peer, struct signature, char *at, size_t bytes);
void fake_add_receive(struct message **list, int peer, struct signature, char *at, size_t bytes);
struct signature fake_signature(const char *call, size_t count, int type, int op, int root);
// fake_type_of returns false for what is no ncclDataType_t.
bool fake_type_of(int nccl_type, enum type *);
