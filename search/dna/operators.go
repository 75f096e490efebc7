package dna

import (
	"math/rand/v2"
	"slices"
)

// Cross returns g's strands up to a random junction, and other's from there on.
// A head says where its strand lies, so any tail of one chain pairs with the next head of the other.
func (g Genome) Cross(other Genome, rng *rand.Rand) Genome {
	junction := 1 + rng.IntN(min(len(g.Strands), len(other.Strands)))
	return Genome{g.N, slices.Concat(g.Strands[:junction], other.Strands[junction:])}
}

// Mutate returns g with one fragment of one strand drawn afresh, or now and then with a strand more or less.
func (g Genome) Mutate(rng *rand.Rand) Genome {
	strands, at := slices.Clone(g.Strands), rng.IntN(len(g.Strands))
	fresh := randomStrand(rng, at)
	switch rng.IntN(6) {
	case 0:
		strands[at].Type = fresh.Type
	case 1:
		strands[at].Kernel = fresh.Kernel
	case 2:
		strands[at].Channels = fresh.Channels
	case 3:
		strands[at].Skip = fresh.Skip
	case 4:
		return g.Truncate(len(strands) - 1)
	default:
		if len(strands) < g.N {
			strands = append(strands, randomStrand(rng, len(strands)))
		}
	}
	return Genome{g.N, strands}
}
