package pann

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nasgpu/nasgpu/data/table"
	"github.com/nasgpu/nasgpu/engine/metrics"
)

// normalTable returns rows of three normal values, as cell writes them, and the label of their sum.
func normalTable(rows int, cell func(z float64, r *rand.Rand) any, label func(z []float64) any) string {
	values, faults := rand.New(rand.NewPCG(1, 0)), rand.New(rand.NewPCG(2, 0))
	var text strings.Builder
	text.WriteString("a,b,c,label\n")
	for range rows {
		z := []float64{values.NormFloat64(), values.NormFloat64(), values.NormFloat64()}
		fmt.Fprintf(&text, "%v,%v,%v,%v\n", cell(z[0], faults), cell(z[1], faults), cell(z[2], faults), label(z))
	}
	return text.String()
}

func positiveSum(z []float64) any { return z[0]+z[1]+z[2] > 0 }

func measurement(z float64, _ *rand.Rand) any { return math.Round(5000+1000*z) / 100 }

func lognormal(z float64, _ *rand.Rand) any { return math.Exp(2 * z) }

// marked replaces a share of the measurements by codes.
func marked(share float64, codes ...string) func(float64, *rand.Rand) any {
	return func(z float64, r *rand.Rand) any {
		if r.Float64() < share {
			return codes[r.IntN(len(codes))]
		}
		return measurement(z, r)
	}
}

// learnt trains as the command does, and scores the model after saving and loading it.
func learnt(t *testing.T, rows *table.Table, p Plan) (*Model, Score, Verdict) {
	t.Helper()
	m, _, err := NewModel(rows, Roles{})
	must(0, err)(t)
	x, _, err := m.FromTable(rows, ToTrain)
	must(0, err)(t)
	train, _, _, err := m.Table.Split(x, SplitOptions{Test: new(x.Len() / 2), Seed: 1})
	must(0, err)(t)
	must(m.Learn(t.Context(), CPU(), train, p))(t)

	path := filepath.Join(t.TempDir(), "model")
	must(0, m.Save(path))(t)
	m = must(Load(path))(t)
	test, _, err := m.Table.TestRows(x)
	if err != nil || test.Len()+train.Len() != x.Len() {
		t.Fatalf("the held-out rows are not found again (%v)", err)
	}
	score := must(m.Network.Evaluate(CPU(), test))(t)
	return m, score, NewBaseline(train, test).Judge(score)
}

func TestExtremeValuesCostAtMostTwoPoints(t *testing.T) {
	accuracy := func(cell func(float64, *rand.Rand) any) (mean float64) {
		const seeds = 3 // one fit varies by about a point with the order of its rows
		rows := parse(t, normalTable(4000, cell, positiveSum))
		for seed := range uint64(seeds) {
			_, score, _ := learnt(t, rows, Plan{Tuning: Tuning{Fixed: Settings{Seed: seed}}})
			mean += score.Accuracy / seeds
		}
		return mean
	}
	clean := accuracy(measurement)
	if clean < 0.97 {
		t.Errorf("the clean table scores %v", clean)
	}
	for name, cell := range map[string]func(float64, *rand.Rand) any{
		"a few sentinels":   marked(0.002, "-9999"),
		"several sentinels": marked(0.005, "-9999", "-8888", "999"),
		"zero for missing":  marked(0.01, "0"),
		"infinities":        marked(0.005, "inf", "-inf"),
		"huge values":       marked(0.002, "1.7e308", "-1.7e308"),
		"one long tail":     lognormal,
		"two long tails":    func(z float64, _ *rand.Rand) any { return math.Sinh(3 * z) },
	} {
		if got := accuracy(cell); !(got >= clean-0.02) {
			t.Errorf("%s: accuracy %.4f, against %.4f", name, got, clean)
		}
	}
}

