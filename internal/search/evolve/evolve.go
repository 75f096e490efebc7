// Package evolve is the default search. It starts from a portfolio of changes to the baseline,
// combines those that help, and then goes on changing the leaders at random.
//
// A search from random networks cannot catch up with a strong one in minutes, so
// this one never leaves its neighbourhood.
package evolve

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/nasgpu/nasgpu/search/method"
	"github.com/nasgpu/nasgpu/search/stages"
)

// A Search is the method.
type Search struct {
	Candidates int // if not 0, how many to try besides the baseline

	problem   method.Problem
	rng       *rand.Rand
	portfolio []change          // that have not been tried yet
	helpful   []change          // that have lowered a parent's loss, and wait to be made to the leader
	leaders   []method.Result   // best first
	losses    map[int]float64   // by trial
	asked     map[string]change // the last Ask's changes, by name
}

const (
	populationSize = 3
	// A change that lowers the loss by this share is tried on the leader too.
	minImprovement = 0.02
)

// Start implements method.Method.
func (s *Search) Start(p method.Problem) (method.Plan, error) {
	*s = Search{
		Candidates: s.Candidates, problem: p, rng: rand.New(rand.NewPCG(p.Seed, 0)),
		portfolio: portfolio(p), losses: map[int]float64{},
	}
	return method.Plan{Space: "that change its stages, head, size and augmentation", Candidates: s.Candidates}, nil
}

// An individual is a candidate as the changes see it.
type individual struct {
	method.Candidate
	stages.Genome
}

// individualOf returns false for a network from outside the space.
func individualOf(c method.Candidate) (individual, bool) {
	genome, ok := c.Genome.(stages.Genome)
	if c.Genome.String() == "baseline" {
		genome, ok = stages.Baseline(), true
	}
	return individual{c, genome}, ok
}

// Ask implements method.Method.
func (s *Search) Ask(n int) (batch []method.Candidate) {
	const maxRejected = 1000
	s.asked = map[string]change{}
	for rejected := 0; len(batch) < n && rejected < maxRejected; rejected++ {
		parent, c := s.next()
		child, _ := individualOf(parent.Candidate)
		child.Width = 0 // The scheduler fits it afresh.
		before := child
		c.apply(&child)
		child.Candidate.Genome = child.Genome
		child.Parent, child.Change = parent.Trial, c.name
		if _, repeated := s.asked[c.name]; !repeated && !s.alike(before, child) {
			s.asked[c.name] = c
			batch = append(batch, child.Candidate)
			rejected = 0
		}
	}
	return batch
}

// next returns a change and the result that it is to be made to.
func (s *Search) next() (parent method.Result, c change) {
	parent.Candidate = s.problem.Start
	if len(s.leaders) > 0 {
		parent = s.leaders[0]
	}
	switch {
	case len(s.helpful) > 0:
		c, s.helpful = s.helpful[0], s.helpful[1:]
	case len(s.portfolio) > 0:
		c, s.portfolio = s.portfolio[0], s.portfolio[1:]
	default:
		c = randomChange(s.problem, s.rng)
		if n := len(s.leaders); n > 0 { // a tournament of two
			parent = s.leaders[min(s.rng.IntN(n), s.rng.IntN(n))]
		}
	}
	return parent, c
}

func (s *Search) alike(a, b individual) bool {
	invariance := func(i individual) any { return *cmp.Or(i.Recipe.Invariance, &s.problem.Invariance) }
	return a.String() == b.String() && a.Input == b.Input && invariance(a) == invariance(b) &&
		a.Recipe.Strength == b.Recipe.Strength && a.Recipe.Rate == b.Recipe.Rate
}

// Tell implements method.Method.
func (s *Search) Tell(results []method.Result) {
	results = slices.DeleteFunc(slices.Clone(results), func(r method.Result) bool {
		_, own := individualOf(r.Candidate)
		_, known := s.losses[r.Trial]
		return r.Failed || !own || known
	})
	for _, r := range results {
		s.losses[r.Trial] = r.Loss
	}
	s.leaders = append(s.leaders, results...)
	slices.SortStableFunc(s.leaders, func(a, b method.Result) int { return cmp.Compare(a.Loss, b.Loss) })
	s.leaders = slices.Clone(s.leaders[:min(len(s.leaders), populationSize)])
	for _, r := range results {
		if c, ok := s.asked[r.Change]; ok && r.Trial != s.leaders[0].Trial && r.Loss < (1-minImprovement)*s.losses[r.Parent] {
			s.helpful = append(s.helpful, c)
		}
	}
}
