// Streams and events. Work is done as late as can be: by a query, and only if an earlier query has already seen it.
#include "../fake.h"

#include <unistd.h>

struct stream {
	struct stream *next;
	int device, events;
	bool is_default, destroyed;
	struct work *first, *last;
	uint64_t queued, seen; // numbers of work
};

struct event {
	struct event *next;
	int device;
	struct stream *stream; // null until it is recorded
	uint64_t after;
	bool reached;
};

static struct stream *streams;
static struct event *events;

static struct stream *new_stream(bool is_default) {
	struct stream *s = fake_new(sizeof *s);
	*s = (struct stream){.next = streams, .device = fake_device(), .is_default = is_default};
	return streams = s;
}

struct stream *fake_stream(struct stream *handle) {
	int device = fake_device();
	struct stream *s = streams;
	while (s && (handle ? s != handle : !s->is_default || s->device != device)) s = s->next;
	if (!s && !handle) return new_stream(true);
	REQUIRE(s && !s->destroyed, "%p is not a stream", (void *)handle);
	REQUIRE(s->device == device, "the stream belongs to device %d", s->device);
	return s;
}

void fake_queue(struct stream *s, struct work *w) {
	w->number = ++s->queued;
	*(s->first ? &s->last->next : &s->first) = w;
	s->last = w;
}

void fake_dispose(struct work *w) {
	for (size_t i = 0; i < w->use_count; i++) w->uses[i]->users--;
	if (w->dispose) w->dispose(w);
	free(w->uses);
	free(w);
}

// advance reports whether the work up to a number is done. It does none beyond.
static bool advance(struct stream *s, uint64_t until) {
	if (s->is_default && *fake_settings.busy && access(fake_settings.busy, F_OK) == 0) return false;
	for (struct work *w; (w = s->first) && w->number <= until && w->number <= s->seen && w->step(w);) {
		s->first = w->next;
		fake_dispose(w);
	}
	if (s->seen < until) s->seen = until;
	return !s->first || s->first->number > until;
}

void fake_advance_work_of(void *owner) {
	for (struct stream *s = streams; s; s = s->next) {
		uint64_t until = 0;
		for (struct work *w = s->first; w; w = w->next)
			if (w->owner == owner) until = w->number;
		if (until) advance(s, until);
	}
}

long fake_nccl_operations[MAX_DEVICES];

void fake_synchronize(void) {
	fake_device();
	for (int device = 0; device < MAX_DEVICES; device++)
		REQUIRE(fake_nccl_operations[device] == 0, "this may deadlock with the NCCL operation that is under way on device %d", device);
}

// drop removes an owner's work, or with null all work.
static void drop(struct stream *s, void *owner) {
	for (struct work **link = &s->first, *w; (w = *link);) {
		if (owner && w->owner != owner) {
			s->last = w;
			link = &w->next;
		} else {
			*link = w->next;
			fake_dispose(w);
		}
	}
}

void fake_drop_work_of(void *owner) {
	for (struct stream *s = streams; s; s = s->next) drop(s, owner);
}

// A query that fails means that the device has faulted, which ends its work.
static int fault(int device, int code) {
	if (code == NOT_READY) return code;
	for (struct stream *s = streams; s; s = s->next)
		if (s->device == device) drop(s, NULL);
	return code;
}

// A destroyed stream lingers while it has work or events.
static void collect(struct stream *s) {
	if (!s->destroyed || s->first || s->events) return;
	UNLINK(streams, s);
	free(s);
}

int cuStreamCreate(struct stream **stream, unsigned flags) {
	FALLIBLE_CALL;
	enum { NON_BLOCKING = 1 };
	REQUIRE(flags == NON_BLOCKING, "streams that wait for the default stream are not imitated");
	*stream = new_stream(false);
	fake_live.streams++;
	return SUCCESS;
}

int cuStreamDestroy_v2(struct stream *handle) {
	FALLIBLE_CALL;
	REQUIRE(handle, "the default stream cannot be destroyed");
	fake_stream(handle)->destroyed = true;
	collect(handle);
	fake_live.streams--;
	return SUCCESS;
}

int cuStreamQuery(struct stream *handle) {
	CALL;
	struct stream *s = fake_stream(handle);
	if (injected) return fault(s->device, injected);
	return advance(s, s->queued) ? SUCCESS : NOT_READY;
}

static void check_event(struct event *handle) {
	struct event *e = events;
	while (e && e != handle) e = e->next;
	REQUIRE(e, "%p is not an event", (void *)handle);
	REQUIRE(e->device == fake_device(), "the event belongs to device %d", e->device);
}

static void detach(struct event *e) {
	if (!e->stream) return;
	e->stream->events--;
	collect(e->stream);
}

int cuEventCreate(struct event **event, unsigned flags) {
	FALLIBLE_CALL;
	enum { DISABLE_TIMING = 2 };
	REQUIRE(flags == DISABLE_TIMING, "the fake has no timings");
	struct event *e = fake_new(sizeof *e);
	*e = (struct event){.next = events, .device = fake_device()};
	*event = events = e;
	fake_live.events++;
	return SUCCESS;
}

int cuEventRecord(struct event *e, struct stream *handle) {
	FALLIBLE_CALL;
	check_event(e);
	detach(e);
	e->stream = fake_stream(handle);
	e->stream->events++;
	e->after = e->stream->queued;
	e->reached = false;
	return SUCCESS;
}

int cuEventQuery(struct event *e) {
	CALL;
	check_event(e);
	if (injected) return fault(e->device, injected);
	REQUIRE(e->stream, "the event has not been recorded");
	e->reached = e->reached || advance(e->stream, e->after);
	return e->reached ? SUCCESS : NOT_READY;
}

int cuEventDestroy_v2(struct event *e) {
	FALLIBLE_CALL;
	check_event(e);
	detach(e);
	UNLINK(events, e);
	free(e);
	fake_live.events--;
	return SUCCESS;
}
