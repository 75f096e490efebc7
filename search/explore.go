package search

import (
	"context"
	"fmt"
	"slices"

	"github.com/nasgpu/nasgpu/search/study"
)

// largestRound bounds the checkpoints that wait on disk to be ranked.
const largestRound = 1000

// explore asks the strategy for round after round of candidates, and gives each new one its first training.
func (s *search) explore(ctx context.Context) error {
	d := s.design
	strategy := d.Space.strategy(s.Sampler, s.Seed)
	cache := map[string]*trial{}
	var leaders []*trial
	for round, asked := 0, 0; ; round++ {
		n, err := s.roundSize(round, asked)
		if err != nil {
			return err
		}
		genomes := strategy.Ask(n)
		members, fresh := s.lookUp(cache, genomes, round)
		if len(members) == 0 {
			return nil
		}
		if err := s.enter(fresh); err != nil {
			return err
		}
		if err := s.recordGeneration(strategy, round, members); err != nil {
			return err
		}
		total := float64(max(d.Candidates, asked+n))
		if err := s.train(ctx, stage{"candidates", float64(asked) / total, float64(asked+n) / total}, fresh, d.First); err != nil {
			return err
		}
		strategy.Tell(s.order(genomes, members))
		if asked += n; len(d.Rungs) > 0 {
			if leaders, err = s.thin(append(leaders, fresh...), d.Rungs[0]); err != nil {
				return err
			}
		}
		if len(genomes) < n {
			s.Log(fmt.Sprintf("the cost limits leave no more than %d architectures", len(s.trials)))
			return nil
		}
	}
}

func (s *search) roundSize(round, asked int) (int, error) {
	if s.Budget > 0 && s.Candidates == 0 && s.Generations == 0 {
		return decide(s, fmt.Sprint("size of round ", round), func() (int, error) { return s.affordable(asked), nil })
	}
	if s.Method == PBIL {
		return min(s.design.Population, s.design.Candidates-asked), nil
	}
	return min(largestRound, s.design.Candidates-asked), nil
}

// lookUp returns the trial of each genome, and those of them that are new.
func (s *search) lookUp(cache map[string]*trial, genomes []genome, round int) (members, fresh []*trial) {
	for _, g := range genomes {
		key := g.Key(s.design.Space.Width)
		if cache[key] == nil {
			cache[key] = s.newTrial(study.Candidate, g, s.design.Space.Width, round)
			fresh = append(fresh, cache[key])
		} else {
			s.saved++
		}
		members = append(members, cache[key])
	}
	return members, fresh
}

// order sorts genomes as their trials rank. Several genomes may share a trial.
func (s *search) order(genomes []genome, members []*trial) []genome {
	sharing := map[*trial][]genome{}
	for i, t := range members {
		sharing[t] = append(sharing[t], genomes[i])
	}
	var ranked []genome
	for _, t := range slices.Compact(s.rank(members)) {
		ranked = append(ranked, sharing[t]...)
	}
	return ranked
}

func (s *search) recordGeneration(strategy strategy, round int, members []*trial) error {
	p, ok := strategy.(*pbilStrategy)
	if !ok {
		return nil
	}
	g := study.Generation{Probabilities: p.vector[:]}
	for _, t := range members {
		g.Trials = append(g.Trials, t.ID)
	}
	return s.w.SetGeneration(round, g)
}

// halve trains ever fewer candidates for ever longer. Each rung is a whole cycle of the
// learning rate from the weights of the rung before, so that every comparison is of settled networks.
func (s *search) halve(ctx context.Context) error {
	alive, job := slices.Clone(s.trials), s.design.First
	for i, n := range s.design.Rungs {
		var err error
		if alive, err = s.thin(alive, n); err != nil || len(alive) < 2 {
			return err
		}
		left := len(s.design.Rungs) - i
		job.Recipe.Steps, job.Seed, job.Keep = 2*steps(job), job.Seed+1, left > 1 || s.Budget > 0
		if s.Budget > 0 {
			if job, err = s.fitRung(i+1, left, alive, job); err != nil || job.Recipe.Steps == 0 {
				return err
			}
		}
		if err := s.train(ctx, stage{fmt.Sprintf("best %d", len(alive)), 0, 1}, alive, job); err != nil {
			return err
		}
	}
	return nil
}
