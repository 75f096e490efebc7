# shellcheck shell=bash disable=SC2154
# The stages of gpu-check.sh, which sets $pack, $store, $logs, $seed and $data.
#
# Each runs in a shell of its own, in a scratch folder that holds the programs, and stops if a command fails.
# Its last line of output goes in the table.

round right 'every feature gives right answers'
stage doctor 20 'nasgpu doctor'
stage suite 130 'the device suite in fp32 and bf16, full-size networks, memory after 200 trials'
stage search 40 'a 20-second default search ends on time; its model scores and predicts alike on the CPU'
stage recipes 55 'Muon, Adam, augmentation, class weights, depthwise layers, budgets and updating a model'
stage pretrained 55 'importing, probing, freezing and fine-tuning MobileNetV2; needs mobilenet'
stage limits 45 'searches under limits on size and latency, and a front'
stage commands 65 'train with each switch, search pbil, compare, data audit, bench, pann train'
stage resume 25 "a search that is stopped and resumed must give the unbroken one's model"
stage cluster 25 'so must a search whose trials run on a worker, over loopback'
stage driver 10 'memory, with and without a pool, and stream capture'
stage pann 20 "PANN's tests"
stage sanitizer 80 "compute-sanitizer's memcheck on small networks and PANN"

round accuracy 'time to accuracy; needs cifar10, and MNIST in the pack'
stage cifar-1m 75 "a search from scratch must reach the DNA paper's 95.10% within a minute"
stage mnist-1m 70 "and its 99.73% on MNIST"
stage airbench 420 'time to 94% on CIFAR-10, beside airbench94 compiled by PyTorch'

round speed 'timings beside PyTorch'
stage delivered 400 'the networks that searches deliver, beside compiled PyTorch with CUDA graphs'
stage steady 85 'two random genomes, beside one set-up of PyTorch'
stage candidates 85 'short searches, beside one set-up of PyTorch'

round robust 'real faults and races; others on the card will notice'
stage faults 30 'fills the card, then makes an illegal access'
stage races 200 "compute-sanitizer's racecheck on nasgpu's kernels"
stage races-cudnn 240 "racecheck on cuDNN's bf16 kernels: with graphs, without, and called by PyTorch"
stage resnet50 60 'fine-tuning ResNet-50 at 224x224; needs resnet50'

only_when_named
stage candidates-dna 570 '32 DNA candidates, beside PyTorch with 4, 8 and 1 processes'
stage candidates-pbil 570 'the same for Inception candidates'
stage cifar-5m 320 'a search from scratch must reach 96.5% within five minutes; needs cifar10'
stage small-sets 280 'the default search must beat the baseline in a minute; needs small1, small2 and mobilenet'
stage dna-paper 570 'search dna --preset paper; run it again until it has finished; needs MNIST in the pack'
stage steady-all 540 "every random genome of the suite, beside PyTorch's fastest set-up"
stage pann-speed 120 "PANN's benchmarks, on the card and the CPU"
stage dna-mnist 300 "a budgeted search dna must reach its paper's 99.73%; needs MNIST in the pack"
stage pbil-mnist 480 'search pbil --preset paper; needs MNIST in the pack'

stage_doctor() { ./nasgpu doctor --device cuda; }
stage_driver() { tests ./driver.test; }
stage_suite() { tests ./cuda.test; }
stage_pann() { tests ./pann.test; }
stage_sanitizer() { sanitize_kernels memcheck 'bf16(-dft)?'; }
stage_races() { sanitize_kernels racecheck bf16-dft; } # which runs the most of our kernels and the least of cuDNN's
stage_faults() { NASGPU_TEST_FAULTS=1 tests ./cuda.test -test.run '^Test(FullCard|IllegalAddress)$'; }

