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

// Compare orders the trials of a search best first: by the rungs they finished, with those that a gate stopped
// after the rest and failures last. PBIL then compares candidates by validation loss, as its paper does.
// All else is compared by accuracy, then loss.
func Compare(method string, a, b Trial) int {
	merit := func(t Trial) (m [5]float64) {
		o, rungs := t.Last()
		if o.Val == nil {
			return m
		}
		m = [...]float64{float64(rungs), 1, 0, o.Val.Accuracy, -o.Val.Loss}
		if o.State == Stopped {
			m[1], m[2] = 0, o.Epochs
		}
		if method == "pbil" && t.Role == Candidate {
			m[3] = 0
		}
		return m
	}
	first, second := merit(a), merit(b)
	return cmp.Or(slices.Compare(second[:], first[:]), cmp.Compare(a.ID, b.ID))
}
