#!/usr/bin/env bash
# Checks and times nasgpu on a GPU machine that needs neither Go nor a network.
#
#   gpu-check.sh pack [MNIST_FOLDER]
#       Builds .build/gpu-check/, under 60 MiB. Copy that folder to the GPU machine.
#   gpu-check.sh pack-data cifar10|small1|small2 FOLDER
#   gpu-check.sh pack-data mobilenet|resnet50
#       Writes a data set, or weights from the Hugging Face cache, to .build/gpu-check-data/ in parts
#       of at most 48 MiB. Copy them, at once or one by one, to a folder of that name beside the pack.
#       cifar10 holds train/CLASS/*.png and test/CLASS/*.png; small1 and small2 are any two small sets.
#   gpu-check.sh run [--logs FOLDER] [--seed N] [ROUND|STAGE[=SECONDS]...]
#       Runs the named rounds and stages, or the first round. Each round takes under 10 minutes.
#
# =SECONDS replaces a stage's limit. The run goes on past a failure and ends with a table.
# Both machines need xz. PYTHON names the interpreter that has PyTorch.
set -uo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
pack=$here
[[ -f $pack/nasgpu.xz ]] || pack=$(dirname "$here")/.build/gpu-check

store=$(dirname "$pack")/gpu-check-data # parts, and studies that outlast a run

declare -A limit rounds
declare -A backbones=([mobilenet]=timm/mobilenetv2_100.ra_in1k [resnet50]=timm/resnet50.a1_in1k)
listing='The most valuable come first.' round=
no_data=77 # the status of a stage whose data has not been brought

# round NAME SUMMARY starts a group of stages that can be run by its name.
round() {
	round=$1
	listing+=$'\n'"Round $1: $2"
}

# stage NAME SECONDS SUMMARY declares a stage and its time limit.
stage() {
	limit[$1]=$2
	listing+=$(printf '\n  %-15s %4d s  %s' "$@")
	[[ -z $round ]] || rounds[$round]+=" $1"
}

only_when_named() { round='' listing+=$'\nEach by itself:'; }

source "$here/gpu-helpers.sh"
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
	go test ./internal/kernels/cuda >&2 # a card runs the PTX, so it must not be stale
	rm -rf "$pack"
	mkdir -p "$pack/peer"
	scripts/build-gpu.sh go build -ldflags=-s -o "$pack/nasgpu" ./cmd/nasgpu
	for tested in internal/engine/cuda internal/engine/cuda/driver pann; do
		scripts/build-gpu.sh go test -c -vet=off -ldflags=-s -o "$pack/${tested##*/}.test" "./$tested"
	done
	xz --threads 0 --x86 --lzma2=preset=4 "$pack/nasgpu" "$pack"/*.test
	cp scripts/gpu-{check,helpers,stages}.sh "$pack"
	cp docs/report.png "$pack/picture.png" # any will do
	cp scripts/peer/*.py "$pack/peer"
	((${#mnist[@]} == 0)) || install -D -m 644 -t "$pack/mnist" "${mnist[@]}"
	megabytes=$(du -sm --apparent-size "$pack" | cut -f1)
	((megabytes < 60)) || fail "the pack has grown to $megabytes MiB; it must stay under 60"
	echo "Packed $megabytes MiB. Copy $pack to the GPU machine and run its gpu-check.sh run."
}

# pack_data writes the parts of $1, and a list of their checksums.
pack_data() {
	set -e
	local name=${1:-} contents
	local cache=${HF_HUB_CACHE:-${HF_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/huggingface}/hub}
	case $name:$# in
	cifar10:2 | small[12]:2)
		[[ -d $2 ]] || fail "$2 is not a folder"
		[[ $name != cifar10 ]] || compgen -G "$2/test/*/*.png" >/dev/null ||
			fail "$2 has no test/CLASS/*.png; published figures need the lossless CIFAR-10"
		contents=(-C "$2" --exclude .git .)
		;;
	mobilenet:1 | resnet50:1)
		local model=${backbones[$name]} folder=models--${backbones[$name]//\//--}
		compgen -G "$cache/$folder/snapshots/*/model.safetensors" >/dev/null ||
			fail "$cache lacks $model; 'nasgpu train --from $model --budget 10s' downloads it"
		contents=(-C "$cache" --exclude blobs "$folder")
		;;
	*) usage 2 >&2 ;;
	esac
	mkdir -p "$store"
	rm -f "$store/$name".*
	tar --create --dereference --gzip "${contents[@]}" | split --bytes 48M --numeric-suffixes - "$store/$name.part"
	cd "$store"
	sha256sum "$name".part* >"$name.sha256"
	du -h --apparent-size "$store/$name".*
}

