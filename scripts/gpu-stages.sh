# shellcheck shell=bash
# The stages of gpu-check.sh, which sets $pack, $logs, $seed and $data.
#
# Each runs in a shell of its own, in a scratch folder that holds the programs, and stops at its first error.
# Its last line of output goes in the table.

# stage NAME SECONDS SUMMARY declares a stage and its time limit.
stage doctor 30 'nasgpu doctor'
stage driver 10 'memory, with and without a pool, and stream capture'
stage suite 110 'the device suite in fp32 and bf16, memory after 200 trials, a search on two cards'
stage pann 20 "PANN's tests"
stage sanitizer 60 "compute-sanitizer's memcheck on small networks and PANN"
stage search 45 'a 20-second default search, whose model must score and predict alike on the GPU and the CPU'
stage commands 60 'train with each switch, search pbil, compare, bench, pann train'
stage resume 30 "a search that is stopped and resumed must give the unbroken one's model"
stage cluster 30 'so must a search whose trials run on a worker, over loopback'
stage steady 85 "one network's training, timed beside one set-up of PyTorch"
stage candidates 85 'short searches, timed beside one set-up of PyTorch'
only_when_named
stage faults 30 'fills the card, then makes an illegal access; others on the card will notice'
stage races 120 "compute-sanitizer's racecheck on nasgpu's kernels"
stage pann-speed 120 "PANN's benchmarks, on the card and the CPU"
stage steady-all 540 "every network of the suite, beside PyTorch's fastest set-up"
stage candidates-all 1800 'searches of 16 candidates, beside PyTorch with 1, 4 and 8 processes'
stage dna-mnist 300 "a budgeted search must reach the DNA paper's 99.73%; needs MNIST in the pack"
stage pbil-mnist 480 'search pbil --preset paper; needs MNIST in the pack'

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
	tests "${tool[@]}" ./cuda.test -test.short -test.run "TestSuite/^$2\$/^(dna|inception|baseline|picks)\$"
	tests "${tool[@]}" ./pann.test -test.run 'TestCUDA'
}

# field prints the first value of a key in a command's JSON.
field() { sed -nE "/^ *\"$1\": /{s/^[^:]*: \"?([^\",]*).*/\1/p;q}" "$2"; }

# above fails unless the number $2 is above $3.
above() { awk -v got="$2" -v least="$3" 'BEGIN { exit !(got + 0 > least) }' || fail "$1 is '$2', not above $3"; }

# alike fails unless the files cuda.txt and cpu.txt have the same count of numbers, one a line, each within $2 of the other.
alike() {
	paste cuda.txt cpu.txt | awk -v most="$2" '!/^[0-9][0-9.e-]*\t[0-9][0-9.e-]*$/ || ($1 - $2) ^ 2 > most ^ 2 { bad = 1 } END { exit bad || !NR }' ||
		fail "$1: the GPU gives $(xargs <cuda.txt) but the CPU $(xargs <cpu.txt)"
}

peer() { "${PYTHON:-python3}" "$pack/peer" --nasgpu ./nasgpu --device cuda --seed "$seed" "$@"; }

stage_doctor() { ./nasgpu doctor --device cuda; }
stage_driver() { tests ./driver.test; }
stage_suite() { tests ./cuda.test; }
stage_pann() { tests ./pann.test; }
stage_sanitizer() { sanitize memcheck 'bf16(-dft)?'; }
stage_races() { sanitize racecheck bf16-dft; } # the set-up that runs the most of our kernels and the least of cuDNN's
stage_faults() { NASGPU_TEST_FAULTS=1 tests ./cuda.test -test.run '^Test(FullCard|IllegalAddress)$'; }
stage_steady() { peer --cases dna24,pbil --modes bf16+graph+tuned --out "$logs/steady.json"; }
stage_steady-all() { peer --modes bf16+compile+graph+tuned --out "$logs/steady-all.json"; }
stage_candidates() { peer --candidates 4 --modes bf16+graph --out "$logs/candidates.json" -- --images 10000; }
stage_candidates-all() { peer --candidates 16 --modes bf16,bf16+graph --processes 1,4,8 --out "$logs/candidates-all.json"; }
stage_pann-speed() { ./pann.test -test.run '^$' -test.bench 'MNIST|Agreement' -test.skip 'MNISTEpoch/cpu/spread' -test.benchtime 3x; }

