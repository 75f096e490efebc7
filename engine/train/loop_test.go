package train_test

import (
	"context"
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nasgpu/nasgpu/engine/train"
)

// The tests of timing run on synctest's clock, which the machine's speed does not affect.

func TestFastDevicesGetFewLongCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, dev := halves(t, 2000), &recorder{stepTime: time.Millisecond}
		for range 2 {
			must(t, start(t, dev, d, job(d, recipe(1, 2)), nil).Train(t.Context(), train.Control{}))
		}
		if dev.calls > 20 || dev.loads != 1 || dev.reads != 0 {
			t.Errorf("two runs of 1000 steps took %d calls, %d loads and %d reads", dev.calls, dev.loads, dev.reads)
		}
	})
}

func TestDeadlineShortensTheSchedule(t *testing.T) {
	for _, stepTime := range []time.Duration{time.Millisecond, 70 * time.Millisecond, time.Second} {
		synctest.Test(t, func(t *testing.T) {
			d, dev, began := halves(t, 1000), &recorder{stepTime: stepTime}, time.Now()
			j := job(d, recipe(1000, 10))
			j.Val = nil
			run := start(t, dev, d, j, nil)
			must(t, run.Train(t.Context(), train.Control{Deadline: began.Add(20 * time.Second)}))
			if took := time.Since(began); took < 19*time.Second || took > 20*time.Second || !run.Done() {
				t.Errorf("steps of %v took %v of 20s", stepTime, took)
			}
			var peak float32
			for _, s := range dev.steps {
				peak = max(peak, s.Rate)
			}
			if last := dev.steps[len(dev.steps)-1].Rate; peak < 0.018 || last > 0.001 {
				t.Errorf("steps of %v: the rate rose to %g and ended at %g", stepTime, peak, last)
			}
		})
	}
}

func TestDeadlineInThePastStillGivesAScoredEpoch(t *testing.T) {
	d, dev := halves(t, 100), &recorder{}
	run := start(t, dev, d, job(d, recipe(9, 10)), nil)
	must(t, run.Train(t.Context(), train.Control{Deadline: time.Now().Add(-time.Hour)}))
	if !run.Done() || len(dev.steps) > 2 || len(run.Curve()) != 1 || run.Curve()[0].ValAccuracy != 1 {
		t.Errorf("%d steps gave %+v", len(dev.steps), run.Curve())
	}
}

func TestCancellingIsPrompt(t *testing.T) {
	for stepTime, want := range map[time.Duration]error{time.Millisecond: nil,
		3 * time.Second: nil, time.Minute: train.ErrTorn} {
		synctest.Test(t, func(t *testing.T) {
			d, began := halves(t, 100), time.Now()
			run := start(t, &recorder{stepTime: stepTime}, d, job(d, recipe(10000, 2)), nil)
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			defer cancel()
			if err := run.Train(ctx, train.Control{}); !errors.Is(err, ctx.Err()) || time.Since(began) > 15*time.Second {
				t.Errorf("steps of %v: %v after %v", stepTime, err, time.Since(began))
			}
			if _, err := run.Checkpoint(); !errors.Is(err, want) {
				t.Errorf("steps of %v: saving gave %v, want %v", stepTime, err, want)
			}
		})
	}
}

func TestPausesChangeNothing(t *testing.T) {
	d, dev := halves(t, 30), &recorder{}
	j := job(d, recipe(4, 8))
	run := start(t, dev, d, j, nil)
	must(t, run.Train(t.Context(), train.Control{Epoch: func(train.Epoch) error { return train.Stop }}))
	if len(run.Curve()) != 1 || run.Done() {
		t.Fatalf("the pause came after %d epochs", len(run.Curve()))
	}
	for !run.Done() {
		must(t, run.Train(t.Context(), train.Control{Progress: func(train.Progress) error { return train.Stop }}))
	}
	if whole := record(t, d, j); !slices.Equal(dev.picks, whole.picks) ||
		!slices.Equal(dev.steps, whole.steps) || len(run.Curve()) != 4 {
		t.Error("a paused run differs from an unbroken one")
	}
}

func TestStepsSetTheLength(t *testing.T) {
	d, dev, r := halves(t, 40), &recorder{loss: 0.5}, recipe(1, 10)
	r.Steps = 6
	run := start(t, dev, d, job(d, r), nil)
	must(t, run.Train(t.Context(), train.Control{}))
	if c := run.Curve(); len(dev.steps) != 6 || len(c) != 2 || c[1].Images != 60 || c[1].Loss != 0.5 {
		t.Errorf("%d steps gave %+v", len(dev.steps), c)
	}
}

func TestDivergence(t *testing.T) {
	for _, loss := range []float64{math.NaN(), math.Inf(1)} {
		d, dev := halves(t, 40), &recorder{loss: loss}
		if err := start(t, dev, d, job(d, recipe(5, 4)), nil).Train(t.Context(),
			train.Control{}); !errors.Is(err, train.ErrDiverged) || dev.calls != 1 {
			t.Errorf("a loss of %g gave %v after %d calls", loss, err, dev.calls)
		}
	}
}

func TestEvaluationCountsEveryImageOnce(t *testing.T) {
	examples := []int32{4, 3, 2, 1, 0}
	e, err := train.Scorer{Session: &recorder{}, Classes: 2}.Evaluate(t.Context(), examples, []int32{0, 1, 1, 1, 1})
	must(t, err)
	if want := math.Log(1+math.E) - 0.6; e.Accuracy != 0.6 || !near(e.Loss, want) {
		t.Errorf("accuracy %g and loss %g, want 0.6 and %g", e.Accuracy, e.Loss, want)
	}
	if want := [][]int{{1, 0}, {2, 2}}; !reflect.DeepEqual(e.Confusion().Matrix(), want) {
		t.Errorf("confusion %v, want %v", e.Confusion(), want)
	}
	if a := e.Answers[0]; a.Example != 4 || a.Label != 1 || a.Predicted != 0 ||
		!near(float64(a.Probability), math.E/(1+math.E)) {
		t.Errorf("first answer %+v", a)
	}
}
