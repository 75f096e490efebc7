package dna

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/search/method"
)

// Name is that of the method.
const Name = "dna"

// A Search is the method that samples genomes from soups, never the same architecture twice.
// Zero fields take the quick preset's values, or the paper's.
type Search struct {
	Paper      bool
	Random     bool // learn nothing, as a control. The paper's search does not either
	Candidates int
	Depth      int     // the most layers
	Yield      float64 // the chance that two strands join
	Width      float64

	sampler
}

const (
	quickCandidates, quickDepth, quickWidth = 32, 10, 0.25
	paperCandidates, paperDepth             = 100, 24
	rounds                                  = 4 // of selection
	reductionFactor                         = 4 // successive halving keeps one in so many
)

// Start implements method.Method.
func (s *Search) Start(p method.Problem) (method.Plan, error) {
	plan := method.Plan{Candidates: s.Candidates, LeastShare: 0.25}
	depth, width, candidates := quickDepth, quickWidth, cmp.Or(s.Candidates, quickCandidates)
	if s.Paper {
		width, candidates = 1, cmp.Or(s.Candidates, paperCandidates)
		plan.Protocol, depth = paperProtocol(p)
	} else {
		plan.Protocol = method.Quick(p)
		for n := candidates; n > 2; {
			n = max(n/reductionFactor, 2)
			plan.Protocol.Rungs = append(plan.Protocol.Rungs, n)
		}
	}
	soup := PaperSoup(cmp.Or(s.Depth, depth))
	soup.Yield = cmp.Or(s.Yield, 1)
	if err := soup.Check(); err != nil {
		return plan, err
	}
	space := method.Space{Problem: p, Width: cmp.Or(s.Width, width)}
	newSampler := func(seed uint64, limits method.Limits) sampler {
		return sampler{
			space:   space,
			limits:  limits,
			soup:    soup,
			screens: !s.Paper,
			rng:     rand.New(rand.NewPCG(seed, 0)),
			seen:    map[uint64]bool{},
		}
	}
	space.Sample = func(n int, within method.Limits) (genomes []method.Genome) {
		unbiased := newSampler(0, within)
		for _, c := range unbiased.Ask(n) {
			genomes = append(genomes, c.Genome)
		}
		return genomes
	}
	if err := space.Check(); err != nil {
		return plan, err
	}
	limits := p.Limits
	if !s.Paper {
		limits = space.CheapestQuarter()
	}
	s.sampler = newSampler(p.Seed, limits)
	s.learns = !s.Paper && !s.Random
	plan.Space = space.Describe(fmt.Sprintf("of up to %d layers", soup.N), limits)
	if !p.Timed {
		plan.Candidates = candidates
	}
	if !p.Timed && !s.Paper {
		plan.Round = max(ints.CeilDiv(candidates, rounds), 2*populationSize)
	}
	return plan, nil
}

// paperProtocol also returns the paper's depth. Its gates and augmentation are for CIFAR-10, and suit no other data.
func paperProtocol(p method.Problem) (protocol *method.Protocol, depth int) {
	recipe, protocol, depth := train.PaperDNA(10, false), new(method.Protocol), paperDepth
	cifar := []string{"airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"}
	if p.Input == (arch.Shape{H: 32, W: 32, C: 3}) && slices.Equal(p.Classes, cifar) {
		recipe, depth = train.PaperDNA(60, true), 2*paperDepth
		protocol.Gates = []method.Gate{
			{Epoch: 10, Accuracy: 0.80},
			{Epoch: 20, Accuracy: 0.85},
			{Epoch: 45, Accuracy: 0.90},
		}
	}
	protocol.First = method.Training{Recipe: &recipe, Train: p.Train, Val: p.Val}
	protocol.Final = method.Training{Recipe: &recipe, Train: p.Train + p.Val} // It shares the first's epochs.
	return protocol, depth
}
