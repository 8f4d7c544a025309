// Times an MPI library. MPI's default error handler ends the job, so no call's result is looked at.
#include <mpi.h>

#include "method.h"

#define WORLD MPI_COMM_WORLD

static void all_reduce(const workload *w, int root) { MPI_Allreduce(w->src, w->dst, w->count, MPI_FLOAT, MPI_SUM, WORLD); }

static void reduce(const workload *w, int root) { MPI_Reduce(w->src, w->dst, w->count, MPI_FLOAT, MPI_SUM, root, WORLD); }

static void broadcast(const workload *w, int root) { MPI_Bcast(w->dst, w->count, MPI_FLOAT, root, WORLD); }

static void all_gather(const workload *w, int root) {
  MPI_Allgather(w->src, w->block, MPI_FLOAT, w->dst, w->block, MPI_FLOAT, WORLD);
}

static void reduce_scatter(const workload *w, int root) {
  MPI_Reduce_scatter_block(w->src, w->dst, w->block, MPI_FLOAT, MPI_SUM, WORLD);
}

static void all_to_all(const workload *w, int root) {
  MPI_Alltoall(w->src, w->block, MPI_FLOAT, w->dst, w->block, MPI_FLOAT, WORLD);
}

static void barrier(const workload *w, int root) { MPI_Barrier(WORLD); }

static int right_of(const workload *w) { return w->rank + 1 < w->ranks ? w->rank + 1 : 0; }

static int left_of(const workload *w) { return (w->rank ? w->rank : w->ranks) - 1; }

static void send_recv(const workload *w, int root) {
  MPI_Sendrecv(w->src, w->count, MPI_FLOAT, right_of(w), 0, w->dst, w->count, MPI_FLOAT, left_of(w), 0, WORLD, MPI_STATUS_IGNORE);
}

static void halo(const workload *w, int root) {
  MPI_Request recv, send;
  MPI_Irecv(w->dst, w->count, MPI_FLOAT, left_of(w), 0, WORLD, &recv);
  MPI_Isend(w->src, w->count, MPI_FLOAT, right_of(w), 0, WORLD, &send);
  MPI_Wait(&recv, MPI_STATUS_IGNORE);
  MPI_Wait(&send, MPI_STATUS_IGNORE);
}

static void many(const workload *w, int root) {
  MPI_Request parts[TOGETHER];
  int part = w->count / TOGETHER;
  for (int i = 0; i < TOGETHER; i++) MPI_Iallreduce(w->src + i * part, w->dst + i * part, part, MPI_FLOAT, MPI_SUM, WORLD, &parts[i]);
  MPI_Waitall(TOGETHER, parts, MPI_STATUSES_IGNORE);
}

static operation *find_operation(const char *name) {
  if (!strcmp(name, "allreduce")) return all_reduce;
  if (!strcmp(name, "reduce")) return reduce;
  if (!strcmp(name, "broadcast")) return broadcast;
  if (!strcmp(name, "allgather")) return all_gather;
  if (!strcmp(name, "reducescatter")) return reduce_scatter;
  if (!strcmp(name, "alltoall")) return all_to_all;
  if (!strcmp(name, "barrier")) return barrier;
  if (!strcmp(name, "sendrecv")) return send_recv;
  if (!strcmp(name, "halo")) return halo;
  if (!strcmp(name, "many")) return many;
  return NULL;
}

static void line_up(void) { MPI_Barrier(WORLD); }

int main(int argc, char **argv) {
  int rank, ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_size(WORLD, &ranks);
  MPI_Comm_rank(WORLD, &rank);
  take_orders(rank, ranks, argc, argv);
  MPI_Finalize();
  return 0;
}
