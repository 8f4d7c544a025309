// Names the codes that the fake returns, and some that tests inject.
#include "../fake.h"

static const struct {
	int code;
	const char *name;
} names[] = {
	{SUCCESS, "CUDA_SUCCESS"},
	{INVALID_VALUE, "CUDA_ERROR_INVALID_VALUE"},
	{OUT_OF_MEMORY, "CUDA_ERROR_OUT_OF_MEMORY"},
	{NO_DEVICE, "CUDA_ERROR_NO_DEVICE"},
	{INVALID_DEVICE, "CUDA_ERROR_INVALID_DEVICE"},
	{INVALID_CONTEXT, "CUDA_ERROR_INVALID_CONTEXT"},
	{217, "CUDA_ERROR_PEER_ACCESS_UNSUPPORTED"},
	{INVALID_PTX, "CUDA_ERROR_INVALID_PTX"},
	{NOT_FOUND, "CUDA_ERROR_NOT_FOUND"},
	{NOT_READY, "CUDA_ERROR_NOT_READY"},
	{700, "CUDA_ERROR_ILLEGAL_ADDRESS"},
	{719, "CUDA_ERROR_LAUNCH_FAILED"},
	{801, "CUDA_ERROR_NOT_SUPPORTED"},
	{803, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"},
	{999, "CUDA_ERROR_UNKNOWN"},
};

int cuGetErrorName(int code, const char **name) {
	*name = NULL;
	for (size_t i = 0; i < sizeof names / sizeof *names; i++)
		if (names[i].code == code) *name = names[i].name;
	return *name ? SUCCESS : INVALID_VALUE;
}
