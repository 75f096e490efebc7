// Package train trains and scores one network on one device.
//
// A Recipe says how, Data holds the images for any number of runs and devices, and a Run
// advances epoch by epoch. Everything random is drawn from the seed and the epoch or step,
// so a run that goes on from a checkpoint ends exactly like an unbroken one.
package train

import (
	"fmt"
	"math"
	"slices"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/metrics"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/ints"
)

// A Schedule is the course of the learning rate over a run.
type Schedule string

// The schedules.
const (
	Constant Schedule = "constant"
	Step     Schedule = "step"      // a tenth from epoch ceil(E/6) of E, a hundredth from ceil(E/2); never in epoch 1
	Linear   Schedule = "linear"    // falls in a line to zero
	OneCycle Schedule = "one-cycle" // rises in a line for a fifth of the run, then falls in a line to zero
)

const warmUp = 0.2

// Limits on a recipe, far above real use.
const (
	MaxEpochs        = 100_000
	MaxBatch         = plan.MaxBatch
	MaxCrop          = 127
	MinRate, MaxRate = 1e-12, 1e12
	MaxSmoothing     = 0.9
	MaxDistort       = 0.5
	MaxJitter        = 1
)

// A Recipe says how to train.
type Recipe struct {
	Optimizer plan.Optimizer `json:"optimizer"`
	Rate      float64        `json:"rate"` // the highest learning rate
	Schedule  Schedule       `json:"schedule"`
	Epochs    int            `json:"epochs"`
	Batch     int            `json:"batch"` // fewer if there are fewer examples
	Smoothing float64        `json:"smoothing,omitempty"`
	Crop      int            `json:"crop,omitempty"` // the largest random shift, in pixels
	Flip      bool           `json:"flip,omitempty"` // mirror left and right
	// Steps, if not 0, is the length of the run in place of Epochs. Its last epoch may be a short one.
	Steps int `json:"steps,omitempty"`

	Turns   int     `json:"turns,omitempty"`   // 2 for half turns, 4 for quarter turns; those need a square input
	Reflect bool    `json:"reflect,omitempty"` // fill what a shift uncovers with the image's reflection, not its mean
	Distort float64 `json:"distort,omitempty"` // the largest random stretch and shear of every second image, as a share
	Jitter  float64 `json:"jitter,omitempty"`  // the largest change of contrast, and of brightness in deviations
	Cutout  int     `json:"cutout,omitempty"`  // the side of a square that is blanked at random, in pixels

	Metric metrics.Metric `json:"metric,omitempty"` // to aim for
}

// Adam returns a conventional recipe, with Adam for every tensor.
// It is the recipe that version 1 checkpoints were trained by, unless flags chose another.
func Adam(set *data.Set) Recipe {
	examples := set.Train.Len()
	r := Recipe{
		Optimizer: plan.Optimizer{Rule: plan.Adam, Momentum: 0.75, Decay: 2e-5},
		Rate:      0.01, Schedule: OneCycle, Epochs: UsualEpochs(examples, set.Shape.C), Batch: 64, Smoothing: 0.1,
		Crop: min((min(set.Shape.H, set.Shape.W)+8)/16, MaxCrop),
	}
	if examples < 512 {
		r.Batch, r.Rate = 16, 0.005
	} else if examples < 16384 {
		r.Batch = 32
	}
	return r
}

// PaperDNA returns the recipe of the DNA paper, which trains for 10 epochs on MNIST,
// and for 60 with augmentation on CIFAR-10.
func PaperDNA(epochs int, augment bool) Recipe {
	r := Recipe{
		Optimizer: plan.Optimizer{Rule: plan.SGD, Momentum: 0.9, Decay: 1e-4},
		Rate:      0.1, Schedule: Step, Epochs: epochs, Batch: 128,
	}
	if augment {
		r.Crop, r.Flip = 4, true
	}
	return r
}

// PaperPBIL returns the recipe for the PBIL paper: 1 epoch for a candidate, 10 for the winner.
func PaperPBIL(epochs int) Recipe {
	adam := plan.Optimizer{Rule: plan.Adam, Momentum: 0.9}
	return Recipe{Optimizer: adam, Rate: 1e-3, Schedule: Constant, Epochs: epochs, Batch: 64}
}

// Check returns an error that names the first setting out of range.
func (r Recipe) Check() error {
	if r.Schedule != Constant && r.Schedule != Step && r.Schedule != OneCycle && r.Schedule != Linear {
		return fmt.Errorf("unknown schedule %q; use %s, %s, %s or %s", r.Schedule, Linear, OneCycle, Step, Constant)
	}
	if !slices.Contains([]int{0, 1, 2, 4}, r.Turns) {
		return fmt.Errorf("turns must be 1, 2 or 4, not %d", r.Turns)
	}
	for _, s := range []struct {
		name             string
		value, low, high float64
	}{
		{"epochs", float64(r.Epochs), 1, MaxEpochs},
		{"steps", float64(r.Steps), 0, math.MaxInt32},
		{"batch", float64(r.Batch), 2, MaxBatch},
		{"rate", r.Rate, MinRate, MaxRate},
		{"momentum", float64(r.Optimizer.Momentum), 0, 0.9999},
		{"weight decay", float64(r.Optimizer.Decay), 0, 1},
		{"smoothing", r.Smoothing, 0, MaxSmoothing},
		{"crop", float64(r.Crop), 0, MaxCrop},
		{"distort", r.Distort, 0, MaxDistort},
		{"jitter", r.Jitter, 0, MaxJitter},
		{"cutout", float64(r.Cutout), 0, arch.MaxSide},
	} {
		if within := s.value >= s.low && s.value <= s.high; !within {
			return fmt.Errorf("%s must be %g to %g, not %g", s.name, s.low, s.high, s.value)
		}
	}
	return r.Metric.Check()
}

// rate returns the learning rate at a position in the run, from 0 to 1.
func (r Recipe) rate(position float64) float64 {
	switch r.Schedule {
	case Linear:
		return r.Rate * (1 - position)
	case OneCycle:
		return r.Rate * min(position/warmUp, (1-position)/(1-warmUp))
	case Step:
		rate, epoch := r.Rate, int(position*float64(r.Epochs))+1
		for _, part := range []int{6, 2} {
			if epoch >= max(2, ints.CeilDiv(r.Epochs, part)) {
				rate /= 10
			}
		}
		return rate
	default:
		return r.Rate
	}
}
