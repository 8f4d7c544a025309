// The real driver still has these older functions, so a binding that forgets a suffix finds them.
#include "../fake.h"

#define LEGACY(name) \
	int name(void) { \
		CALL; \
		fake_violation("this is the legacy symbol; use " #name "_v2"); \
	}

LEGACY(cuCtxPopCurrent)
LEGACY(cuCtxPushCurrent)
LEGACY(cuDeviceGetUuid)
LEGACY(cuDevicePrimaryCtxRelease)
LEGACY(cuDeviceTotalMem)
LEGACY(cuEventDestroy)
LEGACY(cuIpcOpenMemHandle)
LEGACY(cuMemAlloc)
LEGACY(cuMemFree)
LEGACY(cuMemGetAddressRange)
LEGACY(cuMemcpyDtoHAsync)
LEGACY(cuMemcpyHtoDAsync)
LEGACY(cuStreamDestroy)
