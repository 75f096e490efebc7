// Package suite draws the networks of the benchmarks from a seed, so that no code can be tuned to them.
package suite

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/internal/engine/bench"
	"github.com/nasgpu/nasgpu/search/dna"
	"github.com/nasgpu/nasgpu/search/pbil"
)

const (
	classes = 10
	// draws is how many genomes a case is the median of, by cost. Single ones vary a hundredfold.
	draws = 15
)

// Options choose the networks. Each of the others replaces every case's own setting, if it is not zero.
type Options struct {
	Seed  uint64
	Input arch.Shape
	Batch int
	Width float64
}

// A space is a kind of genome with the images and recipe that it is timed on.
type space struct {
	name  string
	depth int // of DNA; 0 for PBIL
	input arch.Shape
	width float64
	batch int
}

func square(side, channels int) arch.Shape { return arch.Shape{H: side, W: side, C: channels} }

func (s space) with(o Options) space {
	s.input, s.width, s.batch = cmp.Or(o.Input, s.input), cmp.Or(o.Width, s.width), cmp.Or(o.Batch, s.batch)
	return s
}

// recipe is the paper's, for one epoch. DNA augments colour images.
func (s space) recipe() train.Recipe {
	r := train.PaperPBIL(1)
	if s.depth > 0 {
		r = train.PaperDNA(1, s.input.C > 1)
	}
	r.Batch = s.batch
	return r
}

func (s space) draw(rng *rand.Rand, n int) []*arch.Network {
	nets, uniform := make([]*arch.Network, n), pbil.NewVector()
	for i := range nets {
		if s.depth > 0 {
			nets[i] = dna.Random(rng, s.depth).Network(s.input, classes, s.width)
		} else {
			nets[i] = pbil.Genome{Bits: uniform.Sample(rng)}.Network(s.input, classes, s.width)
		}
	}
	return nets
}

// Cases returns one network of middling cost from each kind of search.
func Cases(o Options) []bench.Case {
	var cases []bench.Case
	for i, s := range []space{
		{"dna12", 12, square(28, 1), 1, 128},
		{"dna24", 24, square(32, 3), 1, 128},
		{"dna48", 48, square(32, 3), 1, 128},
		{"pbil", 0, square(28, 1), 1, 64},
		{"dna24-narrow", 24, square(32, 3), 0.25, 128},
		{"pbil-narrow", 0, square(28, 1), 0.25, 64},
		{"dna16-96px", 16, square(96, 3), 0.5, 32},
	} {
		s = s.with(o)
		nets := s.draw(rand.New(rand.NewPCG(o.Seed, uint64(i))), draws)
		costs := map[*arch.Network]int64{}
		for _, net := range nets {
			nodes, _ := net.Resolve() // one that is too large counts as free, and says why if it is timed
			_, costs[net] = nodes.Cost()
		}
		slices.SortStableFunc(nets, func(a, b *arch.Network) int { return cmp.Compare(costs[a], costs[b]) })
		cases = append(cases, bench.Case{Name: s.name, Recipe: s.recipe(), Network: nets[draws/2]})
	}
	return cases
}

// Searches returns n unfiltered random candidates of each search, with the papers' numbers of images.
func Searches(o Options, n int) []bench.Search {
	search := func(s space, stream uint64, training, validation int) bench.Search {
		s = s.with(o)
		nets := s.draw(rand.New(rand.NewPCG(o.Seed, stream)), n)
		return bench.Search{Name: s.name, Recipe: s.recipe(), Train: training, Val: validation, Networks: nets}
	}
	return []bench.Search{
		search(space{"dna", 24, square(32, 3), 1, 128}, 100, 45_000, 5_000),
		search(space{"pbil", 0, square(28, 1), 1, 64}, 101, 10_000, 10_000),
	}
}

// CaseOf returns a case for any network, trained like those of its search, or else like DNA's.
// A batch of 0 means the paper's.
func CaseOf(name string, net *arch.Network, batch int) bench.Case {
	s := space{depth: 1, input: net.Input, batch: cmp.Or(batch, 128)}
	if strings.HasPrefix(net.Genome, pbil.Prefix) {
		s.depth, s.batch = 0, cmp.Or(batch, 64)
	}
	return bench.Case{Name: name, Recipe: s.recipe(), Network: net}
}
