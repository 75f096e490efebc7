package bench

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/devices"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/engine/train"
)

func openCPU(t testing.TB, o devices.Options) engine.Device {
	t.Helper()
	devs, _, err := devices.Open("cpu", o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { devs[0].Close() })
	return devs[0]
}

func tinyCase() Case {
	recipe := train.PaperDNA(1, false)
	recipe.Batch = 16
	return Case{Recipe: recipe, Network: tiny(arch.New("", arch.Shape{H: 6, W: 5, C: 3}, 2))}
}

func TestClockLeavesOutShortSamplesAndOutliers(t *testing.T) {
	calls := 0
	rate, err := Clock{time.Second, 3}.measure(32, func(n int) (time.Duration, error) {
		took := time.Duration(n)*time.Millisecond + time.Millisecond // each sample has a fixed cost too
		if calls++; calls == 5 {
			took *= 2
		}
		return took, nil
	})
	if near := math.Abs(rate.Median/32_000-1) < 0.01; err != nil || !near {
		t.Errorf("got %+v, %v; want 32,000 a second", rate, err)
	}
}

func TestClockTakesJustTheLeastSamplesOfSlowWork(t *testing.T) {
	seconds := []int{10, 40, 20}
	rate, err := Clock{time.Second, 3}.measure(40, func(n int) (time.Duration, error) {
		took := time.Duration(n*seconds[0]) * time.Second
		seconds = seconds[1:]
		return took, nil
	})
	if want := (Rate{Median: 2, Spread: 0.375}); err != nil || rate != want {
		t.Errorf("got %+v, %v; want %+v", rate, err, want)
	}
}

// A steadyDevice has sessions that take a known time for each image, and count those in open.
type steadyDevice struct {
	engine.Device
	open *int
}

type steadySession struct {
	engine.Session
	open *int
}

func (d steadyDevice) Open(context.Context, *plan.Plan) (engine.Session, error) {
	*d.open++
	return steadySession{open: d.open}, nil
}

func (steadySession) Init(uint32) error { return nil }

func (s steadySession) Train(_ context.Context, _ engine.Data, picks []engine.Pick,
	_ []engine.Step) (engine.Score, error) {
	time.Sleep(time.Duration(len(picks)) * time.Millisecond)
	return engine.Score{}, nil
}

func (s steadySession) Predict(_ context.Context, _ engine.Data, picks []engine.Pick, _ []float32) error {
	time.Sleep(time.Duration(len(picks)) * time.Millisecond / 4)
	return nil
}

func (s steadySession) Close() error {
	*s.open--
	return nil
}

func TestRatesCountImages(t *testing.T) {
	dev, clock := steadyDevice{openCPU(t, devices.Options{}), new(int)}, Clock{time.Second, 3}
	synctest.Test(t, func(t *testing.T) {
		got, err := TimeTraining(t.Context(), dev, tinyCase(), clock, false)
		if near := math.Abs(got.Median-1000) < 1e-6; err != nil || !near || got.WarmUp != 16*time.Millisecond {
			t.Errorf("training: %+v, %v; want 1000 images a second", got, err)
		}
		for _, batch := range []int{1, 7} {
			got, err := TimePrediction(t.Context(), dev, tinyCase(), clock, batch)
			if near := math.Abs(got.Median-4000) < 1e-6; err != nil || !near {
				t.Errorf("batch %d: %+v, %v; want 4000 images a second", batch, got, err)
			}
		}
	})
	if *dev.open != 0 {
		t.Errorf("%d sessions are left open", *dev.open)
	}
}

func TestDivergedTrainingIsNotTimed(t *testing.T) {
	c := tinyCase()
	c.Recipe.Rate = 1e12
	if _, err := TimeTraining(t.Context(), openCPU(t, devices.Options{}), c,
		Clock{time.Millisecond, 50}, false); !errors.Is(err, train.ErrDiverged) {
		t.Errorf("got %v", err)
	}
}

func TestSearchTrainsEachCandidateAndCountsOnlyThoseThatFinish(t *testing.T) {
	c := tinyCase()
	huge := arch.New("", c.Network.Input, 2)
	for range 200 { // 2 TB with its gradients
		huge.Append(arch.Layer{Op: arch.Dense, Channels: arch.MaxChannels / 2})
	}
	huge.Append(arch.Layer{Op: arch.Dense})
	s := Search{Recipe: c.Recipe, Train: 800, Val: 50, Networks: []*arch.Network{c.Network, huge, c.Network}}
	ended := 0
	got, err := TimeSearch(t.Context(), openCPU(t, devices.Options{Slots: 2}), s, func(n int) { ended = n })
	if err != nil {
		t.Fatal(err)
	}
	if ended != 3 || got.Slots != 2 || got.PerHour != 2*3600/got.Seconds ||
		!strings.Contains(got.Candidates[1].Error, "memory") {
		t.Errorf("%d ended with %+v", ended, got)
	}
	if min(got.Candidates[0].ValAccuracy, got.Candidates[2].ValAccuracy) < 0.9 {
		t.Errorf("the candidates did not learn: %+v", got.Candidates)
	}
}
