// The collectives. In each, every rank hears from every other, so that any mismatch is found.
#include "nccl.h"

enum { EVERY_RANK = -1, OWN_SLICE = -2 }; // who gets a reduction's result, where no root does

static int check_arguments(struct comm *c, int nccl_type, enum type *type, int root) {
	int error = fake_check_ready(c);
	if (error) return error;
	if (!fake_type_of(nccl_type, type)) return fake_nccl_error(INVALID_ARGUMENT, "there is no such type");
	if (root < 0 || root >= c->size) return fake_nccl_error(INVALID_ARGUMENT, "the root is out of range");
	return SUCCESS;
}

static char *use(struct operation *o, uintptr_t address, size_t bytes, enum type type) {
	REQUIRE(address % fake_size_of(type) == 0, "%#lx is not aligned for its type", address);
	return fake_use(&o->work, address, bytes, ALLOCATED | IMPORTED);
}

// Two buffers may overlap only if the part is at its place in the whole.
static void check_overlap(char *whole, size_t whole_bytes, char *part, size_t part_bytes, size_t place) {
	REQUIRE(!overlap(whole, whole_bytes, part, part_bytes) || part == whole + place, "the buffers overlap, but not as a call in place");
}

// Each rank folds one slice, and then sends it to those who want it.
static int reduce(struct signature s, uintptr_t src_address, uintptr_t dst_address, int to, struct comm *c, struct stream *stream,
                  int injected) {
	static const enum op ops[] = {SUM, PROD, LAX_MAX, LAX_MIN};
	enum type type;
	int error = check_arguments(c, s.type, &type, s.root);
	if (error) return error;
	REQUIRE(s.op >= 0 && s.op < 4, "operation %ld is not imitated", s.op);

	size_t size = fake_size_of(type), count = to == OWN_SLICE ? s.count * c->size : s.count, starts[MAX_RANKS + 1];
	for (int r = 0; r <= c->size; r++) starts[r] = count * r / c->size * size;
	size_t mine = starts[c->rank + 1] - starts[c->rank], dst_bytes = to < 0 || to == c->rank ? s.count * size : 0;

	struct operation *o = fake_new_operation(c, stream);
	char *src = use(o, src_address, count * size, type), *dst = use(o, dst_address, dst_bytes, type);
	check_overlap(src, count * size, dst, dst_bytes, to == OWN_SLICE ? starts[c->rank] : 0);
	char *scratch = fake_new(mine * c->size);
	o->fold = (struct fold){ops[s.op], type, scratch, scratch, mine, mine, c->size};
	for (int r = 0; r < c->size; r++) {
		size_t theirs = starts[r + 1] - starts[r];
		int turn = (r + c->size - c->rank - 1) % c->size; // As in a ring, each slice is folded in another order.
		fake_add_send(&o->first, r, s, src + starts[r], theirs);
		fake_add_receive(&o->first, r, s, scratch + turn * mine, mine);
		if (to == OWN_SLICE ? r == c->rank : to == EVERY_RANK || to == r) fake_add_send(&o->rest, r, s, scratch, mine);
		if (to == EVERY_RANK || to == c->rank) fake_add_receive(&o->rest, r, s, dst + starts[r], theirs);
	}
	if (to == OWN_SLICE) fake_add_receive(&o->rest, c->rank, s, dst, mine);
	return fake_issue(o, injected);
}

int ncclAllReduce(uintptr_t src, uintptr_t dst, size_t count, int type, int op, struct comm *c, struct stream *stream) {
	CALL;
	return reduce(fake_signature(__func__, count, type, op, 0), src, dst, EVERY_RANK, c, stream, injected);
}

int ncclReduce(uintptr_t src, uintptr_t dst, size_t count, int type, int op, int root, struct comm *c, struct stream *stream) {
	CALL;
	return reduce(fake_signature(__func__, count, type, op, root), src, dst, root, c, stream, injected);
}

int ncclReduceScatter(uintptr_t src, uintptr_t dst, size_t count, int type, int op, struct comm *c, struct stream *stream) {
	CALL;
	return reduce(fake_signature(__func__, count, type, op, 0), src, dst, OWN_SLICE, c, stream, injected);
}

int ncclBroadcast(uintptr_t src_address, uintptr_t dst_address, size_t count, int nccl_type, int root, struct comm *c,
                  struct stream *stream) {
	CALL;
	enum type type;
	int error = check_arguments(c, nccl_type, &type, root);
	if (error) return error;
	struct signature s = fake_signature(__func__, count, nccl_type, 0, root);
	size_t bytes = count * fake_size_of(type), src_bytes = c->rank == root ? bytes : 0;
	struct operation *o = fake_new_operation(c, stream);
	char *src = use(o, src_address, src_bytes, type), *dst = use(o, dst_address, bytes, type);
	check_overlap(dst, bytes, src, src_bytes, 0);
	for (int r = 0; r < c->size; r++) {
		fake_add_send(&o->first, r, s, src, src_bytes);
		fake_add_receive(&o->first, r, s, dst, r == root ? bytes : 0);
	}
	return fake_issue(o, injected);
}

int ncclAllGather(uintptr_t src_address, uintptr_t dst_address, size_t count, int nccl_type, struct comm *c, struct stream *stream) {
	CALL;
	enum type type;
	int error = check_arguments(c, nccl_type, &type, 0);
	if (error) return error;
	struct signature s = fake_signature(__func__, count, nccl_type, 0, 0);
	size_t bytes = count * fake_size_of(type);
	struct operation *o = fake_new_operation(c, stream);
	char *src = use(o, src_address, bytes, type), *dst = use(o, dst_address, bytes * c->size, type);
	check_overlap(dst, bytes * c->size, src, bytes, bytes * c->rank);
	for (int r = 0; r < c->size; r++) {
		fake_add_send(&o->first, r, s, src, bytes);
		fake_add_receive(&o->first, r, s, dst + r * bytes, bytes);
	}
	return fake_issue(o, injected);
}
