package train_test

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/train"
)

func near(got, want float64) bool { return math.Abs(got-want) <= 1e-6*math.Abs(want) }

func TestEveryEpochShowsEveryExampleInFullBatches(t *testing.T) {
	for _, c := range []struct{ examples, batch, steps int }{{1, 2, 1}, {3, 3, 1}, {8, 8, 1}, {9, 8, 2}, {50, 8, 7}} {
		d := halves(t, 60)
		j := job(d, recipe(3, 8))
		j.Examples = d.Train[10:][:c.examples]
		dev := record(t, d, j)
		if dev.plan.Batch != c.batch || len(dev.steps) != 3*c.steps || len(dev.picks) != 3*c.steps*c.batch {
			t.Fatalf("%+v: %d picks in %d steps of %d", c, len(dev.picks), len(dev.steps), dev.plan.Batch)
		}
		for epoch := range slices.Chunk(dev.picks, c.steps*c.batch) {
			var seen []int32
			for _, p := range epoch {
				seen = append(seen, p.Index)
			}
			if slices.Sort(seen); !slices.Equal(slices.Compact(seen), j.Examples) {
				t.Errorf("%+v: an epoch showed %v", c, seen)
			}
		}
	}
}

func TestAugmentation(t *testing.T) {
	d, r := halves(t, 200), recipe(2, 10)
	for _, p := range record(t, d, job(d, r)).picks {
		if p != (engine.Pick{Index: p.Index}) {
			t.Fatalf("augmented unasked: %+v", p)
		}
	}
	r.Crop, r.Flip = 1, true
	shifts, flips := map[[2]float32]bool{}, map[int32]int{}
	for _, p := range record(t, d, job(d, r)).picks {
		if shifts[[2]float32{p.DY, p.DX}] = true; p.XX == -2 {
			flips[p.Index]++
		}
	}
	if len(shifts) != 9 || !shifts[[2]float32{-1, 1}] {
		t.Errorf("shifts by up to one pixel: %v", shifts)
	}
	for _, example := range d.Train {
		if flips[example] != 1 {
			t.Fatalf("image %d was mirrored %d times in two epochs", example, flips[example])
		}
	}
}

func TestOrderFollowsSeedAndEpoch(t *testing.T) {
	d := halves(t, 40)
	j := job(d, recipe(2, 8))
	first, again := record(t, d, j), record(t, d, j)
	j.Seed += 1 << 32
	other := record(t, d, j)
	if !slices.Equal(first.picks, again.picks) || !slices.Equal(first.steps, again.steps) {
		t.Error("one seed gave two runs")
	}
	if slices.Equal(first.picks, other.picks) || slices.Equal(first.picks[:40], first.picks[40:]) {
		t.Error("another seed or epoch gave the same order")
	}
	if first.steps[0].Seed == other.steps[0].Seed || first.steps[0].Seed == first.steps[1].Seed {
		t.Error("another seed or step gave the same dropout")
	}
}

func TestSchedules(t *testing.T) {
	d := halves(t, 256) // two steps of the DNA paper's batch
	for _, c := range []struct {
		recipe train.Recipe
		rates  map[int]float64 // by step
	}{
		{train.PaperDNA(60, true), map[int]float64{0: 0.1, 17: 0.1, 18: 0.01, 57: 0.01, 58: 0.001, 119: 0.001}},
		{train.PaperDNA(10, false), map[int]float64{1: 0.1, 2: 0.01, 7: 0.01, 8: 0.001}},
		{train.PaperDNA(2, false), map[int]float64{1: 0.1, 2: 0.001}},
		{train.PaperPBIL(2), map[int]float64{0: 1e-3, 7: 1e-3}},
		{recipe(5, 128), map[int]float64{0: 0.005, 1: 0.015, 2: 0.01875, 9: 0.00125}},
	} {
		steps := record(t, d, job(d, c.recipe)).steps
		for step, want := range c.rates {
			if got := float64(steps[step].Rate); !near(got, want) {
				t.Errorf("%+v: step %d has rate %g, want %g", c.recipe, step, got, want)
			}
		}
		if s := steps[1]; !near(float64(s.Unbias1), 1/0.19) || !near(float64(s.Unbias2), 1/0.001999) {
			t.Errorf("Adam's corrections at the second step: %+v", s)
		}
	}
}

func TestNormalisationSeesOnlyTrainingImages(t *testing.T) {
	held := data.Examples{Pixels: []byte{255, 255, 255}, Labels: []int32{0}}
	d := train.NewData(&data.Set{
		Shape: data.Shape{H: 1, W: 1, C: 3}, Val: held, Test: held,
		Train: data.Examples{Pixels: []byte{0, 7, 100, 10, 7, 200}, Labels: []int32{0, 1}},
	})
	if got, want := [][]float32{d.Mean, d.Std}, [][]float32{{5, 7, 150}, {5, 1, 50}}; !reflect.DeepEqual(got, want) {
		t.Errorf("mean and deviation %v, want %v", got, want)
	}
	if !slices.Equal(d.TrainVal(), []int32{0, 1, 2}) || !slices.Equal(d.Test, []int32{3}) {
		t.Errorf("splits %v %v %v", d.Train, d.Val, d.Test)
	}
}

func TestBadJobsAreRefused(t *testing.T) {
	d := halves(t, 8)
	for want, spoil := range map[string]func(*train.Job){
		"epochs must":       func(j *train.Job) { j.Recipe.Epochs = 0 },
		"batch must":        func(j *train.Job) { j.Recipe.Batch = 1 },
		"rate must":         func(j *train.Job) { j.Recipe.Rate = math.NaN() },
		"crop must":         func(j *train.Job) { j.Recipe.Crop = 128 },
		"unknown schedule":  func(j *train.Job) { j.Recipe.Schedule = "" },
		"turns must":        func(j *train.Job) { j.Recipe.Turns = 3 },
		"unknown optimiser": func(j *train.Job) { j.Recipe.Optimizer.Rule = "lion" },
		"1 class weights":   func(j *train.Job) { j.ClassWeights = []float32{1} },
		"no images":         func(j *train.Job) { j.Examples = []int32{} },
		"the data has":      func(j *train.Job) { j.Network.Classes = 3 },
	} {
		j := job(d, recipe(1, 4))
		spoil(&j)
		if _, err := train.Start(t.Context(), &recorder{}, d, j, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
