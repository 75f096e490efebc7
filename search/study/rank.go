package study

import (
	"cmp"
	"math"
	"slices"
)

// Last returns the outcome of a trial's last finished run, and how many runs have finished.
func (t Trial) Last() (Outcome, int) {
	for i, r := range slices.Backward(t.Runs) {
		if r.Outcome != nil {
			return *r.Outcome, i + 1
		}
	}
	return Outcome{}, 0
}

// A Criterion is what candidates are ranked by.
type Criterion string

// The criteria.
const (
	ByAccuracy       Criterion = "" // and then by loss
	ByLoss           Criterion = "loss"
	ByCalibratedLoss Criterion = "calibrated loss"
)

// CalibratedLoss returns the mean of an outcome's Blocks, or its plain loss if it has none.
func (o Outcome) CalibratedLoss() (mean float64) {
	if len(o.Blocks) == 0 && o.Val != nil {
		return o.Val.Loss
	}
	for _, loss := range o.Blocks {
		mean += float64(loss) / float64(len(o.Blocks))
	}
	return mean
}

// Compare orders the trials of a search best first: by the rungs they finished, with those that
// a gate stopped after the rest and failures last, and then by the criterion.
func Compare(by Criterion, a, b Trial) int {
	first, second := rankingKey(by, a), rankingKey(by, b)
	return cmp.Or(slices.Compare(second, first), cmp.Compare(a.ID, b.ID))
}

// rankingKey returns numbers that are larger for a better trial, the most important first.
func rankingKey(by Criterion, t Trial) []float64 {
	o, rungs := t.Last()
	if o.Val == nil {
		return nil
	}
	survived := math.Inf(1) // epochs
	if o.State == Stopped {
		survived = o.Epochs
	}
	if by != ByAccuracy {
		return []float64{float64(rungs), survived, -o.CalibratedLoss()}
	}
	return []float64{float64(rungs), survived, o.Val.Accuracy, -o.CalibratedLoss()}
}
