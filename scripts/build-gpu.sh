#!/usr/bin/env bash
# Builds nasgpu for NVIDIA GPUs. It needs Go, a C compiler and cuda.h from CUDA 12 or 13.
#
#   scripts/build-gpu.sh                   build bin/nasgpu
#   scripts/build-gpu.sh COMMAND ARGS...   run a command with the gpu tag and the cgo flags, as in
#                                          scripts/build-gpu.sh go test ./internal/engine/cuda/...
#                                          scripts/build-gpu.sh golangci-lint run ./...
#
# CUDA_HOME names the toolkit or conda prefix if it is not in a usual place.
# To build for arm64 on x86-64, set GOARCH=arm64 and CC=aarch64-linux-gnu-gcc.
set -euo pipefail
shopt -s nullglob

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
loader=$root/internal/engine/cuda/driver/loader
read -ra cc <<<"${CC:-cc}"

fail() {
	printf 'build-gpu: %s\n' "$1" >&2
	exit 1
}

install_headers='Install the headers in one of these ways (nvcc and a GPU are not needed):
  conda:   conda create -p ~/cuda -c conda-forge cuda-cudart-dev && export CUDA_HOME=~/cuda
  Ubuntu:  sudo apt install cuda-cudart-dev-13-0   (from the CUDA repository of NVIDIA)
  or set CUDA_HOME to a CUDA 12 or 13 toolkit.'

# find_headers prints the folder that holds cuda.h.
find_headers() {
	local prefixes=(${CONDA_PREFIX:+"$CONDA_PREFIX"} /usr/local/cuda /usr/local/cuda-1[32]* /opt/cuda /usr) prefix dir
	[[ -z ${CUDA_HOME:-} ]] || prefixes=("$CUDA_HOME")
	for prefix in "${prefixes[@]}"; do
		for dir in "$prefix"/targets/{x86_64,sbsa,aarch64}-linux/include "$prefix/include"; do
			if [[ -f $dir/cuda.h ]]; then
				realpath "$dir"
				return
			fi
		done
	done
	fail "no cuda.h under ${prefixes[*]}. $install_headers"
}

# make_loader fills a new folder with our cuda.h and the static libcuda.a.
make_loader() {
	local work
	mkdir -p "$(dirname "$1")"
	work=$(mktemp -d "$1.XXXXXX")
	cp "$loader/cuda.h" "$work"
	echo '#include <cuda.h>' | "${cc[@]}" -E -P -I"$work" -I"$headers" - | tr '\n;' ' \n' |
		sed -nE 's/.*CUresult +(cu[A-Za-z0-9_]+) *\(.*/CALL(\1)/p' | grep -vx 'CALL(cuInit)' | sort -u >"$work/calls.h"
	"${cc[@]}" -O1 -fPIC -I"$work" -c "$loader/loader.c" -o "$work/loader.o"
	ar rcs "$work/libcuda.a" "$work/loader.o"
	mv -T "$work" "$1" 2>/dev/null || rm -r "$work" # another build made it first
}

case ${1:-} in -h | --help)
	sed -n '2,/^set /s/^# \?//p' "${BASH_SOURCE[0]}"
	exit
	;;
esac
command -v go >/dev/null || fail "Go is not installed: see https://go.dev/doc/install"
target=$(go env GOOS)/$(go env GOARCH)
[[ $target == linux/amd64 || $target == linux/arm64 ]] ||
	fail "the GPU build needs Linux on x86-64 or arm64; 'go build ./cmd/nasgpu' builds for the CPU anywhere"
command -v "${cc[0]}" >/dev/null || fail "no C compiler '${cc[0]}': install one (sudo apt install build-essential) or set CC"

headers=$(find_headers)
version=$(sed -nE 's/^#define CUDA_VERSION +([0-9]+).*/\1/p' "$headers/cuda.h")
((${version:-0} >= 12000)) || fail "$headers/cuda.h is older than CUDA 12. $install_headers"

# Go's build cache is keyed on the cgo flags. A folder named after its contents, outside
# the checkout, keeps the cache warm in every clone and makes any change rebuild.
key=$(cat <(declare -f make_loader) <("${cc[@]}" -dumpmachine) "$loader"/{cuda.h,loader.c} "$headers/cuda.h" |
	sha256sum | cut -c1-16)
generated=${XDG_CACHE_HOME:-$HOME/.cache}/nasgpu/loader-$key
[[ -d $generated ]] || make_loader "$generated"

export CGO_ENABLED=1
export CGO_CPPFLAGS="'-I$generated' '-I$headers' ${CGO_CPPFLAGS:-}"
export CGO_LDFLAGS="'-L$generated' ${CGO_LDFLAGS:-}"
GOFLAGS="$(go env GOFLAGS) -tags=gpu"
export GOFLAGS

(($# == 0)) || exec "$@"
cd "$root"
go build -o bin/nasgpu ./cmd/nasgpu
echo "Built bin/nasgpu with the headers of CUDA $((version / 1000)).$((version % 1000 / 10)). Check the machine with: bin/nasgpu doctor"
