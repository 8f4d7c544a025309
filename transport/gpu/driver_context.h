// The driver's table, and how a call gets its context.
#pragma once

#include "driver_abi.h"
#include "driver_table.h"

typedef struct { CUDA_FUNCTIONS(DECLARE_FUNCTION) } cuda_table;

typedef struct {
	const cuda_table *cuda;
	cu_context context;
	cu_device device;
} cuda_gpu;

// The current context belongs to the thread, which goroutines and other CUDA libraries share.
// So each wrapper enters the context and leaves it again before it returns to Go.
static inline bool enter(cuda_gpu g, outcome *out) { return CALL(*out, g.cuda, cuCtxPushCurrent, g.context); }

static inline void leave(cuda_gpu g, outcome *out) {
	outcome popping;
	cu_context popped;
	if (!CALL(popping, g.cuda, cuCtxPopCurrent, &popped) && out->code == 0) note(out, popping.call, popping.code);
}

// RETURN_CALL makes one call in g's context, and returns its outcome with the value that result then has.
#define RETURN_CALL(g, result, name, ...) \
	outcome out = {0}; \
	if (!enter(g, &out)) return out; \
	CALL(out, (g).cuda, name, __VA_ARGS__); \
	out.value = (uintptr_t)(result); \
	leave(g, &out); \
	return out
