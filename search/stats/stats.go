// Package stats has the rank tests by which the PBIL paper compares generations and
// models. They give what SciPy's kruskal and wilcoxon give by default. Samples must be finite.
package stats

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
)

// Level is the significance level.
const Level = 0.05

// SciPy's limits on the pairs for which Wilcoxon's P is counted, not approximated.
const (
	exactPairs     = 50
	exactTiedPairs = 13 // where differences tie or are zero
)

// A Test is the outcome of a hypothesis test. Where the samples cannot show a difference
// at all, because they are empty or all alike, P is 1.
type Test struct {
	Statistic float64 `json:"statistic"`
	P         float64 `json:"p"`
}

// ranks returns the rank of each value, from 1, with ties sharing their mean,
// and the sum of t*t*t - t over the sizes t of the ties.
func ranks(values []float64) (rank []float64, ties float64) {
	order := make([]int, len(values))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(values[a], values[b]) })
	rank = make([]float64, len(values))
	for from, to := 0, 0; from < len(order); from = to {
		for to++; to < len(order) && values[order[to]] == values[order[from]]; {
			to++
		}
		for _, i := range order[from:to] {
			rank[i] = float64(from+to+1) / 2
		}
		t := float64(to - from)
		ties += t*t*t - t
	}
	return rank, ties
}

// KruskalWallis tests whether independent samples come from one distribution.
// The statistic is H, corrected for ties. Empty samples are left out.
func KruskalWallis(samples ...[]float64) Test {
	rank, ties := ranks(slices.Concat(samples...))
	n, between, groups := float64(len(rank)), 0.0, 0.0
	for _, sample := range samples {
		if len(sample) == 0 {
			continue
		}
		excess := 0.0
		for _, r := range rank[:len(sample)] {
			excess += r - (n+1)/2
		}
		rank, between, groups = rank[len(sample):], between+excess*excess/float64(len(sample)), groups+1
	}
	if groups < 2 || ties == n*n*n-n {
		return Test{P: 1}
	}
	h := 12 * between * (n - 1) / (n*n*n - n - ties)
	return Test{h, distuv.ChiSquared{K: groups - 1}.Survival(h)}
}

// Wilcoxon is the two-sided signed-rank test of the pairs (x[i], y[i]), as far as both reach.
// Pairs that are equal are left out. The statistic is the smaller of the two rank sums.
func Wilcoxon(x, y []float64) Test {
	t, _ := wilcoxon(x, y)
	return t
}

func wilcoxon(x, y []float64) (t Test, xHigher bool) {
	pairs := min(len(x), len(y))
	var differences, sizes []float64
	for i := range pairs {
		if d := x[i] - y[i]; d != 0 {
			differences, sizes = append(differences, d), append(sizes, math.Abs(d))
		}
	}
	if len(sizes) == 0 {
		return Test{P: 1}, false
	}
	rank, ties := ranks(sizes)
	n, w := float64(len(rank)), 0.0
	for i, d := range differences {
		if d > 0 {
			w += rank[i]
		}
	}
	w, xHigher = min(w, n*(n+1)/2-w), w > n*(n+1)/4
	if pairs <= exactTiedPairs || pairs <= exactPairs && ties == 0 && len(rank) == pairs {
		return Test{w, min(1, 2*chanceOfAtMost(w, rank))}, xHigher
	}
	deviation := math.Sqrt((n*(n+1)*(2*n+1) - ties/2) / 24)
	return Test{w, 2 * distuv.UnitNormal.CDF((w-n*(n+1)/4)/deviation)}, xHigher
}

// chanceOfAtMost returns the chance that the ranks that fair coins choose sum to no more than w.
func chanceOfAtMost(w float64, rank []float64) float64 {
	ways := make([]float64, int(2*w)+1) // to each sum, counted in halves
	ways[0] = 1
	for _, r := range rank {
		for sum := len(ways) - 1; sum >= int(2*r); sum-- {
			ways[sum] += ways[sum-int(2*r)]
		}
	}
	return math.Ldexp(floats.Sum(ways), -len(rank))
}

// A Pair is Wilcoxon's test of two samples among several.
type Pair struct {
	A int `json:"a"` // index of a sample
	B int `json:"b"` // of a later one
	Test
	Adjusted float64 `json:"p_adjusted"` // by Bonferroni: P times the number of pairs, at most 1
	AHigher  bool    `json:"a_higher"`   // A's wins have the larger rank sum
}

// Pairwise runs Wilcoxon's test on every two of the samples.
func Pairwise(samples ...[]float64) []Pair {
	var pairs []Pair
	for a := range samples {
		for b := a + 1; b < len(samples); b++ {
			t, higher := wilcoxon(samples[a], samples[b])
			pairs = append(pairs, Pair{a, b, t, min(1, t.P*pairCount(len(samples))), higher})
		}
	}
	return pairs
}

func pairCount(samples int) float64 { return float64(samples * (samples - 1) / 2) }

// Needed returns the smallest sample size at which Pairwise can find, among so many
// samples, an adjusted P below Level: the case where one sample wins every time.
func Needed(samples int) int {
	n := 1
	for math.Ldexp(2*pairCount(samples), -n) >= Level {
		n++
	}
	return n
}

// McNemar applies McNemar's exact test to two classifiers, given the sorted examples that each labels wrongly.
// If they were equally good, each example that just one of them gets right would fall to either like a coin.
func McNemar(firstWrong, secondWrong []int) (onlyFirstRight, onlySecondRight int, p float64) {
	both := 0
	for _, example := range firstWrong {
		if _, found := slices.BinarySearch(secondWrong, example); found {
			both++
		}
	}
	onlyFirstRight, onlySecondRight = len(secondWrong)-both, len(firstWrong)-both
	if onlyFirstRight == onlySecondRight {
		return onlyFirstRight, onlySecondRight, 1
	}
	coins := distuv.Binomial{N: float64(onlyFirstRight + onlySecondRight), P: 0.5}
	return onlyFirstRight, onlySecondRight, min(1, 2*coins.CDF(float64(min(onlyFirstRight, onlySecondRight))))
}
