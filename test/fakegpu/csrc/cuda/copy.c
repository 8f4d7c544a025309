// Copies and fills.
#include "../fake.h"

enum { ON_DEVICE = ALLOCATED | IMPORTED, ON_ANY_DEVICE = ON_DEVICE | OTHER_DEVICE };

struct copy {
	struct work work;
	char *dst, *src; // src is null for a fill
	size_t bytes;
	unsigned char value;
};

static bool step(struct work *w) {
	struct copy *c = (struct copy *)w;
	if (c->src) memmove(c->dst, c->src, c->bytes);
	else if (c->dst) memset(c->dst, c->value, c->bytes);
	return true;
}

static struct copy *queue(uintptr_t dst, int kinds, size_t bytes, struct stream *stream) {
	struct copy *c = fake_new(sizeof *c);
	c->work.step = step;
	c->dst = fake_use(&c->work, dst, bytes, kinds);
	c->bytes = bytes;
	fake_queue(fake_stream(stream), &c->work);
	return c;
}

static int copy(uintptr_t dst, int dst_kinds, uintptr_t src, int src_kinds, size_t bytes, struct stream *stream) {
	struct copy *c = queue(dst, dst_kinds, bytes, stream);
	c->src = fake_use(&c->work, src, bytes, src_kinds);
	REQUIRE(c->dst == c->src || !overlap(c->dst, bytes, c->src, bytes), "the source and the destination overlap");
	if (fake_losing) c->src = NULL;
	return SUCCESS;
}

int cuMemcpyHtoDAsync_v2(uintptr_t dst, uintptr_t src, size_t bytes, struct stream *stream) {
	FALLIBLE_CALL;
	return copy(dst, ON_DEVICE, src, PINNED, bytes, stream);
}

int cuMemcpyDtoHAsync_v2(uintptr_t dst, uintptr_t src, size_t bytes, struct stream *stream) {
	FALLIBLE_CALL;
	return copy(dst, PINNED, src, ON_DEVICE, bytes, stream);
}

int cuMemcpyAsync(uintptr_t dst, uintptr_t src, size_t bytes, struct stream *stream) {
	FALLIBLE_CALL;
	return copy(dst, ON_ANY_DEVICE, src, ON_ANY_DEVICE, bytes, stream);
}

int cuMemsetD8Async(uintptr_t dst, unsigned char value, size_t bytes, struct stream *stream) {
	FALLIBLE_CALL;
	queue(dst, ON_DEVICE, bytes, stream)->value = value;
	return SUCCESS;
}
