package dna

import (
	"fmt"
	"math/rand/v2"
)

// MaxStrands limits the strands of one soup, over all positions.
const MaxStrands = 10_000_000

// A Soup is a mixture of random strands that join into genomes.
type Soup struct {
	N       int     // the maximum depth
	Strands int     // how many are made for each of the N positions
	Yield   float64 // the chance that a tail joins a head it pairs with; below 1, chains end early
}

// PaperSoup returns the soup of 100 strands for each position in which every junction joins.
func PaperSoup(n int) Soup { return Soup{N: n, Strands: 100, Yield: 1} }

// Check reports a setting that is out of range.
func (s Soup) Check() error {
	if err := checkDepth(s.N); err != nil {
		return err
	}
	if s.Strands < 1 || s.Strands > MaxStrands/s.N {
		return fmt.Errorf("a soup of depth %d takes 1 to %d strands for each position, not %d",
			s.N, MaxStrands/s.N, s.Strands)
	}
	if s.Yield > 0 && s.Yield <= 1 {
		return nil
	}
	return fmt.Errorf("the yield must be above 0 and at most 1, not %g", s.Yield)
}

// React makes the strands, lets each tail take a random free strand whose head pairs with it, and
// returns the chains that start at layer 0: s.Strands of them, in random order. s must pass Check.
func (s Soup) React(rng *rand.Rand) []Genome {
	free := map[Fragment][]Strand{} // by head
	for position := range s.N {
		for range s.Strands {
			strand := randomStrand(rng, position)
			free[strand.Head] = append(free[strand.Head], strand)
		}
	}
	take := func(head Fragment) Strand {
		strands := free[head]
		i, last := rng.IntN(len(strands)), len(strands)-1
		strands[i], strands[last] = strands[last], strands[i]
		free[head] = strands[:last]
		return strands[last]
	}
	genomes := make([]Genome, s.Strands)
	for i := range genomes {
		chain := []Strand{take(0)}
		for {
			partner := chain[len(chain)-1].Tail.Complement()
			if len(free[partner]) == 0 || rng.Float64() >= s.Yield {
				break
			}
			chain = append(chain, take(partner))
		}
		genomes[i] = Genome{s.N, chain}
	}
	return genomes
}

// Random returns one genome of n layers, distributed as those of a soup whose yield is 1.
func Random(rng *rand.Rand, n int) Genome { return Soup{N: n, Strands: 1, Yield: 1}.React(rng)[0] }
