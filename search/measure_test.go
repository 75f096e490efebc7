package search

import (
	"cmp"
	"flag"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/devices"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

var benchData = flag.String("data", data.Sample, "the data set of the benchmarks")

func benchPool(b *testing.B) (*data.Set, pool.Pool) {
	b.Helper()
	set, err := data.Open(b.Context(), *benchData, data.Options{})
	must(b, err)
	devs, _, err := devices.Open("auto", devices.Options{})
	must(b, err)
	loaded := train.NewData(set)
	b.Cleanup(func() { must(b, cmp.Or(loaded.Close(), devices.Close(devs))) })
	return set, pool.NewLocal(devs, loaded)
}

// centredRanks gives tied values their mean rank.
func centredRanks(values []float64) []float64 {
	ranks := make([]float64, len(values))
	for i, v := range values {
		for _, other := range values {
			ranks[i] += float64(cmp.Compare(v, other))
		}
	}
	return ranks
}

// BenchmarkFirstRung reports how well the quick DNA preset's first training foretells the
// validation accuracy after an independent one that is six times as long.
func BenchmarkFirstRung(b *testing.B) {
	const candidates, longer = 24, 6
	set, p := benchPool(b)
	d, err := (&search{Options: Options{Settings: Settings{Method: DNA}}, set: set}).preset(train.Invariance{})
	must(b, err)
	scores := func(job pool.Job) (accuracies, gains []float64) {
		for _, g := range d.Space.sample(candidates) {
			job.Name, job.Network = "job", g.Network(d.Space.Input, d.Space.Classes, d.Space.Width)
			must(b, p.Run(b.Context(), []pool.Job{job}, &pool.Memory{}, func(e pool.Event) error {
				if e.Outcome != nil {
					accuracies, gains = append(accuracies, e.Outcome.Val.Accuracy), append(gains, -e.Outcome.Val.Loss)
				}
				return nil
			}))
		}
		return accuracies, gains
	}
	long := d.First
	long.Recipe.Steps, long.Seed, long.Val = longer*steps(long), long.Seed+1, set.Val.Len()
	for b.Loop() {
		truth, _ := scores(long)
		accuracies, gains := scores(d.First)
		b.ReportMetric(100*stat.Mean(truth, nil), "mean-%")
		b.ReportMetric(100*slices.Max(truth), "best-%")
		for name, first := range map[string][]float64{"accuracy": accuracies, "loss": gains} {
			b.ReportMetric(stat.Correlation(centredRanks(first), centredRanks(truth), nil), "spearman-by-"+name)
			var kept []float64
			for i, v := range first {
				if v >= slices.Sorted(slices.Values(first))[candidates-candidates/thinning] {
					kept = append(kept, truth[i])
				}
			}
			b.ReportMetric(100*stat.Mean(kept, nil), "kept-by-"+name+"-%")
		}
	}
}

// BenchmarkPBILAgainstRandom runs the quick preset and its control once for each seed from 1, and logs what they found.
func BenchmarkPBILAgainstRandom(b *testing.B) {
	set, p := benchPool(b)
	for seed := uint64(1); b.Loop(); seed++ {
		for _, sampler := range []string{PBIL, Random} {
			s, err := Run(b.Context(), set, p, Options{Settings: Settings{Method: PBIL, Sampler: sampler, Seed: seed}, Dir: b.TempDir()})
			must(b, err)
			loss := func(t study.Trial) float64 { return t.Runs[0].Outcome.Val.Loss }
			var all, last []float64
			for _, t := range s.Candidates() {
				all = append(all, loss(t))
			}
			for _, id := range s.Generations[len(s.Generations)-1].Trials {
				last = append(last, loss(s.Trial(id)))
			}
			b.Logf("seed %d, %s: lowest loss %.4f, last generation's mean %.4f, test %.2f%%, %.0f s",
				seed, sampler, slices.Min(all), stat.Mean(last, nil), 100*s.Result.Test.Accuracy, s.Seconds)
		}
	}
}
