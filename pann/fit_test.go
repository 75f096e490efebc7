package pann

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
)

func TestIrisAccuracyWithDefaults(t *testing.T) {
	mean := 0.0
	for seed := range uint64(10) {
		train, test, err := Split(iris(t), 30, seed+1)
		if err != nil {
			t.Fatal(err)
		}
		best := must(Tune(t.Context(), CPU(), train, Tuning{Fixed: Settings{Seed: seed + 1}}))(t)[0]
		mean += must(must(Fit(t.Context(), CPU(), train, best.Settings))(t).Evaluate(CPU(), test))(t).Accuracy / 10
	}
	if !(mean >= 0.94) {
		t.Errorf("mean held-out accuracy %.4f, want at least 0.94", mean)
	}
}

func TestErrorTargetStopsAtTheFirstEpochBelowIt(t *testing.T) {
	x, s := iris(t), Settings{Rate: 0.02, ErrorTarget: 0.03}
	n := must(Fit(t.Context(), CPU(), x, s))(t)
	s.ErrorTarget, s.Epochs = 0, n.Epochs-1
	if before := must(Fit(t.Context(), CPU(), x, s))(t); n.Epochs < 2 || !(n.Error <= 0.03 && before.Error > 0.03) {
		t.Errorf("error %v after %d epochs, and %v an epoch before", n.Error, n.Epochs, before.Error)
	}
}

