// Sends and receives, in a group that belongs to the thread.
#include "nccl.h"

static __thread struct group {
	bool open;
	int error, injected;
	struct operation *operation;
} group;

int ncclGroupStart(void) {
	FALLIBLE_CALL;
	REQUIRE(!group.open, "the thread's last group was not ended");
	group = (struct group){.open = true};
	return SUCCESS;
}

static int transfer(bool is_send, uintptr_t address, size_t count, int nccl_type, int peer, struct comm *c, struct stream *stream) {
	REQUIRE(group.open, "transfers outside a group are not imitated");
	enum type type;
	int error = fake_check_ready(c);
	if (error) return error;
	if (!fake_type_of(nccl_type, &type)) return fake_nccl_error(INVALID_ARGUMENT, "there is no such type");
	if (peer < 0 || peer >= c->size) return fake_nccl_error(INVALID_ARGUMENT, "the peer is out of range");

	struct operation *o = group.operation = group.operation ?: fake_new_operation(c, stream);
	REQUIRE(o->comm == c && o->stream == stream, "a group of several communicators or streams is not imitated");
	size_t bytes = count * fake_size_of(type);
	char *at = fake_use(&o->work, address, bytes, ALLOCATED | IMPORTED);
	for (struct message *m = o->first; m; m = m->next) {
		bool stays_put = m->is_send != is_send && peer == c->rank && m->peer == peer && m->at == at;
		REQUIRE((m->is_send && is_send) || stays_put || !overlap(m->at, m->bytes, at, bytes), "a receive overlaps another transfer");
	}
	(is_send ? fake_add_send : fake_add_receive)(&o->first, peer, fake_signature("ncclSend/ncclRecv", count, nccl_type, 0, 0), at, bytes);
	return SUCCESS;
}

static int note(int error, int injected) {
	group.error = group.error ?: error;
	group.injected = group.injected ?: injected;
	return error;
}

int ncclSend(uintptr_t address, size_t count, int type, int peer, struct comm *c, struct stream *stream) {
	CALL;
	return note(transfer(true, address, count, type, peer, c, stream), injected);
}

int ncclRecv(uintptr_t address, size_t count, int type, int peer, struct comm *c, struct stream *stream) {
	CALL;
	return note(transfer(false, address, count, type, peer, c, stream), injected);
}

int ncclGroupEnd(void) {
	CALL;
	REQUIRE(group.open, "the thread has no group");
	group.open = false;
	if (!group.operation) return group.error ?: injected;
	if (!group.error) return fake_issue(group.operation, group.injected ?: injected);
	fake_dispose(&group.operation->work);
	return group.error;
}
