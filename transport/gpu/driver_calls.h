// Wrappers of the driver's functions, since Go cannot call through a pointer. Handles cross as integers.
#pragma once

#include "driver_context.h"

// cuda_resolve returns the first symbol that library lacks, or null.
static inline const char *cuda_resolve(cuda_table *table, void *library) {
	const char *missing = NULL;
	CUDA_FUNCTIONS(RESOLVE)
	return missing;
}

static inline const char *cuda_error_name(const cuda_table *cuda, cu_result code) {
	const char *name = NULL;
	return cuda->cuGetErrorName(code, &name) == 0 ? name : NULL;
}

static inline outcome cuda_start(const cuda_table *cuda, int *version, int *devices) {
	outcome out = {0};
	if (CALL(out, cuda, cuInit, 0) && CALL(out, cuda, cuDriverGetVersion, version)) CALL(out, cuda, cuDeviceGetCount, devices);
	return out;
}

typedef struct {
	char name[256];
	cu_uuid uuid;
	size_t memory;
	int major, minor, multiprocessors;
} cuda_about;

static inline outcome cuda_open(const cuda_table *cuda, int index, cuda_gpu *g, cuda_about *a) {
	outcome out = {0};
	g->cuda = cuda;
	if (CALL(out, cuda, cuDeviceGet, &g->device, index) &&
	    CALL(out, cuda, cuDeviceGetName, a->name, sizeof a->name - 1, g->device) &&
	    CALL(out, cuda, cuDeviceGetUuid, &a->uuid, g->device) &&
	    CALL(out, cuda, cuDeviceTotalMem, &a->memory, g->device) &&
	    CALL(out, cuda, cuDeviceGetAttribute, &a->major, tutti_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, g->device) &&
	    CALL(out, cuda, cuDeviceGetAttribute, &a->minor, tutti_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, g->device) &&
	    CALL(out, cuda, cuDeviceGetAttribute, &a->multiprocessors, tutti_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, g->device))
		CALL(out, cuda, cuDevicePrimaryCtxRetain, &g->context, g->device);
	return out;
}

static inline outcome cuda_close(cuda_gpu g) {
	outcome out = {0};
	CALL(out, g.cuda, cuDevicePrimaryCtxRelease, g.device);
	return out;
}

static inline outcome cuda_alloc(cuda_gpu g, size_t bytes) {
	cu_pointer p = 0;
	RETURN_CALL(g, p, cuMemAlloc, &p, bytes);
}

static inline outcome cuda_free(cuda_gpu g, cu_pointer p) { RETURN_CALL(g, 0, cuMemFree, p); }

static inline outcome cuda_alloc_pinned(cuda_gpu g, void **p, size_t bytes) {
	RETURN_CALL(g, 0, cuMemHostAlloc, p, bytes, tutti_CU_MEMHOSTALLOC_PORTABLE);
}

static inline outcome cuda_free_pinned(cuda_gpu g, void *p) { RETURN_CALL(g, 0, cuMemFreeHost, p); }

typedef struct {
	cu_enum kind; // zero for an address that CUDA does not know
	int device;
	unsigned plain; // nonzero for memory from cuMemAlloc
	// These are starts. With the virtual memory calls, a reserved range may hold several mappings, and gaps.
	cu_pointer reserved, mapping;
	size_t mapping_bytes;
} cuda_place;

static inline outcome cuda_locate(cuda_gpu g, cu_pointer p, cuda_place *place) {
	cu_enum asked[] = {tutti_CU_POINTER_ATTRIBUTE_MEMORY_TYPE, tutti_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
	                   tutti_CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, tutti_CU_POINTER_ATTRIBUTE_RANGE_START_ADDR};
	void *answers[] = {&place->kind, &place->device, &place->plain, &place->reserved};
	outcome out = {0};
	if (!enter(g, &out)) return out;
	if (CALL(out, g.cuda, cuPointerGetAttributes, sizeof asked / sizeof *asked, asked, answers, p) && place->kind != 0 &&
	    place->kind != tutti_CU_MEMORYTYPE_HOST)
		CALL(out, g.cuda, cuMemGetAddressRange, &place->mapping, &place->mapping_bytes, p);
	leave(g, &out);
	return out;
}

static inline outcome cuda_export(cuda_gpu g, cu_pointer p, cu_ipc_handle *handle) {
	RETURN_CALL(g, 0, cuIpcGetMemHandle, handle, p);
}

