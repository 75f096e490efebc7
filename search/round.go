package search

import (
	"context"
	"slices"

	"github.com/nasgpu/nasgpu/search/method"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

// maxRoundSize bounds the checkpoints that wait on disk to be ranked.
const maxRoundSize = 1000

// A round is some candidates that get their first training together.
type round struct {
	number int
	stage  stage
	seeded []Candidate // from the scheduler
	asked  []Candidate // from the method
	jobOf  func(*trial) pool.Job
}

// runRound trains those of a round's candidates that are new, tells the method of all, and returns the new trials.
func (s *search) runRound(ctx context.Context, r round) ([]*trial, error) {
	candidates := slices.Concat(r.seeded, r.asked)
	fresh, keys, err := s.createTrials(candidates, r.number)
	if err != nil {
		return nil, err
	}
	if learner, ok := s.Own.(method.Learner); ok && len(r.asked) > 0 {
		g := study.Generation{Probabilities: learner.Probabilities()}
		for _, k := range keys[len(r.seeded):] {
			g.Trials = append(g.Trials, int(s.cache[k].id))
		}
		if err := s.w.SetGeneration(s.firstGeneration()+r.number, g); err != nil {
			return nil, err
		}
	}
	if err := s.train(ctx, r.stage, fresh, r.jobOf); err != nil {
		return nil, err
	}
	s.Own.Tell(s.results(fresh, candidates, keys))
	return fresh, nil
}
