package search

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/nasgpu/nasgpu/search/study"
)

// An advantage is by how much one trial's calibrated loss is under another's, as a share of their mean.
type advantage struct{ gain, stdErr float64 }

// seedStdErr is about how far two trainings of one candidate differ, which the validation images alone do not show.
const seedStdErr = 0.015

// advantageOf compares two outcomes that were scored on the same images.
func advantageOf(challenger, incumbent study.Outcome) advantage {
	a, b := challenger.Blocks, incumbent.Blocks
	if len(a) != len(b) || len(a) < 2 {
		return advantage{stdErr: math.Inf(1)}
	}
	// Where both are nearly perfect, neither is worth preferring.
	const negligible = 0.01
	mean := (challenger.CalibratedLoss()+incumbent.CalibratedLoss())/2 + negligible
	gains := make([]float64, len(a))
	for i := range gains {
		gains[i] = float64(b[i]-a[i]) / mean
	}
	gain, deviation := stat.MeanStdDev(gains, nil)
	return advantage{gain, math.Hypot(deviation/math.Sqrt(float64(len(gains))), seedStdErr)}
}

// exceeds reports whether the gain exceeds so many standard errors.
func (a advantage) exceeds(errors float64) bool { return a.gain > errors*a.stdErr }

// significant is the number of standard errors from which a difference is reported as one.
const significant = 2

// A finding is what a change did, against the trial that it was made to.
type finding struct {
	change string
	advantage
	evidence string
}

func newFinding(change string, id, parent int, own, other study.Outcome) finding {
	return finding{
		change,
		advantageOf(own, other),
		fmt.Sprintf("trial %d against %d: accuracy %.1f%% against %.1f%%, loss %.3f against %.3f",
			id, parent, 100*own.Val.Accuracy, 100*other.Val.Accuracy, own.CalibratedLoss(), other.CalibratedLoss()),
	}
}
