// The version, and the texts of errors.
#include "nccl.h"

static const char *_Atomic last_error = "";

int fake_nccl_error(int code, const char *why) {
	last_error = why;
	return code;
}

const char *ncclGetLastError(struct comm *comm) { return last_error; }

const char *ncclGetErrorString(unsigned code) {
	static const char *texts[] = {"success",          "CUDA error",    "system error", "internal error",
	                              "invalid argument", "invalid usage", "remote error", "in progress"};
	return code < sizeof texts / sizeof *texts ? texts[code] : "unknown result";
}

int ncclGetVersion(int *version) {
	FALLIBLE_CALL;
	*version = fake_settings.nccl_version;
	return SUCCESS;
}
