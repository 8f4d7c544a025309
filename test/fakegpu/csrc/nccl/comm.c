// The life of a communicator. Whatever a nonblocking one begins needs two polls at least: the first says that it is in progress.
#include "nccl.h"

#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

struct id {
	struct file_name file;
	char unused[112];
};
_Static_assert(sizeof(struct id) == 128, "an ID has 128 bytes");

struct config {
	size_t size;
	unsigned magic, version;
	int blocking, cluster_size, min_ctas, max_ctas;
	const char *net_name;
};

static struct comm *comms;

// NCCL keeps a communicator's pending job in variables of the calling thread, and points to them after the job is over.
static __thread struct comm *thread_comm;
static __thread bool thread_has_served;

// NCCL adds the settings of its file to the environment when it first makes an ID or a communicator.
static void read_settings_file(void) {
	FILE *f = fopen(getenv("NCCL_CONF_FILE") ?: "", "re");
	if (!f) return;
	for (char name[64], value[64]; fscanf(f, " %63[^=]=%63s", name, value) == 2;) setenv(name, value, 0);
	fclose(f);
}

// Ranks open a meeting through the process that made its ID, which keeps it until a communicator of its own from it ends.
static struct offer {
	struct offer *next;
	struct file_name file;
} *offers;

static void withdraw(struct file_name file) {
	struct offer *o = offers;
	while (o && memcmp(&o->file, &file, sizeof file) != 0) o = o->next;
	if (!o) return;
	close(file.fd);
	UNLINK(offers, o);
	free(o);
}

int ncclGetUniqueId(void *out) {
	FALLIBLE_CALL;
	read_settings_file();
	struct id id = {0};
	if (fake_create_file(sizeof(struct meeting), &id.file) < 0) return fake_nccl_error(SYSTEM_ERROR, "cannot make a shared file");
	struct offer *o = fake_new(sizeof *o);
	*o = (struct offer){offers, id.file};
	offers = o;
	memcpy(out, &id, sizeof id);
	return SUCCESS;
}

static void check_comm(struct comm *handle) {
	struct comm *c = comms;
	while (c && c != handle) c = c->next;
	REQUIRE(c, "%p is not a communicator", (void *)handle);
	REQUIRE(c == thread_comm, "the communicator was made by another thread");
	REQUIRE(c->device == fake_device(), "the communicator belongs to device %d", c->device);
}

static void check_idle(struct comm *c) {
	check_comm(c);
	REQUIRE(c->error || c->state == READY || c->state == FINALIZED, "the communicator is in progress, and may only be polled or aborted");
}

int fake_check_ready(struct comm *c) {
	check_idle(c);
	REQUIRE(c->state != FINALIZED, "the communicator has been finalized");
	return c->error;
}

static int progress(struct comm *);

static int begin(struct comm *c, enum state state, int injected) {
	c->state = state;
	c->polled = false;
	c->injected = injected;
	if (!c->blocking) return IN_PROGRESS;
	int result;
	while ((result = progress(c)) == IN_PROGRESS) fake_pause();
	return c->error = result;
}

int fake_issue(struct operation *o, int injected) {
	o->losing = fake_losing;
	o->comm->issued = o;
	return begin(o->comm, ISSUING, injected);
}

