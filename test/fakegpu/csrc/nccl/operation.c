// Moves an operation's messages through the rings, without ever waiting. A peer that has died just never takes its turn.
#include "nccl.h"

#include <unistd.h>

bool fake_type_of(int nccl_type, enum type *type) {
	static const enum type types[] = {I8, U8, I32, U32, I64, U64, F16, F32, F64, BF16};
	if (nccl_type < 0 || nccl_type >= (int)(sizeof types / sizeof *types)) return false;
	*type = types[nccl_type];
	return true;
}

struct signature fake_signature(const char *call, size_t count, int type, int op, int root) {
	struct signature s = {.count = count, .type = type, .op = op, .root = root};
	snprintf(s.call, sizeof s.call, "%s", call);
	return s;
}

static void add(struct message **list, struct message m) {
	while (*list) list = &(*list)->next;
	*list = memcpy(fake_new(sizeof m), &m, sizeof m);
}

void fake_add_send(struct message **list, int peer, struct signature s, char *at, size_t bytes) {
	add(list, (struct message){.is_send = true, .peer = peer, .signature = s, .at = at, .bytes = bytes});
}

void fake_add_receive(struct message **list, int peer, struct signature s, char *at, size_t bytes) {
	add(list, (struct message){.peer = peer, .signature = s, .at = at, .bytes = bytes});
}

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

// move_bytes returns how many it could write or read.
static size_t move_bytes(struct ring *ring, bool is_send, char *at, size_t bytes) {
	uint64_t written = ring->written, read = ring->read;
	size_t n = least(bytes, is_send ? RING_BYTES - (written - read) : written - read);
	size_t start = (is_send ? written : read) % RING_BYTES, before_wrap = least(n, RING_BYTES - start);
	if (is_send) {
		memcpy(ring->bytes + start, at, before_wrap);
		memcpy(ring->bytes, at + before_wrap, n - before_wrap);
		ring->written = written + n;
	} else {
		memcpy(at, ring->bytes + start, before_wrap);
		memcpy(at + before_wrap, ring->bytes, n - before_wrap);
		ring->read = read + n;
	}
	return n;
}

static void check_signature(struct comm *c, struct message *m) {
	struct signature *a = &m->signature, *b = &m->heard;
	REQUIRE(memcmp(a, b, sizeof *a) == 0,
	        "mismatched calls: rank %d has %s(count %lu, type %ld, op %ld, root %ld), and rank %d %s(count %lu, type %ld, op %ld, root %ld)",
	        c->rank, a->call, a->count, a->type, a->op, a->root, m->peer, b->call, b->count, b->type, b->op, b->root);
}

// move_message reports whether all of m has gone into its ring, or come out.
static bool move_message(struct comm *c, struct message *m, struct ring *ring) {
	const size_t header = sizeof m->signature;
	if (m->moved < header) {
		if (m->moved == 0) m->end = ring->written + header + m->bytes;
		m->moved += move_bytes(ring, m->is_send, (char *)(m->is_send ? &m->signature : &m->heard) + m->moved, header - m->moved);
		if (m->moved < header) return false;
		if (!m->is_send) check_signature(c, m);
	}
	size_t done = m->moved - header;
	if (done < m->bytes) m->moved += move_bytes(ring, m->is_send, m->at + done, m->bytes - done);
	return m->moved == header + m->bytes;
}

// move_all reports whether the list is done, and so empty. A send is done only when it has been received.
static bool move_all(struct operation *o, struct message **list) {
	struct comm *c = o->comm;
	bool held_up[2][MAX_RANKS] = {0};
	for (struct message **link = list, *m; (m = *link);) {
		struct ring *ring = m->is_send ? &c->meeting->rings[c->rank][m->peer] : &c->meeting->rings[m->peer][c->rank];
		// An aborted kernel skips its copies but still tells its peers of each step, so theirs end without the data.
		bool *held = &held_up[m->is_send][m->peer], skipped = c->meeting->members[m->peer].cut_short;
		*held = *held || !move_message(c, m, ring);
		if (!skipped && (*held || (m->is_send && ring->read < m->end))) {
			link = &m->next;
		} else {
			if (o->losing && !m->is_send && m->bytes) memset(m->at, 0, m->bytes);
			*link = m->next;
			free(m);
		}
	}
	return !*list;
}

static bool step(struct work *w) {
	struct operation *o = (struct operation *)w;
	if (truncate(fake_settings.stall, 1) == 0 || !move_all(o, &o->first)) return false;
	fake_fold(o->fold);
	o->fold.bytes = 0;
	return move_all(o, &o->rest);
}

static void free_messages(struct message *m) {
	for (struct message *next; m; m = next) {
		next = m->next;
		free(m);
	}
}

static void dispose(struct work *w) {
	struct operation *o = (struct operation *)w;
	free_messages(o->first);
	free_messages(o->rest);
	free(o->fold.dst);
	o->comm->operations--;
	fake_nccl_operations[o->comm->device]--;
}

void fake_check_alone(struct comm *c) {
	REQUIRE(fake_nccl_operations[c->device] == c->operations, "this may deadlock with another communicator's operation on device %d", c->device);
}

struct operation *fake_new_operation(struct comm *c, struct stream *stream) {
	fake_stream(stream);
	fake_check_alone(c);
	struct operation *o = fake_new(sizeof *o);
	*o = (struct operation){.work = {.step = step, .dispose = dispose, .owner = c}, .comm = c, .stream = stream};
	c->operations++;
	fake_nccl_operations[c->device]++;
	return o;
}
