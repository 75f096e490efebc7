package metrics

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
)

type sample struct {
	Labels        []int32
	Probabilities [][]float32
}

// draw returns a classifier's answers on imbalanced classes. Of many classes, the last have no examples.
func draw(rng *rand.Rand, examples, classes int) (s sample) {
	for range examples {
		label, weights := int(math.Pow(rng.Float64(), 2)*float64(min(classes, 30))), make([]float64, classes)
		for class := range weights {
			weights[class] = math.Exp(2 * rng.NormFloat64())
		}
		weights[label] *= 4 * float64(classes-1)
		var row []float32
		for _, weight := range weights {
			row = append(row, float32(weight/floats.Sum(weights)))
		}
		if classes == 2 { // with ties
			row[1] = float32(math.Round(float64(row[1])*32) / 32)
			row[0] = 1 - row[1]
		}
		s.Labels, s.Probabilities = append(s.Labels, int32(label)), append(s.Probabilities, row)
	}
	return s
}

func (s sample) scores() map[string][]float64 {
	var answers []Answer
	inTop := 0.0
	for i, row := range s.Probabilities {
		top := Top(row, 2)
		answers = append(answers, Answer{Label: s.Labels[i], Predicted: int32(top[0]), Probability: row[top[0]]})
		if slices.Contains(top, int(s.Labels[i])) {
			inTop++
		}
	}
	c, sure := Count(answers, len(s.Probabilities[0])), Coverages(answers)[2]
	area, _ := AUC(answers)
	scores := map[string][]float64{
		"accuracy": {c.Accuracy().Value, c.Accuracy().Low, c.Accuracy().High}, "balanced": {c.BalancedAccuracy().Value},
		"macro": {c.MacroF1()}, "calibration": {CalibrationError(answers)}, "coverage": {sure.Coverage, sure.Accuracy},
		"auc": {area}, "top": {inTop / float64(len(answers))},
	}
	for _, class := range c.PerClass() {
		scores["precision"] = append(scores["precision"], class.Precision())
		scores["recall"] = append(scores["recall"], class.Recall())
		scores["f1"] = append(scores["f1"], class.F1())
	}
	for _, n := range slices.Concat(c.Matrix()...) {
		scores["confusion"] = append(scores["confusion"], float64(n))
	}
	return scores
}

func TestScoresMatchScikitLearn(t *testing.T) {
	python := os.Getenv("NASGPU_TEST_PYTHON")
	if python == "" {
		t.Skip("NASGPU_TEST_PYTHON is not set")
	}
	rng := rand.New(rand.NewPCG(1, 2))
	cases := []sample{draw(rng, 30, 2), draw(rng, 2000, 2), draw(rng, 500, 5), draw(rng, 60, 40)}
	input, _ := json.Marshal(cases)
	cmd := exec.CommandContext(t.Context(), python, "testdata/reference.py")
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), os.Stderr
	output, err := cmd.Output()
	var want []map[string][]float64
	if err != nil || json.Unmarshal(output, &want) != nil || len(want) != len(cases) {
		t.Fatalf("%v: %s", err, output)
	}
	for i, s := range cases {
		got := s.scores()
		for name, values := range want[i] {
			if len(got[name]) != len(values) || !floats.EqualApprox(got[name], values, 1e-6) {
				t.Errorf("case %d: %s is %v, want %v", i, name, got[name], values)
			}
		}
	}
}

func TestTheBalancedIntervalCoversTheTruth(t *testing.T) {
	const rounds = 1000
	rng, covered := rand.New(rand.NewPCG(1, 2)), 0
	sizes, recalls := []int{400, 60, 12}, []float64{0.9, 0.6, 0.3}
	for range rounds {
		var answers []Answer
		for label, n := range sizes {
			for range n {
				a := Answer{Label: int32(label), Predicted: int32(label)}
				if rng.Float64() > recalls[label] {
					a.Predicted = (a.Label + 1) % 3
				}
				answers = append(answers, a)
			}
		}
		if e := Count(answers, 3).BalancedAccuracy(); e.Low <= 0.6 && 0.6 <= e.High {
			covered++
		}
	}
	if covered < 940 || covered > 985 {
		t.Errorf("%d of %d intervals hold the true value", covered, rounds)
	}
}

func TestWarnings(t *testing.T) {
	for _, c := range []struct {
		matrix [][]int
		want   string
	}{
		{[][]int{{90, 10}, {5, 95}}, ""},
		{[][]int{{1, 0}, {0, 1}}, ""},
		{[][]int{{700, 200}, {20, 80}}, ""}, // less accurate than a constant answer, and far more useful
		{[][]int{{90, 0}, {10, 0}}, `The model does no better than always answering "a", which scores 90.00%. ` +
			`The model never predicts "b" (10 in the test).`},
		{[][]int{{27, 23}, {24, 26}},
			`Within chance, the model does no better than always answering "a", which scores 50.00%.`},
		{[][]int{{90, 0, 0}, {0, 90, 0}, {18, 0, 2}},
			`The model hardly ever predicts "c" (20 in the test, 2 predicted).`},
		{[][]int{{80, 0, 10}, {0, 90, 0}, {18, 0, 2}}, `The model misses most examples of "c" (2 right of 20).`},
	} {
		if got := strings.Join(FromMatrix(c.matrix).Warnings([]string{"a", "b", "c"}), " "); got != c.want {
			t.Errorf("%v: got %q, want %q", c.matrix, got, c.want)
		}
	}
}

func TestConfusionIsReadInBothForms(t *testing.T) {
	want := Confusion{2, []Cell{{0, 0, 3}, {1, 0, 1}, {1, 1, 2}}}
	own, _ := json.Marshal(want)
	for _, text := range []string{string(own), "[[3,0],[1,2]]"} {
		var got Confusion
		if err := json.Unmarshal([]byte(text), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %v, %v", text, got, err)
		}
	}
	if json.Unmarshal([]byte("[[3,0,1],[1,2,0]]"), new(Confusion)) == nil {
		t.Error("a matrix with a column too many was read")
	}
}

func TestClassWeights(t *testing.T) {
	labels := []int32{0, 0, 0, 0, 1}
	for metric, want := range map[Metric][]float32{
		Accuracy: nil, BalancedAccuracy: {0.625, 2.5, 1}, MacroF1: {5.0 / 6, 5.0 / 3, 1},
	} {
		if got := metric.ClassWeights(labels, 3); !slices.Equal(got, want) {
			t.Errorf("%q: %v, want %v", metric, got, want)
		}
	}
}
