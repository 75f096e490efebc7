package search

import (
	"math/rand/v2"
	"slices"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/search/dna"
	"github.com/nasgpu/nasgpu/search/pbil"
)

// A genome is an architecture at no particular width.
type genome interface {
	String() string
	// Key is the same for genomes that decode alike.
	Key(width float64) string
	Network(input arch.Shape, classes int, width float64) *arch.Network
}

// A strategy proposes architectures and learns from their ranking. It never sees a tensor,
// and what it proposes follows from its seed and what it has been told.
type strategy interface {
	// Ask returns n genomes, or fewer if the space has no more to offer.
	Ask(n int) []genome
	// Tell takes the last Ask's genomes, best first.
	Tell(ranked []genome)
}

// patience is about how many layers a strategy draws in vain before it takes its space to be exhausted.
const patience = 400_000

// dnaStrategy fishes genomes out of one soup after another, never the same architecture twice.
type dnaStrategy struct {
	space
	rng  *rand.Rand
	soup []dna.Genome
	seen map[string]bool
}

func (s *dnaStrategy) Ask(n int) []genome {
	var batch []genome
	for misses := 0; len(batch) < n && misses < patience/s.Depth; misses++ {
		if len(s.soup) == 0 {
			soup := dna.PaperSoup(s.Depth)
			soup.Yield = s.Yield
			s.soup = soup.React(s.rng)
		}
		g := s.soup[0]
		if s.soup = s.soup[1:]; s.Sift {
			if g = g.Truncate(s.Depth - s.rng.IntN(s.Depth/2+1)); !s.promising(g) {
				continue
			}
		}
		if key := g.Key(s.Width); !s.seen[key] && s.admits(g, s.Width) {
			s.seen[key], batch, misses = true, append(batch, g), 0
		}
	}
	return batch
}

func (*dnaStrategy) Tell([]genome) {}

// promising rules out chains that cannot do well: those that pool away the image before
// looking at it, pool what is already tiny, see too little of it, or end without a convolution.
func (s *dnaStrategy) promising(g dna.Genome) bool {
	const (
		finestWasted = 32 // raw pixels may be pooled down to this side
		smallest     = 4  // a map of this side is not pooled
		largestLast  = 8
		fewestWide   = 3 // convolutions that are wider than a pixel
	)
	layers := g.Layers(s.Width)
	side, wide, pools := max(s.Input.H, s.Input.W), 0, 0
	for _, l := range layers {
		switch {
		case l.Pool && (side <= smallest || wide == 0 && side < 2*finestWasted):
			return false
		case l.Pool:
			side, pools = (side+1)/2, pools+1
		case l.Kernel > 1:
			wide++
		case wide == 0:
			return false
		}
	}
	return wide >= fewestWide && !layers[len(layers)-1].Pool && (side <= largestLast || pools >= min(s.Depth/2, 5))
}

// pbilStrategy draws each generation from a vector of probabilities, which the random control leaves at one half.
type pbilStrategy struct {
	space
	rng    *rand.Rand
	vector pbil.Vector
	learns bool
}

func (s *pbilStrategy) Ask(n int) []genome {
	const layers = 40
	var batch []genome
	for misses := 0; len(batch) < n && misses < patience/layers; misses++ {
		if g := (pbil.Genome{Bits: s.vector.Sample(s.rng), Form: s.Form}); s.admits(g, s.Width) {
			batch, misses = append(batch, g), 0
		}
	}
	return batch
}

func (s *pbilStrategy) Tell(ranked []genome) {
	if !s.learns {
		return
	}
	var bits []pbil.Bits
	for _, g := range ranked {
		if g, ok := g.(pbil.Genome); ok {
			bits = append(bits, g.Bits)
		}
	}
	s.vector.Update(bits)
	s.vector.Mutate(s.rng)
}

// A named is the genome of one of package arch's own networks.
type named struct {
	name  string
	build func(input arch.Shape, classes int, width float64) *arch.Network
}

func (n named) String() string     { return n.name }
func (n named) Key(float64) string { return n.name }
func (n named) Network(input arch.Shape, classes int, width float64) *arch.Network {
	return n.build(input, classes, width)
}

// baseline returns the network that a budget trains beside the winner. A version 1 study keeps its own.
func (d design) baseline() genome {
	if d.Invariance == nil {
		return named{arch.ResidualName, arch.Residual}
	}
	return named{arch.BaselineName, arch.Baseline}
}

// A space is the set of architectures that a strategy draws from.
type space struct {
	Input   arch.Shape
	Classes int
	Width   float64
	limits

	Depth int // of DNA genomes; 0 for PBIL
	Yield float64
	Sift  bool // vary the depth, and keep only promising genomes

	Form pbil.Form
}

// limits bound a network's cost where they are not 0.
type limits struct{ MaxParams, MaxMACs int64 }

func (l limits) allow(params, macs int64) bool {
	return (l.MaxParams == 0 || params <= l.MaxParams) && (l.MaxMACs == 0 || macs <= l.MaxMACs)
}

func (sp space) strategy(sampler string, seed uint64) strategy {
	rng := rand.New(rand.NewPCG(seed, 0))
	if sp.Depth > 0 {
		return &dnaStrategy{space: sp, rng: rng, seen: map[string]bool{}}
	}
	return &pbilStrategy{space: sp, rng: rng, vector: pbil.NewVector(), learns: sampler != Random}
}

// sample returns up to n genomes that are typical of the space, the same ones for every seed.
func (sp space) sample(n int) []genome { return sp.strategy(Random, 0).Ask(n) }

// cost returns zeros for a network that is past the limits of package arch.
func (sp space) cost(g genome, width float64) (params, macs int64) {
	nodes, _ := g.Network(sp.Input, sp.Classes, width).Resolve()
	return nodes.Cost()
}

func (sp space) admits(g genome, width float64) bool {
	params, macs := sp.cost(g, width)
	return params > 0 && sp.allow(params, macs)
}

// costs returns those of n typical networks of the space without its limits, each list sorted.
func (sp space) costs(n int) (params, macs []int64) {
	sp.limits = limits{}
	for _, g := range sp.sample(n) {
		p, m := sp.cost(g, sp.Width)
		params, macs = append(params, p), append(macs, m)
	}
	slices.Sort(params)
	slices.Sort(macs)
	return params, macs
}
