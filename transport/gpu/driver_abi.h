// What tutti uses of the CUDA driver's interface, declared here so that building needs no CUDA.
// The toolkit tests check every entry of these lists against cuda.h.
#pragma once

#include <stddef.h>

typedef unsigned cu_enum;
typedef cu_enum cu_result;
typedef int cu_device;
typedef unsigned long long cu_pointer;
typedef struct CUctx_st *cu_context;
typedef struct CUstream_st *cu_stream;
typedef struct CUevent_st *cu_event;
typedef struct CUmod_st *cu_module;
typedef struct CUfunc_st *cu_function;
typedef struct { char bytes[16]; } cu_uuid;
typedef struct { char bytes[64]; } cu_ipc_handle;

#define CUDA_CONSTANTS(X) \
	X(CUDA_SUCCESS, 0) \
	X(CUDA_ERROR_INVALID_VALUE, 1) \
	X(CUDA_ERROR_OUT_OF_MEMORY, 2) \
	X(CUDA_ERROR_STUB_LIBRARY, 34) \
	X(CUDA_ERROR_NO_DEVICE, 100) \
	X(CUDA_ERROR_NOT_FOUND, 500) \
	X(CUDA_ERROR_NOT_READY, 600) \
	X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
	X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
	X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
	X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2) \
	X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9) \
	X(CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, 10) \
	X(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11) \
	X(CU_MEMORYTYPE_HOST, 1) \
	X(CU_MEMHOSTALLOC_PORTABLE, 1) \
	X(CU_STREAM_NON_BLOCKING, 1) \
	X(CU_EVENT_DISABLE_TIMING, 2) \
	X(CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, 1) \
	X(CU_JIT_ERROR_LOG_BUFFER, 5) \
	X(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)

// Each is a name, the suffix of its symbol, a result and parameters. Without its suffix, a name is an older function.
#define CUDA_FUNCTIONS(X) \
	X(cuInit, "", cu_result, (unsigned)) \
	X(cuDriverGetVersion, "", cu_result, (int *)) \
	X(cuGetErrorName, "", cu_result, (cu_result, const char **)) \
	X(cuDeviceGetCount, "", cu_result, (int *)) \
	X(cuDeviceGet, "", cu_result, (cu_device *, int)) \
	X(cuDeviceGetName, "", cu_result, (char *, int, cu_device)) \
	X(cuDeviceGetUuid, "_v2", cu_result, (cu_uuid *, cu_device)) \
	X(cuDeviceTotalMem, "_v2", cu_result, (size_t *, cu_device)) \
	X(cuDeviceGetAttribute, "", cu_result, (int *, cu_enum, cu_device)) \
	X(cuDevicePrimaryCtxRetain, "", cu_result, (cu_context *, cu_device)) \
	X(cuDevicePrimaryCtxRelease, "_v2", cu_result, (cu_device)) \
	X(cuCtxPushCurrent, "_v2", cu_result, (cu_context)) \
	X(cuCtxPopCurrent, "_v2", cu_result, (cu_context *)) \
	X(cuMemAlloc, "_v2", cu_result, (cu_pointer *, size_t)) \
	X(cuMemFree, "_v2", cu_result, (cu_pointer)) \
	X(cuMemGetAddressRange, "_v2", cu_result, (cu_pointer *, size_t *, cu_pointer)) \
	X(cuMemHostAlloc, "", cu_result, (void **, size_t, unsigned)) \
	X(cuMemFreeHost, "", cu_result, (void *)) \
	X(cuPointerGetAttributes, "", cu_result, (unsigned, cu_enum *, void **, cu_pointer)) \
	X(cuStreamCreate, "", cu_result, (cu_stream *, unsigned)) \
	X(cuStreamDestroy, "_v2", cu_result, (cu_stream)) \
	X(cuStreamQuery, "", cu_result, (cu_stream)) \
	X(cuEventCreate, "", cu_result, (cu_event *, unsigned)) \
	X(cuEventRecord, "", cu_result, (cu_event, cu_stream)) \
	X(cuEventQuery, "", cu_result, (cu_event)) \
	X(cuEventDestroy, "_v2", cu_result, (cu_event)) \
	X(cuMemcpyHtoDAsync, "_v2", cu_result, (cu_pointer, const void *, size_t, cu_stream)) \
	X(cuMemcpyDtoHAsync, "_v2", cu_result, (void *, cu_pointer, size_t, cu_stream)) \
	X(cuMemcpyAsync, "", cu_result, (cu_pointer, cu_pointer, size_t, cu_stream)) \
	X(cuMemsetD8Async, "", cu_result, (cu_pointer, unsigned char, size_t, cu_stream)) \
	X(cuIpcGetMemHandle, "", cu_result, (cu_ipc_handle *, cu_pointer)) \
	X(cuIpcOpenMemHandle, "_v2", cu_result, (cu_pointer *, cu_ipc_handle, unsigned)) \
	X(cuIpcCloseMemHandle, "", cu_result, (cu_pointer)) \
	X(cuModuleLoadDataEx, "", cu_result, (cu_module *, const void *, unsigned, cu_enum *, void **)) \
	X(cuModuleGetFunction, "", cu_result, (cu_function *, cu_module, const char *)) \
	X(cuModuleUnload, "", cu_result, (cu_module)) \
	X(cuLaunchKernel, "", cu_result, \
	  (cu_function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, cu_stream, void **, void **))

// The prefix lets NVIDIA's headers be included beside ours.
#define DECLARE_CONSTANT(name, value) enum { tutti_##name = value };
CUDA_CONSTANTS(DECLARE_CONSTANT)
