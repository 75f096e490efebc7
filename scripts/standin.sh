#!/usr/bin/env bash
# Runs a command of the GPU build on two stand-in cards, on a machine that has none:
#
#   scripts/standin.sh go test ./internal/engine/cuda/...
#
# It needs g++, make, and the headers of CUDA and cuDNN 9 under CUDA_HOME. See docs/development.md.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
out=$root/.build/standin
prefix=$(realpath "${CUDA_HOME:-/usr/local/cuda}")

mkdir -p "$out"
flock "$out" make -s -j"$(nproc)" -C "$root/internal/engine/cuda/standin" OUT="$out" \
	CPPFLAGS="-I../driver/loader -isystem '$prefix/targets/x86_64-linux/include' -isystem '$prefix/include'" >&2

export LD_LIBRARY_PATH=$out${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export NASGPU_CUDNN=$out/libcudnn.so.9
export NASGPU_TEST_STANDIN=1 # so that tests fail, and do not skip, if they find no card
# Go's test cache does not see the stand-in or the kernels change.
GOFLAGS="$(go env GOFLAGS) -count=1" exec "$root/scripts/build-gpu.sh" "$@"
