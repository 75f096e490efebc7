#!/usr/bin/env bash
# Builds the release archives in .build/release, with their checksums in SHA256SUMS. It runs on Linux.
#
#   scripts/release.sh             every target
#   scripts/release.sh TARGET...   some of: linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 linux-amd64-gpu
#
# The GPU target needs what scripts/build-gpu.sh needs, and its program needs a glibc no older than this machine's.
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "${BASH_SOURCE[0]}")/.."

targets=(linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 linux-amd64-gpu)
out=$PWD/.build/release

fail() {
	printf 'release: %s\n' "$1" >&2
	exit 1
}

# go_for TARGET ARGS... runs go for a target.
go_for() {
	local os arch gpu
	IFS=- read -r os arch gpu <<<"$1"
	GOOS=$os GOARCH=$arch CGO_ENABLED=0 ${gpu:+scripts/build-gpu.sh} go "${@:2}"
}

# copy_notices FROM TO copies the licences and notices that lie directly in a folder.
copy_notices() {
	find "$1" -maxdepth 1 -type f -regextype posix-extended ! -name '*.go' \
		-iregex '.*/[^/]*(licen[cs]e|copying|copyright|notice|patents)[^/]*' -exec install -D -m 644 -t "$2" {} +
}

# gather_notices TARGET FOLDER collects the notices of Go, of the built-in digits and of every linked module.
gather_notices() {
	local packages module root folder
	copy_notices "$(go env GOROOT)" "$2/go"
	[[ -d $2/go ]] || fail "$(go env GOROOT) holds no LICENSE: use Go from https://go.dev/dl"
	install -D -m 644 data/sample/README.md "$2/mnist-sample/README.md"
	packages=$(go_for "$1" list -deps \
		-f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}}	{{.Dir}}	{{$.Dir}}{{end}}{{end}}' ./cmd/nasgpu)
	while IFS=$'\t' read -r module root folder; do
		# A package may have a licence of its own, in any folder up to its module's root.
		while [[ $folder == "$root"* ]]; do
			copy_notices "$folder" "$2/$module${folder#"$root"}"
			folder=${folder%/*}
		done
		[[ -d $2/$module ]] || fail "$module has no licence file, so it cannot be shipped"
	done <<<"$packages"
}

# archive TARGET builds one archive. The same commit and toolchain give the same bytes.
archive() {
	local name=nasgpu-$version-$1
	mkdir "$work/$name"
	gather_notices "$1" "$work/$name/notices"
	go_for "$1" build -trimpath -ldflags='-s -w' -o "$work/$name/nasgpu" ./cmd/nasgpu
	cp -r README.md CHANGELOG.md docs "$work/$name"
	install -D -m 644 -t "$work/$name/scripts" scripts/kubernetes*.yaml
	tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mode=u+w,go=rX --mtime="@$committed" \
		-czf "$work/$name.tar.gz" "$name"
	mv "$work/$name.tar.gz" "$out"
	echo "Built .build/release/$name.tar.gz"
}

(($#)) || set -- "${targets[@]}"
for target; do
	[[ " ${targets[*]} " == *" $target "* ]] || fail "no target '$target': choose among ${targets[*]}"
done
version=$(sed -nE 's/^const release = "(.+)"$/\1/p' cmd/nasgpu/*.go)
[[ -n $version ]] || fail "cmd/nasgpu declares no constant 'release'"
committed=$(git log -1 --format=%ct)

mkdir -p "$out"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
for target; do
	archive "$target"
done
cd "$out"
sha256sum "nasgpu-$version"-*.tar.gz >SHA256SUMS