func TestRanges(t *testing.T) {
	x := &Examples{Inputs: 3, Values: []float64{math.NaN(), 5, math.Inf(1), 2, 5, -1, 4, 5, 3}}
	got, want := ranges(x), []Input{{Min: 2, Max: 4}, {Max: 1, Intervals: 1}, {Min: -1, Max: 3}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	x = &Examples{Inputs: 70, Bytes: slices.Repeat([]byte{100}, 70*4000)} // enough rows to be shared out
	x.Bytes[3], x.Bytes[len(x.Bytes)-67] = 7, 200
	if got := ranges(x)[3]; got != (Input{Min: 7, Max: 200}) {
		t.Errorf("got %v", got)
	}
}

func TestSeedDecidesTheResult(t *testing.T) {
	weights := func(seed uint64) []float32 {
		return must(Fit(t.Context(), CPU(), iris(t), Settings{Seed: seed}))(t).weights
	}
	if first := weights(1); !slices.Equal(first, weights(1)) || slices.Equal(first, weights(2)) {
		t.Error("equal seeds must give equal weights, and others not")
	}
}

func TestCalibrationMinimisesTheLoss(t *testing.T) {
	x := sample{rows: 2000, inputs: 3, outputs: 4}.make(1)
	n := must(Fit(t.Context(), CPU(), x, Settings{Rate: 0.1}))(t)
	best, loss := n.Sharpness, must(n.Evaluate(CPU(), x))(t).Loss
	for _, factor := range []float64{0.9, 1.1} {
		if n.Sharpness = best * factor; !(must(n.Evaluate(CPU(), x))(t).Loss > loss) {
			t.Errorf("sharpness %v is no worse than %v", n.Sharpness, best)
		}
	}
}

// A few new rows, which are always fitted well, must not make the model sure of everything.
func TestFewNewRowsKeepTheCalibration(t *testing.T) {
	x := iris(t)
	n := must(Fit(t.Context(), CPU(), x, Settings{Rate: 0.1}))(t)
	before := n.Sharpness
	err := n.Train(t.Context(), CPU(), x.Subset([]int32{0, 1}))
	if err != nil || !within(n.Sharpness, before, 0.02*before) {
		t.Errorf("sharpness went from %v to %v (%v)", before, n.Sharpness, err)
	}
}

func TestRealValuesKeepTheirPrecision(t *testing.T) {
	x := &Examples{Inputs: 1, Outputs: 2}
	for i := range 10 {
		x.Values = append(x.Values, 1.7e9+float64(i))
		x.Targets = append(x.Targets, 1e12+float64(i), -1e-9*float64(i))
	}
	for _, variant := range []Variant{Additive, Multiplicative} {
		got := must(must(Fit(t.Context(), CPU(), x, Settings{Variant: variant}))(t).Predict(CPU(), x))(t).Row(7)
		if !within(got[0], 1e12+7, 1e-3) || !within(got[1], -7e-9, 1e-14) {
			t.Errorf("variant %d: got %v", variant, got)
		}
	}
}

func TestTuneKeepsWhatIsFixed(t *testing.T) {
	var shares []float64
	o := Tuning{Fixed: Settings{Intervals: 7, Epochs: 50, ErrorTarget: 0.5}, NoSpread: true}
	o.Progress = func(s float64) { shares = append(shares, s) }
	trials := must(Tune(t.Context(), CPU(), iris(t), o))(t)
	for _, trial := range trials {
		if s := trial.Settings; s.Intervals != 7 || s.Spread || s.Epochs != 50 || s.ErrorTarget != 0.5 {
			t.Errorf("got %+v", s)
		}
	}
	if len(trials) != 5 || !slices.IsSorted(shares) || shares[len(shares)-1] != 1 {
		t.Errorf("%d trials, with progress %v", len(trials), shares)
	}
}

func TestRank(t *testing.T) {
	spread := Settings{Spread: true}
	for name, trials := range map[string][]Trial{ // the second should win
		"clearly more accurate": {{spread, 10_000, 0.90, 0.1}, {Settings{}, 10_000, 0.91, 0.2}},
		"smoother in a tie":     {{Settings{}, 100, 0.91, 0.1}, {spread, 100, 0.90, 0.2}},
		"less error in a tie":   {{spread, 100, 0.91, 0.2}, {spread, 100, 0.90, 0.1}},
		"real values":           {{spread, 100, 0, 0.2}, {Settings{}, 100, 0, 0.1}},
		"not diverged":          {{spread, 100, 0, math.Inf(1)}, {Settings{}, 100, 0, 9}},
	} {
		want := trials[1].Error
		if rank(trials); trials[0].Error != want {
			t.Errorf("%s: got %+v", name, trials[0])
		}
	}
}

func TestSplit(t *testing.T) {
	x := iris(t)
	x.Labels[149], x.Outputs = 3, 4
	backwards := rowRange(150)
	slices.Reverse(backwards)
	train, test, err := Split(x, 30, 1)
	_, again, _ := Split(x.Subset(backwards), 30, 1)
	_, other, _ := Split(x, 30, 2)
	if err != nil || test.hash() != again.hash() || test.hash() == other.hash() || train.Len()+test.Len() != 150 {
		t.Fatalf("the rows held out must depend on the seed but not the order (%v)", err)
	}
	counts := make([]int, 4)
	for _, label := range test.Labels {
		counts[label]++
	}
	if !slices.Equal(counts, []int{10, 10, 9, 0}) {
		t.Errorf("held out %v of each class", counts)
	}
}

func TestSplitOfAGrownTable(t *testing.T) {
	x := sample{rows: 1100, inputs: 4, outputs: 2}.make(1)
	before, _, _ := Split(x.Subset(rowRange(1000)), 200, 1)
	_, after, _ := Split(x, 220, 1)
	trained, leaked := map[uint64]bool{}, 0
	for row := range before.Len() {
		trained[before.digest(row)] = true
	}
	for row := range after.Len() {
		if trained[after.digest(row)] {
			leaked++
		}
	}
	if leaked > 15 { // an unrelated split would have some 160
		t.Errorf("%d of the rows held out were trained on before", leaked)
	}
}

func TestSplitSharesOutEqualRows(t *testing.T) {
	x := &Examples{Inputs: 1, Values: slices.Repeat([]float64{0, 1}, 500), Outputs: 1, Labels: make([]int32, 1000)}
	_, test, _ := Split(x, 200, 1)
	if ones := len(slices.DeleteFunc(test.Values, func(v float64) bool { return v == 0 })); ones < 75 || ones > 125 {
		t.Errorf("%d of 200 rows are of one kind", ones)
	}
}

func TestBadInputIsRefused(t *testing.T) {
	two := []float64{1, 2}
	good := Examples{Inputs: 1, Values: two, Outputs: 2, Labels: []int32{0, 1}}
	for want, c := range map[string]struct {
		x Examples
		s Settings
	}{
		"no examples":        {},
		"whole rows":         {x: Examples{Inputs: 3, Values: two}},
		"Labels or Targets":  {x: Examples{Inputs: 1, Values: two}},
		"1 labels for 2":     {x: Examples{Inputs: 1, Values: two, Outputs: 2, Labels: []int32{0}}},
		"row 1 has class 2":  {x: Examples{Inputs: 1, Values: two, Outputs: 2, Labels: []int32{0, 2}}},
		"the target NaN":     {x: Examples{Inputs: 1, Values: two, Outputs: 1, Targets: []float64{1, math.NaN()}}},
		"limit of":           {x: Examples{Inputs: 1, Values: two, Outputs: 1 << 28, Labels: []int32{0, 1}}},
		"1 to 255, not 256":  {good, Settings{Intervals: 256}},
		"given for input 1,": {good, Settings{PerInput: map[int]int{1: 2}}},
		"below 2, not NaN":   {good, Settings{Rate: math.NaN()}},
	} {
		if _, err := Fit(t.Context(), CPU(), &c.x, c.s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := must(Fit(t.Context(), CPU(), &good, Settings{}))(t).Predict(CPU(), iris(t)); err == nil {
		t.Error("a network of one input took four")
	}
}

func TestFailedTrainingChangesNothing(t *testing.T) {
	x := sample{rows: 20, inputs: 2, outputs: 1, real: true}.make(1)
	n := must(Fit(t.Context(), CPU(), x, Settings{}))(t)
	before := slices.Clone(n.weights)
	stopped, cancel := context.WithCancel(t.Context())
	cancel()
	if err := n.Train(stopped, CPU(), x); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: got %v", err)
	}
	x.Targets[0] = 1e300
	if err := n.Train(t.Context(), CPU(), x); !errors.Is(err, ErrDiverged) {
		t.Errorf("diverging: got %v", err)
	}
	if !slices.Equal(n.weights, before) || n.Epochs != 10 {
		t.Error("the network changed")
	}
}

func TestTooManyClassesAreRefused(t *testing.T) {
	x := &Examples{Inputs: 1, Bytes: []byte{0, 1}, Outputs: maxClasses + 1, Labels: []int32{0, 1}}
	if _, err := Tune(t.Context(), CPU(), x, Tuning{}); err == nil || !strings.Contains(err.Error(), "limit of 4096") {
		t.Errorf("got %v", err)
	}
}

func TestAStoppedEpochDoesNoMoreWork(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	x := iris(t)
	n := must(newNetwork(x, ranges(x), Settings{}))(t)
	err := n.withTrainer(CPU(), x, n.truth(x), func(tr trainer) error {
		err := tr.(*cpuTrainer).epochUntil(ctx, [][]int32{rowRange(x.Len())})
		if w := must(tr.weights())(t); slices.Max(w) != 0 {
			t.Errorf("weights were trained: %v", w)
		}
		return err
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
