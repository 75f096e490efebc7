package train

import (
	"math"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/plan"
)

// A Course is all that the default recipe depends on. Training alone and the searches both get their recipes from it.
type Course struct {
	Input    arch.Shape
	Examples int     // that are trained on
	Epochs   float64 // expected
	Invariance
	Wide bool // as engine.Info says of the device
}

// UsualCourse returns a course of sensible length on a set's training split.
func UsualCourse(set *data.Set, v Invariance) Course {
	examples := set.Train.Len()
	epochs := UsualEpochs(examples, set.Shape.C)
	return Course{Input: set.Shape, Examples: examples, Epochs: float64(epochs), Invariance: v}
}

// UsualEpochs returns a sensible length for a training on so many images.
func UsualEpochs(examples, channels int) int {
	epochs := 6 * math.Pow(55_000/float64(max(examples, 1)), 1.0/3) // smaller sets take more, but less time
	if channels > 1 {
		epochs *= 2 // photos take longer to learn than digits and scans
	}
	return int(max(math.Round(epochs), 1))
}

var muon = plan.Optimizer{Rule: plan.Muon, Momentum: 0.85}

func muonRate(batch int) float64 { return 0.1 * math.Cbrt(float64(batch)/256) }

// The longer a run, the more a network learns its images by heart. From so many epochs, each of these pays.
const distortEpochs, cutoutEpochs = 8, 12

// distortion is the largest stretch and shear.
const distortion = 0.15

// Recipe returns the recipe for the course.
func (c Course) Recipe() Recipe {
	r := Recipe{
		Optimizer: muon, Schedule: Linear, Epochs: int(min(max(math.Round(c.Epochs), 1), MaxEpochs)), Smoothing: 0.2,
		Batch: c.batch(), Flip: c.Flip, Turns: c.Turns, Reflect: true,
	}
	r.Rate = muonRate(r.Batch)
	side := float64(min(c.Input.H, c.Input.W))
	shift := side / 16
	if c.Epochs >= cutoutEpochs {
		shift, r.Cutout = side/10, int(side/4)
	}
	if c.Shift {
		r.Crop = min(int(math.Round(shift)), MaxCrop)
	}
	if c.Epochs >= distortEpochs && c.distorts() {
		r.Distort = distortion
	}
	return r
}

// batch returns the largest power of two that leaves the run, and each epoch, enough steps.
// Larger batches spread the cost of the optimiser, and a wide device needs them to be busy.
func (c Course) batch() int {
	examples := float64(c.Examples)
	batch, most := 32, min(0.7*math.Sqrt(c.Epochs*examples), examples/32, 512)
	if c.Examples < 512 {
		batch = 16
	}
	if c.Wide {
		most = min(4*most, examples/16)
	}
	for float64(2*batch) <= most {
		batch *= 2
	}
	return batch
}

// WithBatch returns r with another batch size. Muon's rate follows it.
func (r Recipe) WithBatch(batch int) Recipe {
	if r.Optimizer.Rule == plan.Muon {
		r.Rate *= muonRate(batch) / muonRate(r.Batch)
	}
	r.Batch = batch
	return r
}
