package train

import (
	"math/rand/v2"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/internal/engine/random"
)

// key folds the job's seed into the 32 bits that devices take, differently for each use.
func (j *Job) key(use int) uint32 {
	return random.Key(uint32(j.Seed)^random.Mix(uint32(j.Seed>>32)), use)
}

const (
	useWeights = iota
	useFlips
	useDropout
)

// batch returns the examples in a step: at least two, since batch norm needs a variance.
func (j *Job) batch() int { return max(2, min(j.Recipe.Batch, len(j.Examples))) }

func (j *Job) stepsPerEpoch() int { return (len(j.Examples) + j.batch() - 1) / j.batch() }

// picks returns one epoch's examples, shuffled and augmented. The first ones come again to fill the last batch.
func (j *Job) picks(epoch int) []engine.Pick {
	rng := rand.New(rand.NewPCG(j.Seed, uint64(epoch)+1))
	order := rng.Perm(len(j.Examples))
	picks := make([]engine.Pick, j.stepsPerEpoch()*j.batch())
	for i := range picks {
		picks[i].Index = j.Examples[order[i%len(order)]]
	}
	j.Recipe.Augment(picks, j.Network.Input, rng, j.key(useFlips), epoch)
	return picks
}

// steps returns n steps, the first being number done (from 0), that would carry the schedule from
// position to its end in left steps. It also returns the position that they reach.
func (j *Job) steps(done, n, left int, position float64) ([]engine.Step, float64) {
	steps, seed := make([]engine.Step, n), j.key(useDropout)
	for i := range steps {
		stride := (1 - position) / float64(left-i)
		steps[i] = engine.Step{Rate: float32(j.Recipe.rate(position + stride/2)), Seed: random.Key(seed, done+i)}
		steps[i].Unbias1, steps[i].Unbias2 = j.Recipe.Optimizer.Unbias(done + i + 1)
		position += stride
	}
	if n == left {
		position = 1
	}
	return steps, position
}
