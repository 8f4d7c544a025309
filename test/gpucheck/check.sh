#!/usr/bin/env bash
# Checks tutti on this machine's GPU. It needs Linux and NVIDIA's driver; NCCL's checks are skipped if that is missing.
# Arguments go to the tests, as in: ./check.sh -test.run TestMessages
set -euo pipefail
cd "$(dirname "$0")"

# pip puts NCCL off the loader's path.
if [ -z "${TUTTI_NCCL_LIB:-}" ] && ! ./tutti info | grep -qw 'path: *nccl'; then
	found=$(python3 -c 'import nvidia.nccl as n; print(list(n.__path__)[0])' 2>/dev/null || true)/lib/libnccl.so.2
	[ "$found" = /lib/libnccl.so.2 ] || [ ! -e "$found" ] || export TUTTI_NCCL_LIB=$found
fi

echo "== this machine"
./tutti info --require-gpu

failed=()
step() {
	echo "== $1"
	"${@:2}" || failed+=("$1")
}
step "the example" ./tutti run -n 2 ./example -require-gpu
step "every path, type and operation" ./gpucheck.test -hardware -test.v "$@"
step "allreduce by IPC and by staging, and a plain copy" ./gpucheck.test -hardware -test.v -test.run '^$' -test.bench . -test.benchtime 1x

for name in "${failed[@]}"; do
	echo "FAILED: $name"
done
[ ${#failed[@]} = 0 ] && echo "All passed, but for what is marked SKIP."