# run_stage runs stage $1 for at most $2 seconds and adds its row to the table.
run_stage() {
	local began=$SECONDS result=ok output
	echo "== $1" | tee -a "$logs/log.txt"
	output=$(($(wc -l <"$logs/log.txt") + 1))
	rm -f misses.txt
	timeout "$2" bash -euo pipefail -O inherit_errexit -c "$(declare -f; declare -p backbones); stage_$1; no_misses" \
		>>"$logs/log.txt" 2>&1 </dev/null &
	wait $!
	case $? in
	0) ;;
	"$no_data") result="NO DATA" ;;
	124)
		result="TIME OUT"
		sleep 2 # programs may save or print what they have
		kill -KILL -- -$! 2>/dev/null # timeout leads the stage's process group
		;;
	*) result=FAILED ;;
	esac
	tail -n +"$output" "$logs/log.txt" | grep -vE '^ *(=== |--- PASS|\w+_test.go:[0-9]+: on |$)' |
		cut -c1-200 >output.txt
	[[ $result == ok ]] || head -n -14 output.txt | head -n 6
	tail -n 14 output.txt
	printf '%-15s %-9s %4d s  %s\n' "$1" "$result" $((SECONDS - began)) "$(tail -n 1 output.txt | cut -c1-120)" \
		>>"$logs/summary.txt"
	[[ $result == ok || $result == "NO DATA" && $named == false ]]
}

run() {
	local stages=() stage file card named=true status=0
	export logs=gpu-check-logs seed=$RANDOM data=mnist-sample pack store no_data
	export PYTHONUNBUFFERED=1 PYTHONDONTWRITEBYTECODE=1 HF_HUB_OFFLINE=1
	while (($#)); do
		case $1 in
		--logs | --seed)
			(($# > 1)) || fail "$1 needs a value"
			printf -v "${1#--}" %s "$2"
			shift
			;;
		*)
			if [[ $1 =~ ^[a-z]+$ && -v rounds[$1] ]]; then
				read -ra stages <<<"${stages[*]} ${rounds[$1]}"
			elif [[ $1 =~ ^([a-z0-9-]+)(=[1-9][0-9]*)?$ && -v limit[${BASH_REMATCH[1]}] ]]; then
				stages+=("$1")
			else
				fail "unknown stage '$1'; --help lists them"
			fi
			;;
		esac
		shift
	done
	if ((${#stages[@]} == 0)); then
		read -ra stages <<<"${rounds[right]}"
		named=false
	fi
	[[ -f $pack/nasgpu.xz ]] || fail "there is no pack in $pack; run scripts/gpu-check.sh pack on a machine with Go"
	[[ ! -e $logs/log.txt ]] || fail "$logs holds an earlier run; choose another folder with --logs"
	mkdir -p "$logs" && logs=$(realpath "$logs") && scratch=$(mktemp -d) && cd "$scratch" || exit 1
	trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$scratch"' EXIT
	for file in "$pack"/*.xz; do
		xz -dc "$file" >"$(basename "$file" .xz)" || exit 1
	done
	chmod +x ./*
	export HF_HUB_CACHE=$scratch/hub
	if [[ -d $pack/mnist ]]; then
		export data=$pack/mnist NASGPU_TEST_MNIST=$pack/mnist
	fi

	card=$(nvidia-smi --query-gpu=name,driver_version --format=csv,noheader 2>/dev/null | head -n 1)
	echo "$(./nasgpu --version), seed $seed, $card" >"$logs/summary.txt"
	for stage in "${stages[@]}"; do
		[[ $stage == *=* ]] || stage+="=${limit[$stage]}"
		run_stage "${stage%=*}" "${stage#*=}" || status=1
	done
	printf '\n%s\nThe whole output is in %s.\n' "$(cat "$logs/summary.txt")" "$logs/log.txt"
	return $status
}

case ${1:-} in
pack) make_pack "${@:2}" ;;
pack-data) pack_data "${@:2}" ;;
run) run "${@:2}" ;;
-h | --help) usage 0 ;;
*) usage 2 >&2 ;;
esac
