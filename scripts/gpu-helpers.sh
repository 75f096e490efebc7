# shellcheck shell=bash disable=SC2154
# What the stages of gpu-stages.sh share.

# miss notes a check that failed. The stage goes on, since time on a card is scarce, and fails at its end.
miss() { echo "MISSED: $1" | tee -a misses.txt >&2; }
no_misses() { [[ ! -s misses.txt ]] || fail "$(paste -sd ' ' misses.txt)"; }

# field prints the value of the key $1 in the JSON file $2: the first of those that are least nested.
field() {
	awk -v key="\"$1\":" '$1 == key && (!least || index($0, key) < least) { least = index($0, key); value = $2 }
		END { gsub(/[",]/, "", value); print value }' "$2"
}

# ordered reports whether $1 and $2 are numbers, of which the first is no larger.
ordered() { awk -v a="$1" -v b="$2" 'BEGIN { exit !(a ~ /^[0-9]/ && b ~ /^[0-9]/ && a + 0 <= b + 0) }'; }
at_least() { ordered "$3" "$2" || miss "$1 is '$2', under $3."; }
at_most() { ordered "$2" "$3" || miss "$1 is '$2', over $3."; }

# alike checks that cuda.txt and cpu.txt have the same count of numbers, one a line, each within $2 of the other.
alike() {
	paste cuda.txt cpu.txt | awk -v most="$2" '
		!/^[0-9][0-9.e-]*\t[0-9][0-9.e-]*$/ || ($1 - $2) ^ 2 > most ^ 2 { bad = 1 }
		END { exit bad || !NR }' ||
		miss "$1: the GPU gives $(xargs <cuda.txt) but the CPU $(xargs <cpu.txt)."
}

# predicts_alike checks that the model $1, of ten classes, gives the same probabilities on the GPU and the CPU.
predicts_alike() {
	local device
	for device in cuda cpu; do
		./nasgpu predict --device $device "$1" "$pack/picture.png" | tail -n 1 | tr , '\n' | tail -n 10 >$device.txt
	done
	alike "the probabilities of $1" 0.001
}

# lacks ends a stage whose data has not been brought.
lacks() {
	echo "$1"
	exit "$no_data"
}

needs_mnist() { [[ -d $pack/mnist ]] || lacks "it needs a pack that was given MNIST's folder"; }

# needs unpacks what pack-data wrote: a data set into a folder of its name, and weights into the hub's cache.
needs() {
	local name folder
	for name; do
		[[ ! -e $name.unpacked ]] || continue
		[[ -f $store/$name.sha256 ]] || lacks "it needs the files of 'gpu-check.sh pack-data $name' in $store"
		(cd "$store" && sha256sum --check --quiet "$name.sha256") || fail "parts of $name are missing or damaged"
		folder=$name
		[[ ! -v backbones[$name] ]] || folder=$HF_HUB_CACHE
		mkdir -p "$folder"
		cut -c67- "$store/$name.sha256" | (cd "$store" && xargs cat) | tar --extract --gzip --no-same-owner -C "$folder"
		touch "$name.unpacked"
	done
}

# tests runs a Go test binary, under a tool if one comes first, and fails if no test passed.
tests() {
	local status=0
	"$@" -test.v 2>&1 | tee tests.txt || status=$?
	printf '%s passed, %s failed, %s skipped\n' "$(grep -c -- '--- PASS' tests.txt)" \
		"$(grep -c -- '--- FAIL' tests.txt)" "$(grep -c -- '--- SKIP' tests.txt)"
	((status == 0)) && grep -q -- '--- PASS' tests.txt
}

# sanitize runs a command under compute-sanitizer's tool $1.
sanitize() {
	# Some tests run out of memory on purpose, which is an API error.
	PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin \
		compute-sanitizer --error-exitcode 1 --report-api-errors no --print-limit 10 --tool "$@"
}

# sanitize_kernels runs small networks with every kernel under the tool $1, in the set-ups that $2 matches.
sanitize_kernels() {
	local networks='dna|inception|baseline|picks|Muon|groups|inverted_residual|frozen_backbone'
	tests sanitize "$1" ./cuda.test -test.short -test.run "TestSuite/^$2\$/^($networks)\$"
	tests sanitize "$1" ./pann.test -test.run TestCUDA
}

python() { command "${PYTHON:-python3}" "$@"; }

# peer times both sides, and ends with the mean ratio.
peer() {
	python "$pack/peer" --nasgpu ./nasgpu --device cuda --seed "$seed" "$@" | tee peer.txt
	grep -m1 '^geometric mean' peer.txt | tr -s ' '
}

# learn NAME LEAST COMMAND... runs train or search on $data, and checks that its test accuracy is at least LEAST.
# It writes the model or study NAME, keeps the result as NAME.json in the logs, and sets $accuracy and $seconds.
learn() {
	local name=$1 began=$EPOCHREALTIME
	./nasgpu "${@:3}" --device cuda --data "$data" --seed "$seed" --out "$name" --json >"$logs/$name.json"
	seconds=$(awk -v began="${began/,/.}" -v now="${EPOCHREALTIME/,/.}" 'BEGIN { printf "%.1f", now - began }')
	accuracy=$(field test_accuracy "$logs/$name.json")
	at_least "the accuracy of $name" "$accuracy" "$2"
	echo "$name: test accuracy $accuracy on ${data##*/} after $seconds s"
}

# learn_within SECONDS NAME LEAST COMMAND... gives learn a budget, which the process may overrun by a second at most.
learn_within() {
	learn "${@:2}" --budget "$1s"
	at_most "the time of $2" "$seconds" $(($1 + 1))
}