# search runs the search $3... on the GPUs, keeps its result as $1.json, and fails unless its test accuracy is above $2.
search() {
	local found=$logs/$1.json
	./nasgpu search "${@:3}" --device cuda --data "$data" --seed "$seed" --out "$1" --json >"$found"
	above "the test accuracy" "$(field test_accuracy "$found")" "$2"
	echo "$(field candidates "$found") candidates on ${data##*/}, test accuracy $(field test_accuracy "$found")"
}

needs_mnist() { [[ -d $data ]] || fail "this stage needs a pack that was given MNIST's folder"; }
stage_dna-mnist() { needs_mnist && search dna-mnist 0.99725 dna --budget 280s; }
stage_pbil-mnist() { needs_mnist && search pbil-mnist 0.98 pbil --preset paper; }

stage_search() {
	local device summary
	summary=$(search search 0.95 --budget 20s)
	for device in cuda cpu; do
		./nasgpu eval --device $device --data mnist-sample --json search/model.safetensors >eval.json
		field accuracy eval.json >$device.txt
	done
	alike "the accuracy" 0.01
	for device in cuda cpu; do
		./nasgpu predict --device $device search/model.safetensors "$pack/picture.png" | tail -n 1 | tr , '\n' | tail -n 10 >$device.txt
	done
	alike "the probabilities" 0.001
	echo "$summary"
}

stage_commands() {
	local switch device n=0
	for switch in --deterministic --deterministic --precision=fp32 --no-graphs --simple-plans; do
		./nasgpu train --device cuda --arch baseline --width 0.25 --epochs 4 --out "model$((++n)).safetensors" "$switch" --json >train.json
		above "the accuracy with $switch" "$(field test_accuracy train.json)" 0.9
	done
	cmp model1.safetensors model2.safetensors || fail "two runs with --deterministic differ"
	data=mnist-sample search pbil 0.8 pbil --budget 8s
	./nasgpu compare baseline model1.safetensors --device cuda --width 0.25 --epochs 2 --seeds 2 --json >compare.json
	above "the mean accuracy of a comparison" "$(field mean compare.json)" 0.9
	./nasgpu train --device cuda --arch net:last=inv2k5x2 --width 0.5 --epochs 4 --out light.safetensors --json >train.json
	above "the accuracy with depthwise convolutions" "$(field test_accuracy train.json)" 0.9
	./nasgpu bench --device cuda --time 50ms light.safetensors
	./nasgpu bench --device cuda --cases dna12,pann --width 0.25 --time 50ms --profile
	for device in cuda cpu; do
		./nasgpu pann train --device $device --out "pann-$device.safetensors" --json >pann.json
		field test_accuracy pann.json >$device.txt
	done
	above "PANN's accuracy on Iris" "$(<cuda.txt)" 0.8
	alike "PANN's accuracy on Iris" 0.07
	echo "all learn, and --deterministic repeats"
}

# small becomes a search that takes a second or so, and whose model follows from the seed.
small() { exec ./nasgpu search dna --size 8 --max-macs 200k --candidates 8 --epochs 1 --images 1000 --final-epochs 6 --seed "$seed" "$@"; }

# matches_unbroken fails unless the study $1 has the model of that search run in one go, one candidate at a time.
matches_unbroken() {
	(small --device cuda:0 --deterministic --per-device 1 --out unbroken)
	cmp "$1/model.safetensors" unbroken/model.safetensors || fail "the model differs from that of an unbroken search"
	echo "the model is that of an unbroken search, byte for byte"
}

stage_resume() {
	local status=0
	mkfifo notes
	small --device cuda:0 --deterministic --out resumed 2>notes &
	while read -r note; do
		echo "$note"
		[[ $note != candidate* || -v signalled ]] || { kill $! && signalled=1; }
	done <notes
	wait $! || status=$?
	((status == 143)) || fail "a search that got SIGTERM ended with status $status"
	./nasgpu resume resumed --device cuda:0 --deterministic
	matches_unbroken resumed
}

stage_cluster() {
	local address notes=$logs/coordinator.txt
	NASGPU_TOKEN=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
	export NASGPU_TOKEN
	trap 'jobs -p | xargs -r kill' EXIT
	small --listen 127.0.0.1:0 --out clustered 2>"$notes" &
	until address=$(grep -som1 '127\.0\.0\.1:[1-9][0-9]*' "$notes"); do
		kill -0 $! || fail "the coordinator did not start; see $notes"
		sleep 0.1
	done
	./nasgpu worker --nats "$address" --device cuda:0 --deterministic --cache cache --idle 3s
	wait $!
	matches_unbroken clustered
}
