package search

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/internal/search/evolve"
	"github.com/nasgpu/nasgpu/search/dna"
	"github.com/nasgpu/nasgpu/search/method"
	"github.com/nasgpu/nasgpu/search/pbil"
	"github.com/nasgpu/nasgpu/search/stages"
)

func problem(input arch.Shape, seed uint64) Problem {
	return Problem{
		Input:   input,
		Start:   method.Candidate{Genome: stages.Baseline(), Input: input},
		Sizes:   []arch.Shape{input},
		Classes: []string{"a", "b"},
		Train:   1000,
		Val:     200,
		Seed:    seed,
	}
}

// leastLoss runs a method for some rounds of ten on a made-up loss, and returns the least that it finds.
func leastLoss(t *testing.T, m Method, seed uint64, rounds int, loss func(Candidate) float64) float64 {
	t.Helper()
	p := problem(arch.Shape{H: 28, W: 28, C: 1}, seed)
	p.MaxMACs = math.MaxInt64 // for the whole space
	_, err := m.Start(p)
	must(t, err)
	least, trials := math.Inf(1), 0
	for range rounds {
		var results []Result
		if trials == 0 && reflect.TypeOf(m) == reflect.TypeFor[*evolve.Search]() { // as the scheduler enters it
			baseline := Candidate{Genome: stages.Baseline(), Input: p.Input}
			trials, results = 1, []Result{{Candidate: baseline, Trial: 1, Loss: loss(baseline)}}
		}
		for _, c := range m.Ask(10) {
			trials++
			c.Parent = cmp.Or(c.Parent, 1)
			results = append(results, Result{Candidate: c, Trial: trials, Loss: loss(c)})
		}
		slices.SortFunc(results, func(a, b Result) int { return cmp.Compare(a.Loss, b.Loss) })
		m.Tell(results)
		least = min(least, results[0].Loss)
	}
	return least
}

func TestTheMethodsBeatTheirRandomControls(t *testing.T) {
	for name, c := range map[string]struct {
		method func(random bool) Method
		loss   func(Candidate) float64
	}{
		PBIL: {func(random bool) Method { return &pbil.Search{Random: random} }, func(c Candidate) (loss float64) {
			for _, filters := range c.Genome.(pbil.Genome).Bits.Decode().Filters { // The best have 200.
				loss += math.Abs(float64(filters - 200))
			}
			return loss
		}},
		DNA: {func(random bool) Method { return &dna.Search{Random: random} }, func(c Candidate) float64 {
			loss := 10.0
			for _, l := range c.Genome.(dna.Genome).Layers(1) { // The best have many wide 5x5 convolutions.
				if l.Kernel == 5 {
					loss -= 0.5 + float64(l.Channels)/200
				}
			}
			return loss
		}},
	} {
		var learnt, random float64
		for seed := range uint64(5) {
			learnt += leastLoss(t, c.method(false), seed, 15, c.loss)
			random += leastLoss(t, c.method(true), seed, 15, c.loss)
		}
		if learnt > 0.7*random {
			t.Errorf("%s finds a loss of %.1f, and random draws %.1f", name, learnt/5, random/5)
		}
	}
}

func TestTheDefaultSearchCombinesWhatHelps(t *testing.T) {
	got := leastLoss(t, new(evolve.Search), 1, 12, func(c Candidate) float64 {
		g, loss := c.Genome.(stages.Genome), 1.0
		for _, helps := range []bool{g.Head == stages.Flat, g.Stages[stages.Early].Kernel == 5,
			g.Stages[stages.Last].Kind == stages.Inception} {
			if helps {
				loss /= 2
			}
		}
		return loss
	})
	if got != 0.125 {
		t.Errorf("the least loss is %g", got)
	}
}

func TestEveryShapeHasSoundCandidates(t *testing.T) {
	for _, shape := range []arch.Shape{{H: 1, W: 1, C: 1}, {H: 3, W: 200, C: 3},
		{H: 9, W: 5, C: 13}, {H: 512, W: 512, C: 3}} {
		for _, m := range []Method{new(dna.Search), &dna.Search{Depth: 5}, new(pbil.Search), new(evolve.Search)} {
			_, err := m.Start(problem(shape, 1))
			must(t, err)
			candidates := m.Ask(16)
			for _, c := range candidates {
				if _, err := c.Genome.Network(shape, 2, 0.5).Resolve(); err != nil {
					t.Errorf("%v, %v: %v", shape, c.Genome, err)
				}
			}
			if len(candidates) != 16 {
				t.Errorf("%v, %T: %d candidates", shape, m, len(candidates))
			}
		}
	}
}
