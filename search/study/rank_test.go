package study

import (
	"slices"
	"testing"
)

func TestCompare(t *testing.T) {
	run := func(state State, epochs, accuracy, loss float64) Run {
		return Run{Outcome: &Outcome{State: state, Epochs: epochs, Val: &Score{accuracy, loss}}}
	}
	var trials []Trial
	for i, runs := range [][]Run{
		{run(Done, 1, 0.99, 0), {Outcome: &Outcome{State: Diverged}}},
		{run(Stopped, 10, 0.79, 0.1)},
		{run(Stopped, 20, 0.5, 0.2)},
		{run(Done, 60, 0.3, 0.3), {}},
		{run(Done, 60, 0.4, 0.4)},
		{run(Done, 60, 0.2, 1), run(Done, 90, 0.1, 2)},
	} {
		trials = append(trials, Trial{ID: i + 1, Role: Candidate, Runs: runs})
	}
	for method, want := range map[Criterion][]int{ByAccuracy: {6, 5, 4, 3, 2, 1}, ByLoss: {6, 4, 5, 3, 2, 1}} {
		slices.SortFunc(trials, func(a, b Trial) int { return Compare(method, a, b) })
		if !slices.EqualFunc(trials, want, func(t Trial, id int) bool { return t.ID == id }) {
			t.Errorf("%s ranks %+v, want %v", method, trials, want)
		}
	}
}
