#!/usr/bin/env bash
# Checks tutti on this machine's GPU. It needs Linux and NVIDIA's driver; NCCL's checks are skipped if that is missing.
# Arguments go to the tests, as in: ./check.sh -test.run TestMessages
set -euo pipefail
cd "$(dirname "$0")"

# The limits in this script add up to less than five minutes.
within() {
	timeout --kill-after=2 "$@" &
	wait $!
}
# timeout has a process group of its own, which Ctrl-C does not reach.
trap 'kill $! 2>/dev/null; exit 130' INT TERM

# pip puts NCCL off the loader's path.
if [ -z "${TUTTI_NCCL_LIB:-}" ] && ! within 10 ./tutti info | grep -q '^nccl: *[0-9]'; then
	found=$(python3 -c 'import nvidia.nccl as n; print(list(n.__path__)[0])' 2>/dev/null || true)/lib/libnccl.so.2
	[ "$found" = /lib/libnccl.so.2 ] || [ ! -e "$found" ] || export TUTTI_NCCL_LIB=$found
fi

failed=()
step() {
	echo "== $1"
	within "${@:2}" || failed+=("$1")
}
# Without a GPU there is nothing to check. This leaves NCCL out, so that a fault in that hides no other.
within 10 env TUTTI_GPU=staged ./tutti info --require-gpu >/dev/null
step "this machine" 10 ./tutti info
step "the example" 15 ./tutti run -n 2 ./example -require-gpu
step "every path, type and operation" 200 ./gpucheck.test -hardware -test.v -test.timeout 195s "$@"
step "allreduce by IPC and by staging, and a plain copy" 35 ./gpucheck.test -hardware -test.v -test.run '^$' -test.bench . -test.benchtime 1x

for name in "${failed[@]}"; do
	echo "FAILED: $name"
done
[ ${#failed[@]} = 0 ] && echo "All passed, but for what is marked SKIP."
