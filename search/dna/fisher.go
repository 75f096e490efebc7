package dna

import (
	"cmp"
	"hash/fnv"
	"math/rand/v2"
	"slices"

	"github.com/nasgpu/nasgpu/search/method"
)

// A fisher draws genomes from random soups at first, and then breeds those that did best.
type fisher struct {
	space  method.Space
	limits method.Limits
	soup   Soup
	sift   bool // vary the depth, and keep only promising genomes
	learns bool
	rng    *rand.Rand
	caught []Genome        // from the last soup, and not looked at yet
	seen   map[uint64]bool // hashes of keys
	best   []method.Result // the survivors of selection, best first
}

const (
	survivors = 4
	// patience is about how many layers are drawn in vain before the space is taken to be exhausted.
	patience = 400_000
	// One offspring in so many is a newcomer from a random soup.
	newcomers = 5
)

// Ask implements method.Method.
func (f *fisher) Ask(n int) (batch []method.Candidate) {
	for misses := 0; len(batch) < n && misses < patience/f.soup.N; misses++ {
		g, parent := f.draw(misses)
		if f.sift && !f.promising(g) {
			continue
		}
		key := fnv.New64a()
		key.Write([]byte(g.Key(f.space.Width)))
		if !f.seen[key.Sum64()] && f.limits.Admit(g.Network(f.space.Input, len(f.space.Classes), f.space.Width)) {
			f.seen[key.Sum64()], misses = true, 0
			batch = append(batch, method.Candidate{Genome: g, Width: f.space.Width, Parent: parent})
		}
	}
	return batch
}

// draw returns a genome, and the trial of its first parent if it has any.
func (f *fisher) draw(misses int) (g Genome, parent int) {
	const barren = 200 // misses, after which the survivors have no new offspring
	if len(f.best) > 1 && misses < barren && (misses > 0 || f.rng.IntN(newcomers) > 0) {
		// The better of two draws: a survivor is amplified by its rank.
		amplified := func() method.Result { return f.best[min(f.rng.IntN(len(f.best)), f.rng.IntN(len(f.best)))] }
		first, second := amplified(), amplified()
		a, _ := first.Genome.(Genome) // Tell keeps no other kind.
		b, _ := second.Genome.(Genome)
		return a.Cross(b, f.rng).Mutate(f.rng), first.Trial
	}
	if len(f.caught) == 0 {
		f.caught = f.soup.React(f.rng)
	}
	if g, f.caught = f.caught[0], f.caught[1:]; f.sift {
		g = g.Truncate(f.soup.N - f.rng.IntN(f.soup.N/2+1))
	}
	return g, 0
}

// Tell implements method.Method.
func (f *fisher) Tell(results []method.Result) {
	for _, r := range results {
		if _, own := r.Genome.(Genome); own && f.learns && !r.Failed {
			f.best = append(f.best, r)
		}
	}
	slices.SortStableFunc(f.best, func(a, b method.Result) int { return cmp.Compare(a.Loss, b.Loss) })
	f.best = slices.Clone(f.best[:min(len(f.best), survivors)])
}

// promising rules out chains that cannot do well: those that pool away the image before
// looking at it, pool what is already tiny, see too little of it, or end without a convolution.
func (f *fisher) promising(g Genome) bool {
	const (
		finestWasted = 32 // raw pixels may be pooled down to this side
		smallest     = 4  // a map of this side is not pooled
		largestLast  = 8
		fewestWide   = 3 // convolutions that are wider than a pixel
	)
	layers := g.Layers(f.space.Width)
	side, wide, pools := max(f.space.Input.H, f.space.Input.W), 0, 0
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
	return wide >= fewestWide && !layers[len(layers)-1].Pool && (side <= largestLast || pools >= min(f.soup.N/2, 5))
}