func TestWhenWidthsStayEqual(t *testing.T) {
	tails := parse(t, normalTable(1000, lognormal, positiveSum))
	proportional := parse(t, normalTable(1000,
		func(z float64, _ *rand.Rand) any { return math.Exp(z) },
		func(z []float64) any { return math.Exp(z[0]) + math.Exp(z[1]) + math.Exp(z[2]) }))
	untuned := Tuning{Fixed: Settings{Intervals: 8, Rate: 0.1}, NoSpread: true}
	for name, c := range map[string]struct {
		rows      *table.Table
		plan      Plan
		quantiles bool
	}{
		"the paper's rule":       {tails, Plan{Paper: true}, false},
		"a clean table":          {parse(t, normalTable(1000, measurement, positiveSum)), Plan{}, false},
		"turned off":             {tails, Plan{Tuning: Tuning{NoQuantiles: true}}, false},
		"a proportional answer":  {proportional, Plan{}, false},
		"turned on":              {proportional, Plan{Tuning: Tuning{Fixed: Settings{Quantiles: true}}}, true},
		"nothing is left to try": {tails, Plan{Tuning: untuned}, true},
	} {
		m, _, _ := learnt(t, c.rows, c.plan)
		if n := m.Network; n.Settings.Quantiles != c.quantiles || (n.Transforms != nil) != c.quantiles {
			t.Errorf("%s: got %v with %d transforms", name, n.Settings, len(n.Transforms))
		}
	}
}

func TestTransformsOnEveryDeviceAndInLaterTraining(t *testing.T) {
	rows := parse(t, normalTable(1000, marked(0.02, "-9999", "inf"), positiveSum))
	m, _, _ := learnt(t, rows, Plan{})
	if notes := m.SentinelNotes(); len(notes) != 3 || !strings.HasSuffix(notes[0], "missing: -9999, +Inf") {
		t.Errorf("notes %q", notes)
	}
	x, _, _ := m.FromTable(rows, ToScore)
	must(m.Learn(t.Context(), CPU(), x, Plan{Tuning: Tuning{Fixed: m.Network.Settings}}))(t)
	if got := must(m.Network.Evaluate(CPU(), x))(t).Accuracy; got < 0.95 {
		t.Errorf("accuracy %v after more training", got)
	}
	eachDevice(t, func(t *testing.T, d Device) {
		trials := must(crossValidate(t.Context(), d, x, []Settings{{Rate: 0.1, Quantiles: true}, {Rate: 0.1}}))(t)
		if trials[0].Accuracy < 0.85 || trials[1].Accuracy > 0.65 {
			t.Errorf("got %+v", trials)
		}
	})
}

func TestTransformArithmetic(t *testing.T) {
	transform := Transform{Sentinels: []float64{-99}, Knots: []float64{0, 0, 0, 10, 30}}
	for v, want := range map[float64]float64{-1: -0.5, 0: 1, 5: 2.5, 10: 3, 15: 3.25, 31: 4.5, math.Inf(1): 4.5} {
		if got := transform.apply(v); got != want {
			t.Errorf("%v becomes %v, want %v", v, got, want)
		}
	}
	if got := transform.apply(-99); !math.IsNaN(got) {
		t.Errorf("a sentinel becomes %v", got)
	}
}

func TestFarLevelsAreNotSentinels(t *testing.T) {
	x := &Examples{Inputs: 1, Values: slices.Repeat([]float64{1, 10, 100, 1000, 10_000}, 40)}
	transforms := fitTransforms(x)
	if len(transforms) != 1 || transforms[0].Sentinels != nil {
		t.Errorf("got %+v, want only knots", transforms)
	}
}

func TestTheEndOfRepeatedValuesIsNotASentinel(t *testing.T) {
	values := []float64{-50}
	for v := range 100 {
		values = append(values, float64(v))
	}
	if got := fitTransforms(&Examples{Inputs: 1, Values: slices.Repeat(append(values, -150), 10)}); len(got) > 0 {
		t.Errorf("got %+v", got)
	}
}

