#!/usr/bin/env bash
# Checks and times nasgpu on a GPU machine that needs neither Go nor a network.
#
#   gpu-check.sh pack [MNIST_FOLDER]
#       Builds .build/gpu-check/, under 60 MiB. Copy that folder to the GPU machine.
#   gpu-check.sh run [--logs FOLDER] [--seed N] [STAGE[=SECONDS]...]
#       Runs the named stages, or by default these, whose time limits add up to under 8 minutes:
#         doctor      nasgpu doctor
#         driver      the driver binding's tests
#         suite       the device suite
#         pann        PANN's tests
#         sanitizer   compute-sanitizer's memcheck on small networks and on PANN
#         search      a real search; its model must predict alike on the GPU and the CPU
#         commands    train with each switch, repeat a --deterministic run, search pbil, pann train
#         steady      one network's training, timed beside PyTorch
#         candidates  whole searches, timed beside PyTorch
#       Only when named:
#         races       compute-sanitizer's racecheck on our kernels
#         pann-speed  PANN's benchmarks, on the card and the CPU
#
# =SECONDS replaces a stage's limit. The run goes on past a failure and ends with a table.
# PYTHON names the interpreter that has PyTorch.
set -uo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
pack=$here
[[ -f $pack/nasgpu.gz ]] || pack=$(dirname "$here")/.build/gpu-check

defaults=(doctor driver suite pann sanitizer search commands steady candidates)
declare -A limit=([doctor]=30 [driver]=10 [suite]=75 [pann]=20 [sanitizer]=60 [search]=40 [commands]=40
	[steady]=85 [candidates]=85 [races]=120 [pann-speed]=120)

usage() {
	sed -n '2,/^set /s/^# \?//p' "${BASH_SOURCE[0]}"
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
	cp scripts/gpu-check.sh "$pack"
	cp scripts/peer/*.py "$pack/peer"
	((${#mnist[@]} == 0)) || install -D -m 644 -t "$pack/mnist" "${mnist[@]}"
	megabytes=$(du -sm --apparent-size "$pack" | cut -f1)
	((megabytes < 60)) || fail "the pack has grown to $megabytes MiB; it must stay under 60"
	echo "Packed $megabytes MiB. Copy $pack to the GPU machine and run its gpu-check.sh run."
}

# Each stage runs in a shell of its own, in the scratch folder, and stops at its first error.
# Its last line of output goes in the table.

# tests runs a Go test binary, under a tool if one comes first, and fails if no test passed.
tests() {
	local status=0
	"$@" -test.v 2>&1 | tee tests.txt || status=$?
	printf '%s passed, %s failed, %s skipped\n' "$(grep -c -- '--- PASS' tests.txt)" \
		"$(grep -c -- '--- FAIL' tests.txt)" "$(grep -c -- '--- SKIP' tests.txt)"
	((status == 0)) && grep -q -- '--- PASS' tests.txt
}

# sanitize runs the smallest networks and PANN's kernels under compute-sanitizer's tool $1, in the set-ups that $2 matches.
sanitize() {
	# Some tests run out of memory on purpose, which is an API error.
	local tool=(compute-sanitizer --error-exitcode 1 --report-api-errors no --print-limit 10 --tool "$1")
	PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
	tests "${tool[@]}" ./cuda.test -test.short -test.run "TestSuite/^$2\$/^(dna|inception)\$"
	tests "${tool[@]}" ./pann.test -test.run 'TestCUDA'
}

# field prints the value of a top-level key in a command's JSON.
field() { sed -nE "s/^  \"$1\": \"?([^\",]*).*/\1/p" "$2"; }

# above fails unless the number $2 is above $3.
above() { awk -v got="$2" -v least="$3" 'BEGIN { exit !(got + 0 > least) }' || fail "$1 is '$2', not above $3"; }

peer() {
	"${PYTHON:-python3}" "$pack/peer" --nasgpu ./nasgpu --device cuda --seed "$seed" "$@"
}

stage_doctor() { ./nasgpu doctor --device cuda; }
stage_driver() { tests ./driver.test; }
stage_suite() { tests ./cuda.test; }
stage_pann() { tests ./pann.test; }
stage_sanitizer() { sanitize memcheck 'bf16(-dft)?'; }
stage_races() { sanitize racecheck bf16-dft; } # the set-up that runs the most of our kernels and the least of cuDNN's
stage_steady() { peer --cases dna24,pbil --modes bf16+graph+tuned --out "$logs/steady.json"; }
stage_candidates() { peer --candidates 4 --modes bf16+graph --out "$logs/candidates.json" -- --images 10000; }
stage_pann-speed() { ./pann.test -test.run '^$' -test.bench 'MNIST|Agreement' -test.skip 'MNISTEpoch/cpu/spread' -test.benchtime 3x; }

stage_search() {
	local found=$logs/search.json model device
	./nasgpu search dna --device cuda --data "$data" --budget 20s --seed "$seed" --out dna --json >"$found"
	above "the test accuracy" "$(field test_accuracy "$found")" 0.95
	model=$(field model "$found")
	for device in cuda cpu; do
		./nasgpu eval --device $device --data mnist-sample --json "$model" >$device.json
	done
	above "the agreement of GPU and CPU" \
		"$(awk -v a="$(field accuracy cuda.json)" -v b="$(field accuracy cpu.json)" 'BEGIN { print 1 - (a > b ? a - b : b - a) }')" 0.99
	echo "$(field trials "$found") trials on ${data##*/}, test accuracy $(field test_accuracy "$found")"
}

stage_commands() {
	local switch n=0
	for switch in --deterministic --deterministic --precision=fp32 --no-graphs --simple-plans; do
		./nasgpu train --device cuda --arch baseline --width 0.25 --epochs 4 --out "model$((++n)).safetensors" "$switch" --json >train.json
		above "the accuracy with $switch" "$(field test_accuracy train.json)" 0.9
	done
	for n in 1 2; do
		./nasgpu eval --device cuda --deterministic --data mnist-sample --json "model$n.safetensors" >eval.json
		field loss eval.json >"loss$n.txt"
	done
	above "the loss" "$(cat loss1.txt)" 0
	cmp loss1.txt loss2.txt || fail "two runs with --deterministic differ"
	./nasgpu search pbil --device cuda --budget 8s --seed "$seed" --out pbil --json >pbil.json
	above "PBIL's accuracy" "$(field test_accuracy pbil.json)" 0.8
	./nasgpu pann train --device cuda --out pann.safetensors --json >pann.json
	above "PANN's accuracy on Iris" "$(field test_accuracy pann.json)" 0.8
	echo "all learn, and --deterministic repeats"
}

# run_stage runs stage $1 for at most $2 seconds and adds its row to the table.
run_stage() {
	local began=$SECONDS result=ok output
	echo "== $1" | tee -a "$logs/log.txt"
	output=$(($(wc -l <"$logs/log.txt") + 1))
	timeout "$2" bash -euo pipefail -c "$(declare -f); stage_$1" >>"$logs/log.txt" 2>&1 </dev/null &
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
	printf '%-11s %-9s %4d s  %s\n' "$1" "$result" $((SECONDS - began)) "$(tail -n 1 output.txt | cut -c1-90)" >>"$logs/summary.txt"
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
