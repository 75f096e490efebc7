package pretrained

import (
	"math"
	"slices"

	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/engine/train"
)

// Backbones on the hub, under the Apache 2.0 licence. Recipe was chosen on the ResNets.
const (
	ResNet18    = "timm/resnet18.a1_in1k"
	ResNet50    = "timm/resnet50.a1_in1k"
	MobileNetV2 = "timm/mobilenetv2_100.ra_in1k"
)

// MostEpochs is the longest course of fine-tuning that Recipe plans.
const MostEpochs = 60

// Recipe returns the recipe that fine-tunes a backbone over a course.
func Recipe(c train.Course) train.Recipe {
	const (
		fewExamples  = 512
		strongEpochs = 8 // from which a network would learn its images by heart without stronger augmentation
	)
	r := train.Recipe{
		Optimizer: plan.Optimizer{Rule: plan.Adam, Momentum: 0.9}, Rate: 0.003, Schedule: train.OneCycle,
		Epochs: int(min(max(math.Round(c.Epochs), 1), MostEpochs)), Batch: 32, Smoothing: 0.1,
		Flip: c.Flip, Turns: c.Turns, Reflect: true,
	}
	if c.Examples < fewExamples {
		r.Rate, r.Batch = 0.002, 20
	} else if c.Wide {
		r.Batch = 64
	}
	if c.Shift {
		r.Crop = min(min(c.Input.H, c.Input.W)/10, train.MaxCrop)
	}
	if c.Shift && c.Epochs >= strongEpochs {
		r.Distort, r.Jitter = 0.2, 0.2
	}
	return r
}

// Softened returns the head to start fine-tuning from: h with a quarter of its logits.
// From a probe's head at its full scale, fine-tuning ends worse than from a new head.
func (h *Head) Softened() *Head {
	soft := &Head{Weight: slices.Clone(h.Weight), Bias: slices.Clone(h.Bias)}
	scale(soft.Weight, 0.25)
	scale(soft.Bias, 0.25)
	return soft
}
