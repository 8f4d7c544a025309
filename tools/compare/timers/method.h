// The method of timing, for the timers in C and C++. tutti/ follows it step by step in Go.
//
// A timer's arguments are RANKS SOCKET. Each rank connects to that Unix socket, and sleeps until it reads a line of
// OPERATION BYTES CALLS. It answers with the seconds that those calls took. No calls means that it is to check a result.
// It ends when the connection does.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

#define TOGETHER 64 // allreduces that the operation "many" starts

typedef struct {
  int rank, ranks;
  float *src, *dst;
  int count; // the elements of the whole buffer
  int block; // one rank's share of them
} workload;

typedef void operation(const workload *w, int root);

// Each timer defines these two. find_operation returns NULL for one that its library lacks.
static operation *find_operation(const char *name);
static void line_up(void);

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
  else if (!strcmp(name, "many"))
    for (int i = 0; i < w->count / TOGETHER * TOGETHER; i++) right &= w->dst[i] == total(w, i);
  else if (!strcmp(name, "sendrecv") || !strcmp(name, "halo"))
    for (int i = 0; i < w->count; i++) right &= w->dst[i] == element((w->rank + w->ranks - 1) % w->ranks, i);
  return right;
}

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return (double)t.tv_sec + (double)t.tv_nsec / 1e9;
}

// The first call wakes the ranks and fills their caches. The root rotates, so that one call cannot hide behind the next.
static double take_turn(const workload *w, const char *name, int calls) {
  operation *call = find_operation(name);
  if (!call) give_up("no such operation", name);
  if (calls == 0) fill(w);
  call(w, w->ranks - 1);
  if (calls == 0 && !is_right(w, name, w->ranks - 1)) give_up("wrong result", name);
  line_up();
  double start = now();
  for (int i = 0; i < calls; i++) call(w, i % w->ranks);
  return now() - start;
}

static void resize(workload *w, int count) {
  free(w->src);
  free(w->dst);
  size_t room = sizeof(float) * (count ? count : 1);
  w->src = (float *)malloc(room);
  w->dst = (float *)malloc(room);
  if (!w->src || !w->dst) give_up("no memory", "choose smaller sizes");
  w->count = count;
  w->block = count / w->ranks;
  fill(w);
}

static void take_orders(int rank, int ranks, int argc, char **argv) {
  if (argc != 3) give_up("usage", "RANKS SOCKET");
  // Under another MPI's launcher, each process would be a fast job of one rank.
  if (atoi(argv[1]) != ranks) give_up("the launcher did not make a job of this many ranks", argv[1]);
  struct sockaddr_un address = {0};
  address.sun_family = AF_UNIX;
  snprintf(address.sun_path, sizeof address.sun_path, "%s", argv[2]);
  int conn = socket(AF_UNIX, SOCK_STREAM, 0);
  if (connect(conn, (struct sockaddr *)&address, sizeof address)) give_up("cannot connect", argv[2]);

  FILE *orders = fdopen(conn, "r");
  workload w = {rank, ranks, NULL, NULL, -1, 0};
  char name[32];
  for (int bytes, calls; fscanf(orders, "%31s %d %d", name, &bytes, &calls) == 3;) {
    int count = bytes / (int)sizeof(float);
    if (count != w.count) resize(&w, count);
    dprintf(conn, "%.9f\n", take_turn(&w, name, calls));
  }
}
