#!/usr/bin/env bash
# Checks and times nasgpu on a GPU machine that needs neither Go nor a network.
#
#   gpu-check.sh pack [MNIST_FOLDER]
#       Builds .build/gpu-check/, under 60 MiB. Copy that folder to the GPU machine.
#   gpu-check.sh run [--logs FOLDER] [--seed N] [STAGE[=SECONDS]...]
#       Runs the named stages, or the default ones, whose time limits add up to under 10 minutes.
#
# =SECONDS replaces a stage's limit. The run goes on past a failure and ends with a table.
# PYTHON names the interpreter that has PyTorch.
set -uo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
pack=$here
[[ -f $pack/nasgpu.gz ]] || pack=$(dirname "$here")/.build/gpu-check

declare -A limit
defaults=() listing='Default stages:' by_default=true

stage() {
	limit[$1]=$2
	listing+=$(printf '\n  %-15s %4d s  %s' "$@")
	if $by_default; then defaults+=("$1"); fi
}

only_when_named() { by_default=false listing+=$'\nOnly when named:'; }

source "$here/gpu-stages.sh"

usage() {
	sed -n '2,/^set /s/^# \?//p' "${BASH_SOURCE[0]}"
	printf '\n%s\n' "$listing"
	exit "$1"
}

fail() {
	printf 'gpu-check: %s\n' "$1" >&2
	exit 1
}

make_pack() {
	set -e
	local mnist=() tested megabytes
	if (($#)); then
		mnist=("$(realpath "$1")"/*-ubyte.gz)
		((${#mnist[@]} == 4)) || fail "$1 does not hold MNIST's four *-ubyte.gz files"
	fi
	cd "$here/.."
	[[ -f go.mod ]] || fail "pack works in a checkout of nasgpu"
	go test ./kernels/cuda >&2 # a card runs the PTX, so it must not be stale
	rm -rf "$pack"
	mkdir -p "$pack/peer"
	scripts/build-gpu.sh go build -ldflags=-s -o "$pack/nasgpu" ./cmd/nasgpu
	for tested in engine/cuda engine/cuda/driver pann; do
		scripts/build-gpu.sh go test -c -vet=off -ldflags=-s -o "$pack/${tested##*/}.test" "./$tested"
	done
	gzip "$pack/nasgpu" "$pack"/*.test
	cp scripts/gpu-{check,stages}.sh "$pack"
	cp docs/report.png "$pack/picture.png" # any will do
	cp scripts/peer/*.py "$pack/peer"
	((${#mnist[@]} == 0)) || install -D -m 644 -t "$pack/mnist" "${mnist[@]}"
	megabytes=$(du -sm --apparent-size "$pack" | cut -f1)
	((megabytes < 60)) || fail "the pack has grown to $megabytes MiB; it must stay under 60"
	echo "Packed $megabytes MiB. Copy $pack to the GPU machine and run its gpu-check.sh run."
}

# run_stage runs stage $1 for at most $2 seconds and adds its row to the table.
run_stage() {
	local began=$SECONDS result=ok output
	echo "== $1" | tee -a "$logs/log.txt"
	output=$(($(wc -l <"$logs/log.txt") + 1))
	timeout "$2" bash -euo pipefail -O inherit_errexit -c "$(declare -f); stage_$1" >>"$logs/log.txt" 2>&1 </dev/null &
	wait $!
	case $? in
	0) ;;
	124)
		result="TIME OUT"
		sleep 2 # programs may save or print what they have
		kill -KILL -- -$! 2>/dev/null # timeout leads the stage's process group
		;;
	*) result=FAILED ;;
	esac
	tail -n +"$output" "$logs/log.txt" | grep -vE '^ *(=== |--- PASS|\w+_test.go:[0-9]+: on |$)' | cut -c1-200 >output.txt
	[[ $result == ok ]] || head -n -14 output.txt | head -n 6
	tail -n 14 output.txt
	printf '%-14s %-9s %4d s  %s\n' "$1" "$result" $((SECONDS - began)) "$(tail -n 1 output.txt | cut -c1-90)" >>"$logs/summary.txt"
	[[ $result == ok ]]
}

run() {
	local stages=() stage file status=0
	export logs=gpu-check-logs seed=$RANDOM data=mnist-sample pack PYTHONUNBUFFERED=1 PYTHONDONTWRITEBYTECODE=1
	while (($#)); do
		case $1 in
		--logs | --seed)
			(($# > 1)) || fail "$1 needs a value"
			printf -v "${1#--}" %s "$2"
			shift
			;;
		*)
			[[ $1 =~ ^([a-z-]+)(=[1-9][0-9]*)?$ && -v limit[${BASH_REMATCH[1]}] ]] ||
				fail "unknown stage '$1'; --help lists them"
			stages+=("$1")
			;;
		esac
		shift
	done
	((${#stages[@]})) || stages=("${defaults[@]}")
	[[ -f $pack/nasgpu.gz ]] || fail "there is no pack in $pack; run scripts/gpu-check.sh pack on a machine with Go"
	[[ ! -e $logs/log.txt ]] || fail "$logs holds an earlier run; choose another folder with --logs"
	mkdir -p "$logs" && logs=$(realpath "$logs") && scratch=$(mktemp -d) && cd "$scratch" || exit 1
	trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$scratch"' EXIT
	for file in "$pack"/*.gz; do
		gzip -dc "$file" >"$(basename "$file" .gz)" || exit 1
	done
	chmod +x ./*
	if [[ -d $pack/mnist ]]; then
		export data=$pack/mnist NASGPU_TEST_MNIST=$pack/mnist
	fi

	echo "$(./nasgpu --version), seed $seed, $(nvidia-smi --query-gpu=name,driver_version --format=csv,noheader 2>/dev/null | head -n 1)" >"$logs/summary.txt"
	for stage in "${stages[@]}"; do
		[[ $stage == *=* ]] || stage+="=${limit[$stage]}"
		run_stage "${stage%=*}" "${stage#*=}" || status=1
	done
	printf '\n%s\nThe whole output is in %s.\n' "$(cat "$logs/summary.txt")" "$logs/log.txt"
	return $status
}

case ${1:-} in
pack) make_pack "${@:2}" ;;
run) run "${@:2}" ;;
-h | --help) usage 0 ;;
*) usage 2 >&2 ;;
esac
