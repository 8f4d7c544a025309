// What tutti uses of NCCL's interface. The toolkit tests check every entry of these lists against nccl.h.
#pragma once

#include "driver_abi.h"

typedef cu_enum nccl_result;
typedef struct ncclComm *nccl_comm;
typedef struct { char bytes[128]; } nccl_id;

// The configuration as of NCCL 2.17. Other releases read as much of it as they and its size agree on.
#define NCCL_CONFIG_FIELDS(X) \
	X(size_t, size) \
	X(unsigned, magic) \
	X(unsigned, version) \
	X(int, blocking) \
	X(int, cgaClusterSize) \
	X(int, minCTAs) \
	X(int, maxCTAs) \
	X(const char *, netName)

#define DECLARE_FIELD(type, name) type name;
typedef struct { NCCL_CONFIG_FIELDS(DECLARE_FIELD) } nccl_config;
enum { nccl_config_version = 21700 };

#define NCCL_CONSTANTS(X) \
	X(ncclSuccess, 0) \
	X(ncclInProgress, 7) \
	X(ncclUint8, 1) \
	X(NCCL_API_MAGIC, 0xcafebeef) \
	X(NCCL_CONFIG_UNDEF_INT, -0x7fffffff - 1)

#define NCCL_FUNCTIONS(X) \
	X(ncclGetVersion, "", nccl_result, (int *)) \
	X(ncclGetErrorString, "", const char *, (nccl_result)) \
	X(ncclGetUniqueId, "", nccl_result, (nccl_id *)) \
	X(ncclCommInitRankConfig, "", nccl_result, (nccl_comm *, int, nccl_id, int, nccl_config *)) \
	X(ncclCommGetAsyncError, "", nccl_result, (nccl_comm, nccl_result *)) \
	X(ncclCommFinalize, "", nccl_result, (nccl_comm)) \
	X(ncclCommDestroy, "", nccl_result, (nccl_comm)) \
	X(ncclCommAbort, "", nccl_result, (nccl_comm)) \
	X(ncclAllReduce, "", nccl_result, (const void *, void *, size_t, cu_enum, cu_enum, nccl_comm, cu_stream)) \
	X(ncclReduce, "", nccl_result, (const void *, void *, size_t, cu_enum, cu_enum, int, nccl_comm, cu_stream)) \
	X(ncclReduceScatter, "", nccl_result, (const void *, void *, size_t, cu_enum, cu_enum, nccl_comm, cu_stream)) \
	X(ncclBroadcast, "", nccl_result, (const void *, void *, size_t, cu_enum, int, nccl_comm, cu_stream)) \
	X(ncclAllGather, "", nccl_result, (const void *, void *, size_t, cu_enum, nccl_comm, cu_stream)) \
	X(ncclSend, "", nccl_result, (const void *, size_t, cu_enum, int, nccl_comm, cu_stream)) \
	X(ncclRecv, "", nccl_result, (void *, size_t, cu_enum, int, nccl_comm, cu_stream)) \
	X(ncclGroupStart, "", nccl_result, (void)) \
	X(ncclGroupEnd, "", nccl_result, (void))

#define NCCL_OPTIONAL_FUNCTIONS(X) X(ncclGetLastError, "", const char *, (nccl_comm))

NCCL_CONSTANTS(DECLARE_CONSTANT)
