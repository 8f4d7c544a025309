// Wrappers of NCCL's functions. NCCL works on the device of the current context, so these enter it too.
#pragma once

#include "driver_context.h"
#include "nccl_abi.h"

#include <stdlib.h>

typedef struct {
	NCCL_FUNCTIONS(DECLARE_FUNCTION)
	NCCL_OPTIONAL_FUNCTIONS(DECLARE_FUNCTION)
} nccl_table;

// nccl_resolve returns the first symbol that library lacks and must have, or null.
static inline const char *nccl_resolve(nccl_table *table, void *library) {
	const char *missing = NULL;
	NCCL_FUNCTIONS(RESOLVE)
	NCCL_OPTIONAL_FUNCTIONS(RESOLVE_OPTIONAL)
	return missing;
}

static inline outcome nccl_version(const nccl_table *nccl, int *version) {
	outcome out = {0};
	CALL(out, nccl, ncclGetVersion, version);
	return out;
}

static inline const char *nccl_error_string(const nccl_table *nccl, nccl_result code) { return nccl->ncclGetErrorString(code); }

static inline const char *nccl_last_error(const nccl_table *nccl) {
	return nccl->ncclGetLastError ? nccl->ncclGetLastError(NULL) : NULL;
}

// NCCL copies the settings of its files into C's environment, where Go does not see them.
static inline bool nccl_told_to_block(void) {
	const char *setting = getenv("NCCL_COMM_BLOCKING");
	return setting && strtoll(setting, NULL, 0) == 1;
}

// The outcome's value says whose code it holds: entering and leaving the context fail with the driver's.
enum { code_of_cuda, code_of_nccl };

static inline bool nccl_accepted(nccl_result code) { return code == tutti_ncclSuccess || code == tutti_ncclInProgress; }

static inline outcome nccl_leave(cuda_gpu g, outcome out) {
	outcome left = {0};
	leave(g, &left);
	out.value = code_of_nccl;
	return left.code != 0 && nccl_accepted(out.code) ? left : out;
}

#define RETURN_NCCL_CALL(owner, name, ...) \
	outcome out = {0}; \
	if (!enter((owner)->gpu, &out)) return out; \
	CALL(out, (owner)->nccl, name, __VA_ARGS__); \
	return nccl_leave((owner)->gpu, out)

// A communicator lives in C memory, since NCCL's threads may use its comm and config after the call that was given them.
typedef struct {
	cuda_gpu gpu;
	const nccl_table *nccl;
	nccl_comm comm;
	nccl_config config;
} nccl_communicator;

static inline outcome nccl_new_id(cuda_gpu g, const nccl_table *nccl, nccl_id *id) {
	RETURN_NCCL_CALL(&((nccl_communicator){.gpu = g, .nccl = nccl}), ncclGetUniqueId, id);
}

static inline outcome nccl_join(nccl_communicator *c, const nccl_id *id, int rank, int size) {
	c->config = (nccl_config){
		.size = sizeof c->config,
		.magic = tutti_NCCL_API_MAGIC,
		.version = nccl_config_version,
		.blocking = 0,
		.cgaClusterSize = tutti_NCCL_CONFIG_UNDEF_INT,
		.minCTAs = tutti_NCCL_CONFIG_UNDEF_INT,
		.maxCTAs = tutti_NCCL_CONFIG_UNDEF_INT,
	};
	RETURN_NCCL_CALL(c, ncclCommInitRankConfig, &c->comm, size, *id, rank, &c->config);
}

static inline outcome nccl_poll(nccl_communicator *c) {
	outcome out = {0};
	nccl_result state = tutti_ncclSuccess;
	if (!enter(c->gpu, &out)) return out;
	if (CALL(out, c->nccl, ncclCommGetAsyncError, c->comm, &state)) out.code = state;
	return nccl_leave(c->gpu, out);
}

static inline outcome nccl_finalize(nccl_communicator *c) { RETURN_NCCL_CALL(c, ncclCommFinalize, c->comm); }

static inline outcome nccl_destroy(nccl_communicator *c) { RETURN_NCCL_CALL(c, ncclCommDestroy, c->comm); }

static inline outcome nccl_abort(nccl_communicator *c) { RETURN_NCCL_CALL(c, ncclCommAbort, c->comm); }

typedef struct {
	uintptr_t dst, src;
	size_t count;
	cu_enum element, op;
} nccl_reduction;

#define REDUCTION(r) (const void *)(r).src, (void *)(r).dst, (r).count, (r).element, (r).op

static inline outcome nccl_all_reduce(nccl_communicator *c, nccl_reduction r, uintptr_t stream) {
	RETURN_NCCL_CALL(c, ncclAllReduce, REDUCTION(r), c->comm, (cu_stream)stream);
}

static inline outcome nccl_reduce(nccl_communicator *c, nccl_reduction r, int root, uintptr_t stream) {
	RETURN_NCCL_CALL(c, ncclReduce, REDUCTION(r), root, c->comm, (cu_stream)stream);
}

static inline outcome nccl_reduce_scatter(nccl_communicator *c, nccl_reduction r, uintptr_t stream) {
	RETURN_NCCL_CALL(c, ncclReduceScatter, REDUCTION(r), c->comm, (cu_stream)stream);
}

static inline outcome nccl_broadcast(nccl_communicator *c, uintptr_t buf, size_t bytes, int root, uintptr_t stream) {
	RETURN_NCCL_CALL(c, ncclBroadcast, (const void *)buf, (void *)buf, bytes, tutti_ncclUint8, root, c->comm, (cu_stream)stream);
}

static inline outcome nccl_all_gather(nccl_communicator *c, uintptr_t dst, uintptr_t src, size_t bytes, uintptr_t stream) {
	RETURN_NCCL_CALL(c, ncclAllGather, (const void *)src, (void *)dst, bytes, tutti_ncclUint8, c->comm, (cu_stream)stream);
}

typedef struct {
	uintptr_t at;
	size_t bytes;
	int peer;
} nccl_transfer;

// The sends come first in transfers. A group belongs to the thread, so it is ended here whatever happens.
static inline outcome nccl_exchange(nccl_communicator *c, const nccl_transfer *transfers, size_t count, size_t sends, uintptr_t stream) {
	outcome out = {0}, ended = {0};
	if (!enter(c->gpu, &out)) return out;
	if (!CALL(out, c->nccl, ncclGroupStart)) return nccl_leave(c->gpu, out);
	for (size_t i = 0; i < count && nccl_accepted(out.code); i++) {
		nccl_transfer t = transfers[i];
		if (i < sends)
			CALL(out, c->nccl, ncclSend, (const void *)t.at, t.bytes, tutti_ncclUint8, t.peer, c->comm, (cu_stream)stream);
		else
			CALL(out, c->nccl, ncclRecv, (void *)t.at, t.bytes, tutti_ncclUint8, t.peer, c->comm, (cu_stream)stream);
	}
	CALL(ended, c->nccl, ncclGroupEnd);
	return nccl_leave(c->gpu, nccl_accepted(out.code) ? ended : out);
}
