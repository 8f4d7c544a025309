// Makes the mistake that its argument names, of those that the binding gives Go no way to make.
#include <pthread.h>
#include <stddef.h>
#include <string.h>

int cuInit(unsigned), cuDevicePrimaryCtxRetain(void **, int), cuCtxPushCurrent_v2(void *);
int cuMemAlloc_v2(char **, size_t), cuMemAlloc(char **, unsigned);

struct id { char bytes[128]; };
struct config {
	size_t size;
	unsigned magic, version;
	int blocking, unset[3];
	char *name;
};
int ncclCommInitRankConfig(void **, int, struct id, int, struct config *);

static void *allocate(void *unused) {
	char *p = NULL;
	cuMemAlloc_v2(&p, 1);
	return p;
}

int main(int argc, char **argv) {
	const char *mistake = argv[1];
	void *context, *comm;
	if (strcmp(mistake, "no cuInit") != 0) cuInit(0);
	cuDevicePrimaryCtxRetain(&context, 0);
	cuCtxPushCurrent_v2(context);
	char *p = allocate(NULL);

	if (strcmp(mistake, "touch") == 0) return *(volatile char *)p;
	if (strcmp(mistake, "legacy") == 0) cuMemAlloc(&p, 1);
	if (strcmp(mistake, "zeros in the config") == 0)
		ncclCommInitRankConfig(&comm, 1, (struct id){0}, 0, &(struct config){40, 0xcafebeef, 21700});
	if (strcmp(mistake, "other thread") == 0) {
		pthread_t thread;
		pthread_create(&thread, NULL, allocate, NULL);
		pthread_join(thread, NULL);
	}
	return p == NULL;
}
