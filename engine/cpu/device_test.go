package cpu

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

const batch = 37

// A rig is a session of the baseline network with a batch of random images.
type rig struct {
	engine.Session
	plan   *plan.Plan
	data   engine.Data
	picks  []engine.Pick
	logits []float32
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newRig(t testing.TB, d *Device, side int, width float64) *rig {
	return rigOf(t, d, d, arch.Baseline(arch.Shape{H: side, W: side, C: 1}, 10, width))
}

func rigOf(t testing.TB, d *Device, target plan.Target, net *arch.Network) *rig {
	side := net.Input.H
	r := &rig{picks: make([]engine.Pick, batch), logits: make([]float32, 10*batch)}
	r.plan = must(plan.New(net, target, plan.Options{
		Batch: batch, PredictBatch: batch, Mean: []float32{128}, Std: []float32{70},
		Optimizer: plan.Optimizer{Rule: plan.Muon},
	}))
	images := engine.Images{Shape: net.Input, Pixels: make([]byte, batch*side*side), Labels: make([]int32, batch)}
	must(rand.NewChaCha8([32]byte{}).Read(images.Pixels))
	for i := range r.picks {
		r.picks[i].Index, images.Labels[i] = int32(i), int32(i%10)
		r.picks[i].DX = float32(i%4) / 2 // by whole pixels, and between them
	}
	r.Session, r.data = must(d.Open(t.Context(), r.plan)), must(d.Load(images))
	t.Cleanup(func() { must(0, r.Close()) })
	must(0, r.Init(1))
	return r
}

var oneStep = []engine.Step{{Rate: 0.01, Unbias1: 1, Unbias2: 1000}}

func (r *rig) train() { must(r.Train(context.Background(), r.data, r.picks, oneStep)) }

func (r *rig) predict() { must(0, r.Predict(context.Background(), r.data, r.picks, r.logits)) }

func TestThreadsDoNotChangeResults(t *testing.T) {
	var want []float32
	for _, threads := range []int{1, 2, 7, 64} {
		r := newRig(t, open(t, Options{Threads: threads}), 20, 0.25)
		r.train()
		r.train()
		r.predict()
		if want == nil {
			want = r.logits
		} else if !slices.Equal(r.logits, want) {
			t.Errorf("%d threads give other logits than one", threads)
		}
	}
}

// unfused plans for a device as if it could not fuse steps.
type unfused struct{ *Device }

func (u unfused) Layout() plan.Layout {
	layout := u.Device.Layout()
	layout.Fuses = false
	return layout
}

// swapWorkers exchanges the two workers of a program's relays, so that the first image is rarely in the first place.
func swapWorkers(program []phase) {
	for i, p := range program {
		if p.kind == relayKind {
			program[i].task = func(worker, image int) { p.task(1-worker, image) }
		}
	}
}

func TestFusingDoesNotChangeResults(t *testing.T) {
	input := arch.Shape{H: 20, W: 20, C: 1}
	for _, net := range []*arch.Network{arch.Baseline(input, 10, 0.25), arch.Residual(input, 10, 0.25)} {
		for _, tiles := range []tiling{{}, unfolding, {1, 1}, {2, 3}} {
			d := forced(open(t, Options{Threads: 2}), tiles)
			fused, plain := rigOf(t, d, d, net), rigOf(t, d, unfused{d}, net)
			swapWorkers(fused.Session.(*session).train)
			for _, r := range []*rig{fused, plain} {
				r.train()
				r.train()
				r.predict()
			}
			if !slices.Equal(fused.logits, plain.logits) {
				t.Errorf("%s, tiling %v: fusing changes the logits", net.Genome, tiles)
			}
			kinds := func(r *rig) map[string]bool {
				found := map[string]bool{}
				for _, p := range r.Session.(*session).predict {
					found[p.kind] = found[p.kind] || !p.prepares
				}
				return found
			}
			relays := tiles.down > 0 && net.Genome == arch.BaselineName
			if kinds(fused)["batch norm"] || !kinds(plain)["batch norm"] || kinds(fused)[relayKind] != relays {
				t.Errorf("%s, tiling %v: the fused phases are %v", net.Genome, tiles, kinds(fused))
			}
		}
	}
}

func TestPredictingInChunksChangesNoResult(t *testing.T) {
	net := arch.New("light", arch.Shape{H: 200, W: 200, C: 1}, 10)
	for _, l := range []arch.Layer{{Op: arch.Conv, Kernel: 1, Channels: 64}, {Op: arch.GlobalMax}, {Op: arch.Dense}} {
		net.Append(l)
	}
	d := open(t, Options{Threads: 2})
	r := rigOf(t, d, d, net)
	r.predict()
	s, chunked := r.Session.(*session), slices.Clone(r.logits)
	if s.chunk != 4 {
		t.Errorf("it takes %d large images at a time, want two for each thread", s.chunk)
	}
	s.chunk = batch
	r.predict()
	if !slices.Equal(r.logits, chunked) {
		t.Error("the whole batch gives other logits")
	}
}

func TestStepsDoNotAllocate(t *testing.T) {
	r := newRig(t, open(t, Options{Threads: 2}), 12, 0.25)
	if n := testing.AllocsPerRun(10, func() { r.train(); r.predict() }); n != 0 {
		t.Errorf("a step and a prediction allocate %v times", n)
	}
}

func TestThreadsFollowGOMAXPROCS(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for threads, slots := range map[int]int{1: 1, 15: 1, 64: 8} {
		runtime.GOMAXPROCS(threads)
		if d := open(t, Options{}); d.threads != threads || d.Info().Slots != slots {
			t.Errorf("GOMAXPROCS %d gives %d threads and %d slots, want %d slots", threads, d.threads, d.Info().Slots, slots)
		}
	}
}

func TestOpenWaitsForMemoryOrRefuses(t *testing.T) {
	d := open(t, Options{})
	r := newRig(t, d, 12, 0.25)
	need := r.Session.(*session).bytes()
	must(0, d.free.Acquire(t.Context(), d.memory-need-need/2)) // leaves too little for a second
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := d.Open(ctx, r.plan); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a second session did not wait: %v", err)
	}
	must(0, r.Close())
	for range 200 { // each needs all that the last gave back
		must(0, must(d.Open(t.Context(), r.plan)).Close())
	}
	d.memory = need - 1
	if _, err := d.Open(t.Context(), r.plan); !errors.Is(err, engine.ErrNoMemory) {
		t.Errorf("an oversized network gives %v", err)
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	second := func(_ any, err error) error { return err }
	for want, err := range map[string]error{
		"no instruction set": second(Open(Options{ISA: "sve"})),
		"use precision fp32": second(Open(Options{ISA: "go", Precision: engine.BF16})),
		"unknown precision":  second(Open(Options{Precision: "fp8"})),
		"-1 threads":         second(Open(Options{Threads: -1})),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestCostModel(t *testing.T) {
	for _, c := range []struct {
		side, in, kernel, stride int
		fourier, tiled           bool
	}{
		{32, 128, 7, 1, true, false},
		{16, 128, 3, 1, true, false},
		{224, 32, 3, 1, true, true},
		{2, 128, 3, 1, false, false},
		{32, 128, 1, 1, false, false},
		{32, 128, 7, 2, false, false},
		{32, 4, 7, 1, false, false},
	} {
		x := plan.View{N: 128, H: c.side, W: c.side, C: c.in}
		y := plan.View{N: 128, H: c.side / c.stride, W: c.side / c.stride, C: 128}
		window := arch.Window{KH: c.kernel, KW: c.kernel, Stride: c.stride, Top: c.kernel / 2, Left: c.kernel / 2}
		got := cheapest(simd.Kernels{ISA: simd.AVX512, BF16: true}, &plan.Conv{Window: window, X: x, Y: y, Training: true})
		if got.down > 0 != c.fourier || got.down > 1 != c.tiled {
			t.Errorf("%+v: chose %+v", c, got)
		}
	}
}

func TestTeamRunsEachTaskOnce(t *testing.T) {
	team, rng := newTeam(5), rand.New(rand.NewPCG(1, 2))
	defer team.close()
	var busy [5]atomic.Bool
	for range 3000 {
		runs := make([]int, rng.IntN(40))
		team.run(1+rng.IntN(5), len(runs), func(worker, i int) {
			if busy[worker].Swap(true) {
				t.Errorf("worker %d has two tasks at once", worker)
			}
			runs[i]++
			busy[worker].Store(false)
		})
		if slices.ContainsFunc(runs, func(n int) bool { return n != 1 }) {
			t.Fatalf("tasks ran %v times", runs)
		}
	}
}

func BenchmarkBaseline(b *testing.B) {
	r := newRig(b, open(b, Options{}), 28, 1)
	for name, step := range map[string]func(){"train": r.train, "predict": r.predict} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				step()
			}
			b.ReportMetric(float64(b.N*batch)/b.Elapsed().Seconds(), "images/s")
		})
	}
}