func TestDatesAreLearntAndTheirOrderKept(t *testing.T) {
	random, text := rand.New(rand.NewPCG(3, 0)), "joined,label\n"
	for range 1000 {
		day := time.Date(2012, 1, 1+random.IntN(3650), 0, 0, 0, 0, time.UTC)
		text += fmt.Sprintf("%s,%v\n", day.Format("02/01/2006"), day.Year() > 2016)
	}
	m, score, _ := learnt(t, parse(t, text), Plan{})
	if score.Accuracy < 0.95 {
		t.Errorf("accuracy %v", score.Accuracy)
	}
	february := fmt.Sprint([]float64{float64(time.Date(2020, 2, 1, 0, 0, 0, 0, time.UTC).Unix())})
	for cell, want := range map[string]string{
		"01/02/2020": february, "2020-02-01": february, "NA": "[NaN]",
		"02/13/2020": "say --date-order mdy", "43862": "is not a date", "12:30": "learnt from a date",
	} {
		x, _, err := m.FromTable(parse(t, "joined,n\n"+cell+",1\n"), ToPredict)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(x.Values)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", cell, got, want)
		}
	}
}

func TestRepeatedRowsWithRandomLabelsScoreAsChance(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 0))
	header, body, _ := strings.Cut(normalTable(200, measurement, func([]float64) any { return random.IntN(2) }), "\n")
	_, score, verdict := learnt(t, parse(t, header+"\n"+strings.Repeat(body, 10)), Plan{})
	if !within(score.Accuracy, 0.5, 0.1) || verdict == Better {
		t.Errorf("accuracy %v, verdict %v", score.Accuracy, verdict)
	}
}

func TestEqualRowsStayTogether(t *testing.T) {
	random, x := rand.New(rand.NewPCG(5, 0)), &Examples{Inputs: 1, Outputs: 2}
	for range 1000 {
		x.Values, x.Labels = append(x.Values, float64(random.IntN(200))), append(x.Labels, random.Int32N(2))
	}
	ungrouped := func(what string, train, test *Examples) {
		shared := slices.ContainsFunc(test.Values, func(v float64) bool { return slices.Contains(train.Values, v) })
		if shared || test.Len() < 150 || test.Len() > 250 {
			t.Errorf("%s holds out %d rows; some are trained on too: %v", what, test.Len(), shared)
		}
	}
	train, test, err := Split(x, 200, 1)
	must(0, err)(t)
	ungrouped("the split", train, test)
	f := makeFolds(x, 1)
	for fold := range f.test {
		ungrouped("a fold", x.Subset(f.train[fold]), x.Subset(f.test[fold]))
	}
	backwards := rowRange(x.Len())
	slices.Reverse(backwards)
	if _, again, _ := Split(x.Subset(backwards), 200, 1); again.hash() != test.hash() {
		t.Error("the split depends on the order of the rows")
	}
	// The hash is that of the rows that format version 1 held out.
	if _, old, _ := (HoldOut{Test: 200, Seed: 1}).Split(x); old.hash() != "e19cf12952379955" {
		t.Errorf("an old model's held-out rows have the hash %s", old.hash())
	}
}

func TestBaseline(t *testing.T) {
	x := &Examples{Inputs: 1, Outputs: 2}
	for row := range 100 {
		x.Values, x.Labels = append(x.Values, float64(row)), append(x.Labels, int32(min(row/10, 1)))
	}
	b, confusion := NewBaseline(x, x), metrics.FromMatrix([][]int{{0, 10}, {0, 90}})
	for accuracy, want := range map[float64]Verdict{0.8: NoBetter, 0.9: NoBetter, 0.95: WithinChance, 0.97: Better} {
		if got := b.Judge(Score{Accuracy: accuracy, Confusion: confusion}); got != want || b.Class != 1 {
			t.Errorf("%v against %+v: got %v, want %v", accuracy, b, got, want)
		}
	}
	x = &Examples{Inputs: 1, Values: []float64{0, 1}, Outputs: 1, Targets: []float64{2, 6}}
	if b := NewBaseline(x, x); !within(b.RMSE, 2, 1e-12) || b.Judge(Score{RMSE: 3}) != NoBetter {
		t.Errorf("got %+v", b)
	}
}
