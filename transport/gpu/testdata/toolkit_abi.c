// Compiles only if our declarations agree with NVIDIA's. It expands the same lists as the binding, so it misses nothing.
#include <cuda.h>
#include <nccl.h>

#include "nccl_abi.h"

#define SAME_LAYOUT(ours, theirs) _Static_assert(sizeof(ours) == sizeof(theirs) && _Alignof(ours) == _Alignof(theirs), "layout of " #theirs);
SAME_LAYOUT(cu_uuid, CUuuid)
SAME_LAYOUT(cu_ipc_handle, CUipcMemHandle)
SAME_LAYOUT(nccl_id, ncclUniqueId)

#define SAME_FIELD(type, name) \
	_Static_assert(offsetof(nccl_config, name) == offsetof(ncclConfig_t, name) && \
	               __builtin_types_compatible_p(type, __typeof__(((ncclConfig_t *)0)->name)), "field " #name);
NCCL_CONFIG_FIELDS(SAME_FIELD)
_Static_assert(sizeof(nccl_config) == 40 && offsetof(ncclConfig_t, splitShare) == 40, "size of the config");
_Static_assert(nccl_config_version == NCCL_VERSION(2, 17, 0), "version of the config");

#define SAME_VALUE(name, value) _Static_assert((long long)tutti_##name == (long long)(name), "value of " #name);
CUDA_CONSTANTS(SAME_VALUE)
NCCL_CONSTANTS(SAME_VALUE)

// Two structs are never the same type, so those that were compared above now stand for NVIDIA's.
#define cu_uuid CUuuid
#define cu_ipc_handle CUipcMemHandle
#define nccl_id ncclUniqueId
#define nccl_config ncclConfig_t

#define EXPANDED(name) #name
#define SAME_FUNCTION(name, suffix, result, parameters) \
	_Static_assert(__builtin_types_compatible_p(__typeof__(name), result parameters), "type of " #name); \
	_Static_assert(__builtin_strcmp(EXPANDED(name), #name suffix) == 0, "symbol of " #name);
CUDA_FUNCTIONS(SAME_FUNCTION)
NCCL_FUNCTIONS(SAME_FUNCTION)
NCCL_OPTIONAL_FUNCTIONS(SAME_FUNCTION)

// The test writes this from Go's constants.
#include "go_facts.h"