# Which of the three fail tells whether the cause is our graphs, our calls of cuDNN, or neither.
stage_races-cudnn() {
	local flags=(--arch baseline --width 0.25 --batch 8 --tasks train --time 1ms --samples 1)
	sanitize racecheck ./nasgpu bench --device cuda "${flags[@]}" || miss "racecheck fails with graphs."
	sanitize racecheck ./nasgpu bench --device cuda "${flags[@]}" --no-graphs || miss "racecheck fails without graphs."
	sanitize racecheck "${PYTHON:-python3}" -c '
import torch
form = {"device": "cuda", "dtype": torch.bfloat16, "memory_format": torch.channels_last}
x = torch.randn(8, 16, 31, 31).to(**form).requires_grad_()
torch.nn.Conv2d(16, 32, 3, padding=1).to(**form)(x).sum().backward()
torch.cuda.synchronize()' || miss "racecheck fails on PyTorch's convolution."
	echo "all three have run"
}

stage_search() {
	local device
	learn_within 20 search 0.95 search
	for device in cuda cpu; do
		./nasgpu eval --device $device --data mnist-sample --json search >eval.json
		field accuracy eval.json >$device.txt
	done
	alike "the accuracy" 0.01
	predicts_alike search
	echo "$(field candidates "$logs/search.json") candidates in $seconds s, test accuracy $accuracy"
}

stage_recipes() {
	local data=mnist-sample small=(train --arch baseline --width 0.25 --epochs 4)
	learn_within 8 muon 0.97 train --arch baseline
	learn updated 0.97 train --from muon
	learn adam 0.9 "${small[@]}" --recipe adam
	learn augmented 0.9 "${small[@]}" --flip=false --turns 1 --crop 2 --distort 0.15 --jitter 0.2 --cutout 6 --views 4
	learn turned 0.8 "${small[@]}" --flip --turns 4 --crop 0
	learn weighted 0.9 "${small[@]}" --metric balanced-accuracy
	learn depthwise 0.9 train --arch net:last=inv2k5x2 --width 0.5 --epochs 4
	predicts_alike augmented
	predicts_alike depthwise
	echo "every recipe learns, and a budget ends on time"
}

stage_pretrained() {
	local data=mnist-sample
	needs mobilenet
	learn_within 10 tuned 0.95 train --from "${backbones[mobilenet]}" --size 64
	predicts_alike tuned
	learn_within 20 transfer 0.95 search --from "${backbones[mobilenet]}" --size 64
}

stage_resnet50() {
	local data=mnist-sample
	needs resnet50
	learn_within 25 tuned50 0.95 train --from "${backbones[resnet50]}" --size 224
	predicts_alike tuned50
}

stage_limits() {
	local data=mnist-sample
	learn_within 10 compact 0.9 search --max-params 20k --max-macs 1M
	at_most "the count of parameters" "$(field params "$logs/compact.json")" 20000
	at_most "the count of multiply-adds" "$(field macs "$logs/compact.json")" 1000000
	learn_within 15 front 0.9 search --max-latency 0.5ms --front 2
	at_most "the latency in ms" "$(field latency_ms "$logs/front.json")" 0.5
	predicts_alike front/front/1.safetensors
	echo "the models keep to their limits"
}

stage_commands() {
	local data=mnist-sample switch device n=0
	for switch in --deterministic --deterministic --precision=fp32 --no-graphs --simple-plans; do
		learn "switch$((++n))" 0.9 train --arch baseline --width 0.25 --epochs 4 "$switch"
	done
	cmp switch1 switch2 || miss "two runs with --deterministic differ."
	learn_within 8 pbil 0.8 search pbil
	./nasgpu compare baseline switch1 --device cuda --width 0.25 --epochs 2 --seeds 2 --json >compare.json
	at_least "the mean accuracy of a comparison" "$(field mean compare.json)" 0.9
	./nasgpu data audit mnist-sample --device cuda --budget 6s --csv >audit.csv
	at_most "the count of suspect labels" $(($(wc -l <audit.csv) - 1)) 350
	./nasgpu bench --device cuda --time 50ms switch1
	./nasgpu bench --device cuda --cases dna12,pann --width 0.25 --time 50ms --profile
	for device in cuda cpu; do
		./nasgpu pann train --device $device --out "pann-$device.safetensors" --json >pann.json
		field test_accuracy pann.json >$device.txt
	done
	at_least "PANN's accuracy on Iris" "$(<cuda.txt)" 0.8
	alike "PANN's accuracy on Iris" 0.07
	echo "all learn, and --deterministic repeats"
}

