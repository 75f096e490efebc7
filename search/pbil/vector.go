package pbil

import "math/rand/v2"

// The paper's size of a search.
const (
	PaperPopulation  = 10
	PaperGenerations = 20
)

const (
	pairs          = 3     // of a best and a worst individual, in each update
	rate           = 0.1   // towards a best individual
	negativeRate   = 0.075 // further, where it differs from its worst
	mutationChance = 0.05
	mutationShift  = 0.1
)

// A Vector holds the probability that each bit is 1.
type Vector [Length]float64

// NewVector returns the vector that a search starts from. Its samples are uniformly random.
func NewVector() Vector {
	var v Vector
	for i := range v {
		v[i] = 0.5
	}
	return v
}

// Sample draws one individual.
func (v *Vector) Sample(rng *rand.Rand) Bits {
	var b Bits
	for i, p := range v {
		b[i] = rng.Float64() < p
	}
	return b
}

// Update learns from a whole generation, ranked best first: it moves towards the three best,
// and further where each differs from its counterpart among the three worst. The very best
// moves it last, and so counts most. Fewer than six individuals give fewer pairs.
func (v *Vector) Update(ranked []Bits) {
	for r := min(pairs, len(ranked)/2) - 1; r >= 0; r-- {
		best, worst := ranked[r], ranked[len(ranked)-1-r]
		for i := range v {
			v.move(i, best[i], rate)
			if best[i] != worst[i] {
				v.move(i, best[i], negativeRate)
			}
		}
	}
}

// Mutate moves a few random probabilities in a random direction. It follows each Update.
func (v *Vector) Mutate(rng *rand.Rand) {
	for i := range v {
		if rng.Float64() < mutationChance {
			v.move(i, rng.IntN(2) == 1, mutationShift)
		}
	}
}

// move takes probability i a share of the way to a bit's value.
func (v *Vector) move(i int, bit bool, share float64) {
	target := 0.0
	if bit {
		target = 1
	}
	v[i] += float64(share * (target - v[i])) // the conversion forbids fusing, so every processor agrees
}
