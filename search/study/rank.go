package study

import (
	"cmp"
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
	merit := func(t Trial) (m [5]float64) {
		o, rungs := t.Last()
		if o.Val == nil {
			return m
		}
		m = [...]float64{float64(rungs), 1, 0, o.Val.Accuracy, -o.CalibratedLoss()}
		if o.State == Stopped {
			m[1], m[2] = 0, o.Epochs
		}
		if by != ByAccuracy {
			m[3] = 0
		}
		return m
	}
	first, second := merit(a), merit(b)
	return cmp.Or(slices.Compare(second[:], first[:]), cmp.Compare(a.ID, b.ID))
}
