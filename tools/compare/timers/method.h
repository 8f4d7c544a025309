// The method of timing, for the timers in C and C++. tutti/ follows it step by step in Go.
//
// A timer's arguments are RANKS OPERATION BYTES... For each size, its rank 0 prints the bytes and a call's microseconds.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define BATCHES 7
#define MIN_BATCH_SECONDS 0.02

typedef struct {
  int rank, ranks;
  float *src, *dst;
  int count; // the elements of the whole buffer
  int block; // one rank's share of them
} workload;

typedef void operation(const workload *w, int root);

// Each timer defines these three. find_operation returns NULL for one that its library lacks.
static operation *find_operation(const char *name);
static void line_up(void);
static double slowest(double seconds);

static void give_up(const char *problem, const char *subject) {
  fprintf(stderr, "%s: %s\n", problem, subject);
  _Exit(1);
}

// The values are small integers, so that sums are exact in any order.
static float element(int rank, int i) { return (float)(i % 509 + 3 * rank + 1); }

static float total(const workload *w, int i) {
  float sum = 0;
  for (int rank = 0; rank < w->ranks; rank++) sum += element(rank, i);
  return sum;
}

static void fill(const workload *w) {
  for (int i = 0; i < w->count; i++) w->src[i] = w->dst[i] = element(w->rank, i);
}

static int is_right(const workload *w, const char *name, int root) {
  int blocks = w->block * w->ranks, mine = w->block * w->rank, right = 1;
  if (!strcmp(name, "allreduce") || (!strcmp(name, "reduce") && w->rank == root))
    for (int i = 0; i < w->count; i++) right &= w->dst[i] == total(w, i);
  else if (!strcmp(name, "broadcast"))
    for (int i = 0; i < w->count; i++) right &= w->dst[i] == element(root, i);
  else if (!strcmp(name, "allgather"))
    for (int i = 0; i < blocks; i++) right &= w->dst[i] == element(i / w->block, i % w->block);
  else if (!strcmp(name, "reducescatter"))
    for (int i = 0; i < w->block; i++) right &= w->dst[i] == total(w, mine + i);
  else if (!strcmp(name, "alltoall"))
    for (int i = 0; i < blocks; i++) right &= w->dst[i] == element(i / w->block, mine + i % w->block);
  else if (!strcmp(name, "sendrecv"))
    for (int i = 0; i < w->count; i++) right &= w->dst[i] == element((w->rank + w->ranks - 1) % w->ranks, i);
  return right;
}

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return (double)t.tv_sec + (double)t.tv_nsec / 1e9;
}

// The root rotates, so that one call cannot hide behind the next.
static double time_batch(const workload *w, operation *call, int calls) {
  line_up();
  double start = now();
  for (int i = 0; i < calls; i++) call(w, i % w->ranks);
  return slowest(now() - start);
}

static int by_value(const void *left, const void *right) {
  double difference = *(const double *)left - *(const double *)right;
  return difference < 0 ? -1 : difference > 0;
}

static double seconds_per_call(const workload *w, operation *call) {
  int calls = w->ranks;
  while (time_batch(w, call, calls) < MIN_BATCH_SECONDS) calls *= 2;
  double batches[BATCHES];
  for (int i = 0; i < BATCHES; i++) batches[i] = time_batch(w, call, calls);
  qsort(batches, BATCHES, sizeof(double), by_value);
  return batches[BATCHES / 2] / calls;
}

static void time_size(int rank, int ranks, const char *name, const char *bytes) {
  operation *call = find_operation(name);
  if (!call) give_up("no such operation", name);
  int count = (int)(atoll(bytes) / sizeof(float));
  size_t room = sizeof(float) * (count ? count : 1);
  workload w = {rank, ranks, (float *)malloc(room), (float *)malloc(room), count, count / ranks};
  if (!w.src || !w.dst) give_up("no memory for this many bytes", bytes);

  fill(&w);
  double seconds = seconds_per_call(&w, call);
  fill(&w);
  call(&w, ranks - 1);
  if (!is_right(&w, name, ranks - 1)) give_up("wrong result", name);

  if (rank == 0) printf("timed %s %.4f\n", bytes, seconds * 1e6);
  fflush(stdout);
  free(w.src);
  free(w.dst);
}

static void time_sizes(int rank, int ranks, int argc, char **argv) {
  if (argc < 4) give_up("usage", "RANKS OPERATION BYTES...");
  // Under another MPI's launcher, each process would be a fast job of one rank.
  if (atoi(argv[1]) != ranks) give_up("the launcher did not make a job of this many ranks", argv[1]);
  for (int i = 3; i < argc; i++) time_size(rank, ranks, argv[2], argv[i]);
}
