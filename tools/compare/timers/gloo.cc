// Times Gloo. It has no launcher, so each rank is given two more arguments in front: a directory to meet in, and its rank.
#include <gloo/allgather.h>
#include <gloo/allreduce.h>
#include <gloo/alltoall.h>
#include <gloo/barrier.h>
#include <gloo/broadcast.h>
#include <gloo/math.h>
#include <gloo/reduce.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/tcp/device.h>

#include "method.h"

static std::shared_ptr<gloo::Context> job;

// The type picks one of Gloo's overloads.
using combiner = void(void *, const void *, const void *, size_t);
static combiner *const add = gloo::sum<float>;

template <typename Options>
static void set_buffers(Options &options, const workload *w, int src_count, int dst_count) {
  options.setInput(w->src, src_count);
  options.setOutput(w->dst, dst_count);
}

static void all_reduce(const workload *w, int) {
  gloo::AllreduceOptions options(job);
  set_buffers(options, w, w->count, w->count);
  options.setReduceFunction(add);
  gloo::allreduce(options);
}

static void reduce(const workload *w, int root) {
  gloo::ReduceOptions options(job);
  set_buffers(options, w, w->count, w->count);
  options.setReduceFunction(add);
  options.setRoot(root);
  gloo::reduce(options);
}

static void broadcast(const workload *w, int root) {
  gloo::BroadcastOptions options(job);
  options.setOutput(w->dst, w->count);
  options.setRoot(root);
  gloo::broadcast(options);
}

static void all_gather(const workload *w, int) {
  gloo::AllgatherOptions options(job);
  set_buffers(options, w, w->block, w->block * w->ranks);
  gloo::allgather(options);
}

static void all_to_all(const workload *w, int) {
  gloo::AlltoallOptions options(job);
  set_buffers(options, w, w->block * w->ranks, w->block * w->ranks);
  gloo::alltoall(options);
}

static void barrier(const workload *, int) { line_up(); }

static operation *find_operation(const char *name) {
  if (!strcmp(name, "allreduce")) return all_reduce;
  if (!strcmp(name, "reduce")) return reduce;
  if (!strcmp(name, "broadcast")) return broadcast;
  if (!strcmp(name, "allgather")) return all_gather;
  if (!strcmp(name, "alltoall")) return all_to_all;
  if (!strcmp(name, "barrier")) return barrier;
  return nullptr;
}

static void line_up() {
  gloo::BarrierOptions options(job);
  gloo::barrier(options);
}

// A connection that closes fails whatever the other end is still doing, so the ranks take their leave outside Gloo.
static void leave_together(gloo::rendezvous::Store &store) {
  store.set("done" + std::to_string(job->rank), {'y'});
  for (int rank = 0; rank < job->size; rank++) store.wait({"done" + std::to_string(rank)});
  _Exit(0);
}

int main(int argc, char **argv) {
  if (argc != 5) give_up("usage", "DIRECTORY RANK RANKS SOCKET");
  gloo::rendezvous::FileStore store(argv[1]);
  auto device = gloo::transport::tcp::CreateDevice("127.0.0.1");
  auto mesh = std::make_shared<gloo::rendezvous::Context>(atoi(argv[2]), atoi(argv[3]));
  mesh->connectFullMesh(store, device);
  job = mesh;
  take_orders(job->rank, job->size, argc - 2, argv + 2);
  leave_together(store);
}