stage_cifar-1m() { needs cifar10; data=cifar10 learn_within 59 cifar-1m 0.951 search --from scratch; }
stage_cifar-5m() { needs cifar10; data=cifar10 learn_within 299 cifar-5m 0.965 search --from scratch; }
stage_mnist-1m() { needs_mnist; learn_within 59 mnist-1m 0.9973 search --from scratch; }
stage_dna-mnist() { needs_mnist; learn_within 280 dna-mnist 0.9973 search dna; }
stage_pbil-mnist() { needs_mnist; learn pbil-mnist 0.98 search pbil --preset paper; }

# nasgpu's time is that of the whole process, with loading. It is set against both of airbench's.
stage_airbench() {
	local data=cifar10 budget
	needs cifar10
	for budget in 3 4 6 8 12 16 24; do
		learn_within $budget "baseline-${budget}s" 0.5 train --arch baseline
		if ordered 0.94 "$accuracy"; then break; fi
	done
	at_least "the accuracy of the longest training" "$accuracy" 0.94
	TORCHINDUCTOR_CACHE_DIR=$PWD/inductor TRITON_CACHE_DIR=$PWD/triton \
		python "$pack/peer/airbench.py" cifar10 --device cuda --compile --runs 5 |
		tail -n 1 | python -m json.tool >"$logs/airbench.json"
	printf 'nasgpu %.4f in %s s; airbench94 %.4f in %.2f s, or %.0f s from a cold start\n' "$accuracy" "$seconds" \
		"$(field test_accuracy "$logs/airbench.json")" "$(field seconds "$logs/airbench.json")" \
		"$(field cold_seconds "$logs/airbench.json")"
}

stage_small-sets() {
	local data baseline summary=
	needs small1 small2 mobilenet
	[[ ! -f $store/resnet50.sha256 ]] || needs resnet50
	for data in small1 small2; do
		learn_within 60 "$data-baseline" 0 train --arch baseline
		baseline=$accuracy
		learn_within 60 "$data-search" 0 search
		if ordered "$accuracy" "$baseline"; then miss "on $data the search does not beat the baseline."; fi
		summary+=$(printf '%s: search %.4f, baseline %.4f. ' "$data" "$accuracy" "$baseline")
	done
	echo "$summary"
}

# The study lies in $store. A signal at the stage's time limit saves it, and the next run goes on.
stage_dna-paper() {
	local study=$store/dna-paper command
	needs_mnist
	mkdir -p "$store"
	command=(search dna --preset paper --seed "$seed" --out "$study")
	[[ ! -d $study ]] || command=(resume "$study")
	./nasgpu "${command[@]}" --data "$data" --device cuda --json >"$logs/dna-paper.json"
	accuracy=$(field test_accuracy "$logs/dna-paper.json")
	at_least "the accuracy" "$accuracy" 0.99
	echo "test accuracy $accuracy after $(field seconds "$logs/dna-paper.json") s"
}

stage_delivered() {
	peer --family delivered --time 0.4 --limit 340 --modes bf16+compile+graph+tuned --out "$logs/delivered.json"
}
stage_steady() { peer --cases dna24,pbil --modes bf16+graph+tuned --out "$logs/steady.json"; }
stage_steady-all() { peer --modes bf16+compile+graph+tuned --out "$logs/steady-all.json"; }
stage_candidates() { peer --candidates 4 --modes bf16+graph --out "$logs/candidates.json" -- --images 10000; }

many_candidates() {
	peer --candidates 32 --cases "$1" --modes bf16+graph --processes 4,8,1 --out "$logs/candidates-$1.json"
}
stage_candidates-dna() { many_candidates dna; }
stage_candidates-pbil() { many_candidates pbil; }

stage_pann-speed() {
	./pann.test -test.run '^$' -test.bench 'MNIST|Agreement' -test.skip 'MNISTEpoch/cpu/spread' -test.benchtime 3x
}

# small becomes a search that takes a second or so, and whose model follows from the seed.
small() {
	exec ./nasgpu search dna --size 8 --max-macs 200k --candidates 8 --epochs 1 --images 1000 --final-epochs 6 \
		--seed "$seed" "$@"
}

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
