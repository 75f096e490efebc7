package compare_test

import (
	"context"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/compare"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

const (
	diverges = -1
	tooLarge = -2
)

// scripted is a pool that ends its jobs last first. It holds, by
// genome and seed, how many of 100 images a job gets right.
type scripted map[string][]int

func (scripted) Devices() []study.Device { return nil }

func (s scripted) Run(_ context.Context, jobs []pool.Job, _ pool.Store, report func(pool.Event) error) error {
	for _, job := range slices.Backward(jobs) {
		right := s[job.Network.Genome][job.Seed-1]
		outcome := study.Outcome{State: study.Done, Val: &study.Score{Accuracy: float64(right) / 100}}
		switch right {
		case diverges:
			outcome = study.Outcome{State: study.Diverged}
		case tooLarge:
			outcome = study.Outcome{State: study.TooLarge, Error: "out of memory"}
		}
		if err := report(pool.Event{Job: job.Name, Outcome: &outcome}); err != nil {
			return err
		}
	}
	return nil
}

func run(t *testing.T, rights ...[]int) (*compare.Result, error) {
	var entries []compare.Entry
	p := scripted{}
	for i, right := range rights {
		net := arch.New("abc"[i:i+1], arch.Shape{H: 2, W: 2, C: 1}, 2)
		net.Append(arch.Layer{Op: arch.Dense})
		entries, p[net.Genome] = append(entries, compare.Entry{Name: net.Genome, Network: net}), right
	}
	return compare.Train(t.Context(), p, &train.Data{Val: make([]int32, 100)}, entries,
		compare.Options{FirstSeed: 1, Seeds: len(rights[0])})
}

func TestVerdicts(t *testing.T) {
	low, high, mixed := []int{91, 92, 90, 93, 91, 92, 94}, []int{95, 97, 96, 94, 98, 94, 97},
		[]int{92, 90, 93, 89, 96, 92, 88}
	for want, rights := range map[string][][]int{
		"At the 5% level, b is better than a.": {low, high},
		"At the 5% level, a is better than b.": {low, slices.Repeat([]int{diverges}, 7)},
		"At the 5% level, b is better than a; b is better than c; no other pair differs significantly.": {low, high, mixed},
		"No difference is significant at the 5% level over 7 seeds.":                                    {low, mixed},
		"3 architectures need at least 7, not 6.": {low[:6],
			high[:6], mixed[:6]},
		"differ as a group, but 7 seeds show no significant": {low,
			{95, 97, 96, 97, 98, 97, diverges}},
		"only one architecture": {low[:1]},
	} {
		if r, err := run(t, rights...); err != nil || !strings.Contains(r.Verdict, want) {
			t.Errorf("got %+v, %v; want %q", r, err, want)
		}
	}
}

func TestEqualDifferencesTie(t *testing.T) {
	r, err := run(t, []int{94, 56, 30}, []int{93, 57, 29}) // As fractions, the three differences are not of one size.
	if err != nil {
		t.Fatal(err)
	}
	if w := r.Pairs[0].Statistic; w != 2 {
		t.Errorf("W is %g, not the shared rank 2", w)
	}
	a := r.Architectures[0]
	if near := math.Abs(a.Std-math.Sqrt(1036)/100) < 1e-12; !near || a.Mean != 0.6 ||
		a.Min != 0.3 || a.Max != 0.94 || a.Runs[2].Seed != 3 || a.Params != 10 {
		t.Errorf("summary %+v", a)
	}
}

func TestARunThatCannotStartIsNotAScore(t *testing.T) {
	if _, err := run(t, []int{90}, []int{tooLarge}); err == nil || err.Error() != "b: out of memory" {
		t.Errorf("got %v", err)
	}
}
