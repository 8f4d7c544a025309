#!/usr/bin/env bash
# Installs NVIDIA's headers, stub driver, ptxas and NCCL from conda-forge in DIR, for the tests that need them but no GPU.
# It does nothing twice.
set -euo pipefail
prefix=${1:-${TOOLS:-$HOME/.cache/tutti}/cuda}

fail() {
	echo "$0: $*" >&2
	exit 1
}

case $(uname -sm) in
"Linux x86_64") platform=linux-64 ;;
"Linux aarch64") platform=linux-aarch64 ;;
*) fail "NVIDIA's files are for Linux on x86-64 and arm64" ;;
esac

# This NCCL needs a newer C++ library than Debian's.
packages=("cuda-cudart-dev_$platform=13.0" "cuda-driver-dev_$platform=13.0" cuda-nvcc-tools=13.0 nccl=2 libstdcxx libgcc)
stamp=$prefix/installed
[ "$(cat "$stamp" 2>/dev/null)" != "${packages[*]}" ] || exit 0

command -v micromamba >/dev/null ||
	fail "micromamba is not on PATH; it is one file, bin/micromamba in conda-forge's package of that name"
verb=$([ -d "$prefix/conda-meta" ] && echo install || echo create)
micromamba "$verb" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge --no-deps "${packages[@]}"
echo "${packages[*]}" >"$stamp"
