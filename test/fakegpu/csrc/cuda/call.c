// What every call passes through: the lock, its count, injected faults and violations.
#include "../fake.h"

#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <unistd.h>

struct symbol *fake_symbols;
bool fake_losing;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *running;

// A fault may name its symbol without the suffix.
static bool strikes(struct fault *f, const char *name) {
	size_t length = strlen(f->symbol);
	if (length == 0 || strncmp(name, f->symbol, length) != 0) return false;
	return (!name[length] || strcmp(name + length, "_v2") == 0) && ++f->seen >= f->nth;
}

int fake_enter(struct symbol *s) {
	pthread_mutex_lock(&lock);
	running = s->name;
	if (s->calls++ == 0) {
		s->next = fake_symbols;
		fake_symbols = s;
		REQUIRE(fake_settings.started || strcmp(s->name, "cuInit") == 0 || strncmp(s->name, "nccl", 4) == 0, "cuInit has not succeeded");
	}
	if (strcmp(s->name, "cuInit") == 0) fake_read_settings();
	if (strikes(&fake_settings.die, s->name)) {
		kill(getpid(), SIGKILL);
		for (;;) pause();
	}
	fake_losing = strikes(&fake_settings.lose, s->name);
	return strikes(&fake_settings.fail, s->name) ? fake_settings.fail.code : 0;
}

void fake_leave(int *injected) { pthread_mutex_unlock(&lock); }

void fake_pause(void) {
	const char *name = running;
	pthread_mutex_unlock(&lock);
	usleep(5000);
	pthread_mutex_lock(&lock);
	running = name;
}

void fake_violation(const char *format, ...) {
	char what[512];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(what, sizeof what, format, arguments);
	va_end(arguments);
	fprintf(stderr, "fake cuda: %s: %s\n", running, what);
	abort();
}

void *fake_new(size_t bytes) {
	void *p = calloc(1, bytes ?: 1);
	REQUIRE(p, "the fake itself is out of memory");
	return p;
}
