package stats_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"testing"

	"github.com/nasgpu/nasgpu/search/stats"
)

// check compares Kruskal-Wallis over all samples, and Wilcoxon over the first two, with want.
func check(t *testing.T, samples [][]float64, want [2]stats.Test) {
	t.Helper()
	near := func(a, b float64) bool { return math.Abs(a-b) <= 1e-12+1e-9*b }
	for i, got := range []stats.Test{stats.KruskalWallis(samples...), stats.Wilcoxon(samples[0], samples[1])} {
		if !near(got.Statistic, want[i].Statistic) || !near(got.P, want[i].P) {
			t.Errorf("test %d of %v = %+v, want %+v", i, samples, got, want[i])
		}
	}
}

func tests(h, hp, w, wp float64) [2]stats.Test {
	return [2]stats.Test{{Statistic: h, P: hp}, {Statistic: w, P: wp}}
}

func TestValuesFromSciPy(t *testing.T) {
	check(t, [][]float64{{1, 3, 5, 7, 9, 12}, {2, 4.5, 4.25, 10, 14, 20}, {6, 8, 11}},
		tests(0.75, 0.6872892787909721, 1, 0.0625))
	check(t, [][]float64{{5, 5, 6, 8, 9, 9, 4}, {5, 4, 5, 6, 10, 6, 1}, {5, 5, 7}},
		tests(0.7717357910906308, 0.6798603323267253, 2, 0.125))
	check(t, [][]float64{{1}, {2}}, tests(1, 0.31731050786291115, 0, 1))
	check(t, [][]float64{{2, 3, 4, 5, 6, 7}, {1, 2, 3, 4, 5, 6}}, tests(0.789442467378414, 0.3742687643618544, 0, 0.03125))
	check(t, [][]float64{{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14}, {1, 1, 1, 5, 3, 3, 9, 4, 5, 6, 6, 6, 6, 20}},
		tests(2.5406553877776896, 0.11094872487810578, 17, 0.04573303685764255))
}

func TestSamplesThatCannotDiffer(t *testing.T) {
	for _, samples := range [][][]float64{{{3, 3}, {3, 3}}, {nil, nil}, {{1, 2}, nil}} {
		check(t, samples, [2]stats.Test{{P: 1}, {P: 1}})
	}
}

func TestRandomSamplesAgainstSciPy(t *testing.T) {
	python := os.Getenv("NASGPU_TEST_PYTHON")
	if python == "" {
		t.Skip("NASGPU_TEST_PYTHON is not set")
	}
	rng := rand.New(rand.NewPCG(1, 2))
	var cases [][][]float64
	for _, n := range []int{2, 3, 5, 6, 8, 13, 14, 25, 50, 51, 200} {
		for _, levels := range []int{4, 40, 1 << 40} { // many ties and zeros, some, none
			samples := [][]float64{{0}, {1}, {2, 2}}
			for i := range 3 * (n - 1) {
				samples[i%3] = append(samples[i%3], float64(rng.IntN(levels)+i%3*levels/4))
			}
			cases = append(cases, samples)
		}
	}
	input, err := json.Marshal(cases)
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), python, "testdata/reference.py")
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), os.Stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	var want [][2]stats.Test
	if err := json.Unmarshal(output, &want); err != nil {
		t.Fatal(err)
	}
	for i, samples := range cases {
		check(t, samples, want[i])
	}
}

func TestNeededIsTheLeastThatCanBeSignificant(t *testing.T) {
	for count := 2; count <= 12; count++ {
		for _, n := range []int{stats.Needed(count) - 1, stats.Needed(count)} {
			samples := make([][]float64, count)
			for i := range count * n {
				samples[i/n] = append(samples[i/n], float64(i*i))
			}
			if p := stats.Pairwise(samples...)[0].Adjusted; (p < stats.Level) != (n == stats.Needed(count)) {
				t.Errorf("%d samples of %d, Needed %d: the best adjusted P is %g", count, n, stats.Needed(count), p)
			}
		}
	}
}

func ExamplePairwise() {
	a := []float64{91, 92, 90, 93, 91, 92, 94}
	b := []float64{95, 97, 96, 94, 98, 94, 97}
	c := []float64{92, 90, 93, 89, 96, 92, 88}
	for _, pair := range stats.Pairwise(a, b, c) {
		fmt.Printf("%d and %d: %.3f\n", pair.A, pair.B, pair.Adjusted)
	}
	// Output:
	// 0 and 1: 0.047
	// 0 and 2: 1.000
	// 1 and 2: 0.047
}
