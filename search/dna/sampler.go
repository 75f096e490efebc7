package dna

import (
	"cmp"
	"hash/fnv"
	"math/rand/v2"
	"slices"

	"github.com/nasgpu/nasgpu/search/method"
)

// A sampler draws genomes from random soups at first, and then breeds those that did best.
type sampler struct {
	space      method.Space
	limits     method.Limits
	soup       Soup
	screens    bool // vary the depth, and keep only promising genomes
	learns     bool
	rng        *rand.Rand
	pending    []Genome        // from the last soup, and not looked at yet
	seen       map[uint64]bool // hashes of keys
	population []method.Result // the survivors of selection, best first
}

const (
	populationSize = 4
	// maxRejectedLayers is about how many layers are drawn in vain before the space is taken to be exhausted.
	maxRejectedLayers = 400_000
	// One offspring in so many is an immigrant from a random soup.
	immigrantOdds = 5
)

// Ask implements method.Method.
func (s *sampler) Ask(n int) (batch []method.Candidate) {
	for rejected := 0; len(batch) < n && rejected < maxRejectedLayers/s.soup.N; rejected++ {
		g, parent := s.draw(rejected)
		if s.screens && !s.promising(g) {
			continue
		}
		key := fnv.New64a()
		key.Write([]byte(g.Key(s.space.Width)))
		if !s.seen[key.Sum64()] && s.limits.Admit(g.Network(s.space.Input, len(s.space.Classes), s.space.Width)) {
			s.seen[key.Sum64()] = true
			rejected = 0
			batch = append(batch, method.Candidate{Genome: g, Width: s.space.Width, Parent: parent})
		}
	}
	return batch
}

// draw returns a genome, and the trial of its first parent if it has any.
func (s *sampler) draw(rejected int) (g Genome, parent int) {
	const maxRejectedOffspring = 200 // after so many, the survivors have no new offspring
	if len(s.population) > 1 && rejected < maxRejectedOffspring && (rejected > 0 || s.rng.IntN(immigrantOdds) > 0) {
		first, second := s.tournament(), s.tournament()
		a, _ := first.Genome.(Genome) // Tell keeps no other kind.
		b, _ := second.Genome.(Genome)
		return a.Cross(b, s.rng).Mutate(s.rng), first.Trial
	}
	if len(s.pending) == 0 {
		s.pending = s.soup.React(s.rng)
	}
	g, s.pending = s.pending[0], s.pending[1:]
	if s.screens {
		g = g.Truncate(s.soup.N - s.rng.IntN(s.soup.N/2+1))
	}
	return g, 0
}

// tournament returns the better of two random survivors.
func (s *sampler) tournament() method.Result {
	size := len(s.population)
	return s.population[min(s.rng.IntN(size), s.rng.IntN(size))]
}

// Tell implements method.Method.
func (s *sampler) Tell(results []method.Result) {
	for _, r := range results {
		if _, own := r.Genome.(Genome); own && s.learns && !r.Failed {
			s.population = append(s.population, r)
		}
	}
	slices.SortStableFunc(s.population, func(a, b method.Result) int { return cmp.Compare(a.Loss, b.Loss) })
	s.population = slices.Clone(s.population[:min(len(s.population), populationSize)])
}

// promising rules out chains that cannot do well: those that pool away the image before
// looking at it, pool what is already tiny, see too little of it, or end without a convolution.
func (s *sampler) promising(g Genome) bool {
	const (
		finestWasted = 32 // raw pixels may be pooled down to this side
		smallest     = 4  // a map of this side is not pooled
		largestLast  = 8
		fewestWide   = 3 // convolutions that are wider than a pixel
	)
	layers := g.Layers(s.space.Width)
	side, wide, pools := max(s.space.Input.H, s.space.Input.W), 0, 0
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
	endsInConvolution := !layers[len(layers)-1].Pool
	seesEnough := side <= largestLast || pools >= min(s.soup.N/2, 5)
	return wide >= fewestWide && endsInConvolution && seesEnough
}