static void announce(struct comm *c) {
	int fd = fake_open_file(c->file);
	if (fd < 0) return;
	c->meeting = mmap(NULL, sizeof *c->meeting, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	REQUIRE(c->meeting != MAP_FAILED, "the fake itself is out of addresses");
	close(fd);
	struct member *me = &c->meeting->members[c->rank];
	REQUIRE(me->size == 0, "rank %d has joined twice", c->rank);
	me->device = c->device;
	me->pid = getpid();
	snprintf(me->host, sizeof me->host, "%s", getenv("NCCL_HOSTID") ?: "");
	me->size = c->size;
}

int ncclCommInitRankConfig(struct comm **comm, int size, struct id id, int rank, const struct config *config) {
	CALL;
	REQUIRE(config && config->size == sizeof *config && config->magic == 0xcafebeef && config->version == 21700,
	        "the config is not that of NCCL 2.17");
	REQUIRE(config->blocking == 0, "the config must ask for a nonblocking communicator");
	REQUIRE(config->cluster_size == INT_MIN && config->min_ctas == INT_MIN && config->max_ctas == INT_MIN && !config->net_name,
	        "what the config leaves unset must be INT_MIN or null");
	REQUIRE(size <= MAX_RANKS, "more than %d ranks are not imitated", MAX_RANKS);
	REQUIRE(!thread_has_served, "the thread has served another communicator");
	read_settings_file();
	if (rank < 0 || rank >= size) return fake_nccl_error(INVALID_ARGUMENT, "the rank is out of range");
	struct comm *c = fake_new(sizeof *c);
	*c = (struct comm){.next = comms, .file = id.file, .rank = rank, .size = size, .device = fake_device()};
	c->blocking = strtol(getenv("NCCL_COMM_BLOCKING") ?: "", NULL, 0) == 1;
	fake_check_alone(c);
	if (!injected) announce(c);
	*comm = comms = thread_comm = c;
	thread_has_served = true;
	fake_live.communicators++;
	return begin(c, JOINING, injected);
}

static int joined(struct comm *c) {
	if (!c->meeting) return fake_nccl_error(REMOTE_ERROR, "the maker of the ID cannot be reached");
	struct member *members = c->meeting->members;
	for (int r = 0; r < c->size; r++) {
		if (members[r].size == 0) return IN_PROGRESS;
		REQUIRE(members[r].size == c->size, "rank %d has size %d, and rank %d has %d", r, members[r].size, c->rank, c->size);
	}
	for (int r = 0; r < c->size; r++)
		for (int other = 0; other < r; other++)
			if (members[r].device == members[other].device && strcmp(members[r].host, members[other].host) == 0)
				return fake_nccl_error(INVALID_USAGE, "two ranks are on one GPU");
	return SUCCESS;
}

static int progress(struct comm *c) {
	if (c->state == READY || c->state == FINALIZED) return SUCCESS;
	if (!c->polled) {
		c->polled = true;
		return IN_PROGRESS;
	}
	if (c->injected) return fake_nccl_error(c->injected, "an injected failure");
	if (c->state == FINALIZING) {
		fake_advance_work_of(c);
		if (c->operations > 0) return IN_PROGRESS;
	} else if (c->state == JOINING) {
		int result = joined(c);
		if (result != SUCCESS) return result;
	} else {
		fake_queue(fake_stream(c->issued->stream), &c->issued->work);
		c->issued = NULL;
	}
	c->state = c->state == FINALIZING ? FINALIZED : READY;
	return SUCCESS;
}

int ncclCommGetAsyncError(struct comm *c, int *result) {
	CALL;
	check_comm(c);
	*result = c->error ?: injected ? fake_nccl_error(injected, "an injected failure") : progress(c);
	if (*result != IN_PROGRESS) c->error = *result;
	return SUCCESS;
}

int ncclCommFinalize(struct comm *c) {
	CALL;
	return fake_check_ready(c) ?: begin(c, FINALIZING, injected);
}

// A process that has died has no program, even before its parent has waited for it.
static bool is_alive(int pid) {
	char path[64];
	snprintf(path, sizeof path, "/proc/%d/exe", pid);
	return access(path, F_OK) == 0;
}

// NCCL's proxy thread lasts as long as another process of the host is connected to it.
static void await_neighbours(struct comm *c) {
	struct member *members = c->meeting->members, *me = &members[c->rank];
	me->ended = true;
	for (struct member *m = members; c->state != JOINING && m < members + c->size; m++)
		while (m->pid != me->pid && strcmp(m->host, me->host) == 0 && !m->ended && is_alive(m->pid)) fake_pause();
}

static void end(struct comm *c) {
	fake_check_alone(c);
	if (c->issued) fake_dispose(&c->issued->work);
	fake_drop_work_of(c);
	if (c->meeting) {
		await_neighbours(c);
		munmap(c->meeting, sizeof *c->meeting);
	}
	thread_comm = NULL;
	withdraw(c->file);
	UNLINK(comms, c);
	free(c);
	fake_live.communicators--;
}

int ncclCommDestroy(struct comm *c) {
	CALL;
	check_idle(c);
	REQUIRE(c->state == FINALIZED, "the communicator has not been finalized, so this could block");
	end(c);
	return injected;
}

int ncclCommAbort(struct comm *c) {
	CALL;
	check_comm(c);
	if (c->operations > 0) c->meeting->members[c->rank].cut_short = true;
	end(c);
	return injected;
}