static inline outcome cuda_import(cuda_gpu g, const cu_ipc_handle *handle) {
	cu_pointer p = 0;
	RETURN_CALL(g, p, cuIpcOpenMemHandle, &p, *handle, tutti_CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
}

static inline outcome cuda_unimport(cuda_gpu g, cu_pointer p) { RETURN_CALL(g, 0, cuIpcCloseMemHandle, p); }

static inline outcome cuda_new_stream(cuda_gpu g) {
	cu_stream stream = NULL;
	RETURN_CALL(g, stream, cuStreamCreate, &stream, tutti_CU_STREAM_NON_BLOCKING);
}

static inline outcome cuda_destroy_stream(cuda_gpu g, uintptr_t stream) { RETURN_CALL(g, 0, cuStreamDestroy, (cu_stream)stream); }

static inline outcome cuda_query_stream(cuda_gpu g, uintptr_t stream) { RETURN_CALL(g, 0, cuStreamQuery, (cu_stream)stream); }

static inline outcome cuda_mark(cuda_gpu g, uintptr_t stream) {
	outcome out = {0};
	cu_event event = NULL;
	if (!enter(g, &out)) return out;
	if (CALL(out, g.cuda, cuEventCreate, &event, tutti_CU_EVENT_DISABLE_TIMING) &&
	    !CALL(out, g.cuda, cuEventRecord, event, (cu_stream)stream))
		g.cuda->cuEventDestroy(event);
	out.value = (uintptr_t)event;
	leave(g, &out);
	return out;
}

static inline outcome cuda_query_event(cuda_gpu g, uintptr_t event) { RETURN_CALL(g, 0, cuEventQuery, (cu_event)event); }

static inline outcome cuda_destroy_event(cuda_gpu g, uintptr_t event) { RETURN_CALL(g, 0, cuEventDestroy, (cu_event)event); }

static inline outcome cuda_upload(cuda_gpu g, cu_pointer dst, const void *src, size_t bytes, uintptr_t stream) {
	RETURN_CALL(g, 0, cuMemcpyHtoDAsync, dst, src, bytes, (cu_stream)stream);
}

static inline outcome cuda_download(cuda_gpu g, void *dst, cu_pointer src, size_t bytes, uintptr_t stream) {
	RETURN_CALL(g, 0, cuMemcpyDtoHAsync, dst, src, bytes, (cu_stream)stream);
}

static inline outcome cuda_copy(cuda_gpu g, cu_pointer dst, cu_pointer src, size_t bytes, uintptr_t stream) {
	RETURN_CALL(g, 0, cuMemcpyAsync, dst, src, bytes, (cu_stream)stream);
}

static inline outcome cuda_zero(cuda_gpu g, cu_pointer dst, size_t bytes, uintptr_t stream) {
	RETURN_CALL(g, 0, cuMemsetD8Async, dst, 0, bytes, (cu_stream)stream);
}

static inline outcome cuda_load_module(cuda_gpu g, const char *ptx, char *log, size_t room) {
	cu_module module = NULL;
	cu_enum options[] = {tutti_CU_JIT_ERROR_LOG_BUFFER, tutti_CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
	void *values[] = {log, (void *)room};
	RETURN_CALL(g, module, cuModuleLoadDataEx, &module, ptx, sizeof options / sizeof *options, options, values);
}

static inline outcome cuda_find_function(cuda_gpu g, uintptr_t module, const char *entry) {
	cu_function function = NULL;
	RETURN_CALL(g, function, cuModuleGetFunction, &function, (cu_module)module, entry);
}

static inline outcome cuda_unload_module(cuda_gpu g, uintptr_t module) { RETURN_CALL(g, 0, cuModuleUnload, (cu_module)module); }

// The driver copies the parameters before it returns.
static inline outcome cuda_launch(cuda_gpu g, uintptr_t function, unsigned blocks, unsigned threads, uintptr_t stream,
                                  uint64_t *parameters, size_t count) {
	void *addresses[count + 1];
	for (size_t i = 0; i < count; i++) addresses[i] = &parameters[i];
	addresses[count] = NULL;
	RETURN_CALL(g, 0, cuLaunchKernel, (cu_function)function, blocks, 1, 1, threads, 1, 1, 0, (cu_stream)stream, addresses, NULL);
}
