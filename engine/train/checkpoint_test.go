package train_test

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/cpu"
	"github.com/nasgpu/nasgpu/engine/train"
)

func openCPU(t *testing.T) engine.Device {
	dev, err := cpu.Open(cpu.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, dev.Close()) })
	return dev
}

// outcome returns all of a finished run that timing does not affect.
func outcome(t *testing.T, run *train.Run) []any {
	weights, err := run.Weights()
	must(t, err)
	all := []any{weights}
	for _, e := range run.Curve() {
		e.Seconds = 0
		all = append(all, e)
	}
	return all
}

func TestCheckpointsGiveTheUnbrokenRun(t *testing.T) {
	dev := openCPU(t)
	d := halves(t, 33)
	sgd, adam := recipe(3, 8), train.PaperPBIL(3)
	sgd.Crop, sgd.Flip, sgd.Smoothing, adam.Batch = 1, true, 0.1, 8
	muon := train.UsualCourse(d.Set, train.Invariance{Shift: true}).Recipe().WithBatch(8)
	muon.Epochs, muon.Turns, muon.Distort, muon.Jitter, muon.Cutout = 3, 2, 0.1, 0.1, 2
	strong := train.Job{Network: arch.Baseline(d.Images.Shape, 2, 0.1), Recipe: muon}
	for _, j := range []train.Job{job(d, sgd), job(d, adam), strong} {
		whole := start(t, dev, d, j, nil)
		must(t, whole.Train(t.Context(), train.Control{}))
		run := start(t, dev, d, j, nil)
		for !run.Done() { // A new run's first call is one step, so this breaks after every step.
			must(t, run.Train(t.Context(), train.Control{Progress: func(train.Progress) error { return train.Stop }}))
			checkpoint, err := run.Checkpoint()
			must(t, err)
			run = start(t, dev, d, j, checkpoint)
		}
		if !reflect.DeepEqual(outcome(t, run), outcome(t, whole)) {
			t.Errorf("%+v: resumed %+v, unbroken %+v", j.Recipe, run.Curve(), whole.Curve())
		}
	}
}

func TestTinySetsAreLearned(t *testing.T) {
	dev := openCPU(t)
	for _, n := range []int{4, 17, 65} {
		d := halves(t, n)
		r := train.UsualCourse(d.Set, train.Invariance{Shift: true}).Recipe()
		r.Crop = 0
		run := start(t, dev, d, job(d, r), nil)
		must(t, run.Train(t.Context(), train.Control{}))
		if e, err := run.Evaluate(t.Context(), d.Test); err != nil || e.Accuracy < 0.9 || len(e.Answers) != 20 {
			t.Errorf("%d images: accuracy %g, %v", n, e.Accuracy, err)
		}
	}
}

func TestWeightsCarryOverToANewJob(t *testing.T) {
	dev := openCPU(t)
	d := halves(t, 32)
	first := start(t, dev, d, job(d, recipe(2, 8)), nil)
	must(t, first.Train(t.Context(), train.Control{}))
	next := job(d, train.PaperPBIL(1))
	var err error
	next.Weights, err = first.Weights()
	must(t, err)
	e, err := start(t, dev, d, next, nil).Evaluate(t.Context(), d.Val)
	if want := first.Curve()[1].ValLoss; err != nil || !near(e.Loss, want) {
		t.Errorf("loss %g, want %g; %v", e.Loss, want, err)
	}
}

func TestUnusableCheckpoints(t *testing.T) {
	d := halves(t, 16)
	good, err := start(t, &recorder{}, d, job(d, recipe(2, 8)), nil).Checkpoint()
	must(t, err)
	for name, change := range map[string]func(*train.Job){
		"seed":     func(j *train.Job) { j.Seed++ },
		"rate":     func(j *train.Job) { j.Recipe.Rate *= 2 },
		"examples": func(j *train.Job) { j.Examples = d.Train[1:] },
		"network":  func(j *train.Job) { j.Network.Layers[0].Channels++ },
	} {
		j := job(d, recipe(2, 8))
		change(&j)
		if _, err := train.Start(t.Context(), &recorder{}, d, j, good); !errors.Is(err, train.ErrOtherJob) {
			t.Errorf("other %s: %v", name, err)
		}
	}
	newer := bytes.Replace(good, []byte(`"version":"3"`), []byte(`"version":"4"`), 1)
	for _, bad := range [][]byte{good[:5], good[:100], good[:len(good)-1], newer} {
		_, err := train.Start(t.Context(), &recorder{}, d, job(d, recipe(2, 8)), bad)
		if !errors.Is(err, train.ErrCheckpoint) {
			t.Errorf("%d of %d bytes: %v", len(bad), len(good), err)
		}
	}
}

func TestVeryShortRunsKeepNoInitialStatistics(t *testing.T) {
	dev := openCPU(t)
	d := halves(t, 64)
	statistics := func(steps int) []float32 {
		j := job(d, recipe(steps, 64)) // Every batch is the whole set, and the weights stand still.
		j.Recipe.Rate = train.MinRate
		run := start(t, dev, d, j, nil)
		must(t, run.Train(t.Context(), train.Control{}))
		weights, err := run.Weights()
		must(t, err)
		return append(weights["batchnorm1.mean"], weights["batchnorm1.variance"]...)
	}
	got, want := statistics(2), statistics(150)
	if len(want) != 10 || !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-3 }) {
		t.Errorf("after 2 steps %v, after 150 %v", got, want)
	}
}
