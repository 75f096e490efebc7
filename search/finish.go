package search

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

const (
	finalAttempts = 3 // winners that may fail in their final training before the search does
	worstMistakes = 24
	mistakeBytes  = 4 << 20 // the most that their pixels may take
	significance  = 0.05
)

// finish trains the winner at full length, or the next best if that fails, and delivers it.
func (s *search) finish(ctx context.Context) error {
	ranking := slices.DeleteFunc(s.rank(s.trials), (*trial).failed)
	if len(ranking) == 0 {
		return allFailed("no candidate could be trained", s.trials)
	}
	if err := s.prune(ranking[:min(finalAttempts, len(ranking))]); err != nil {
		return err
	}
	candidates := len(s.trials)
	for _, best := range ranking[:min(finalAttempts, len(ranking))] {
		finals, err := s.trainFinals(ctx, best)
		if err != nil {
			return err
		}
		if finals = slices.DeleteFunc(s.rank(finals), (*trial).failed); len(finals) > 0 {
			return s.deliver(ctx, best, finals)
		}
	}
	return allFailed("the final training failed", s.trials[candidates:])
}

func (s *search) trainFinals(ctx context.Context, best *trial) ([]*trial, error) {
	if s.Budget > 0 {
		return s.race(ctx, best)
	}
	finals := []*trial{s.newTrial(study.Final, best.genes, best.Width, 0)}
	if err := s.enter(finals); err != nil {
		return nil, err
	}
	return finals, s.train(ctx, stage{"final training", 0, 1}, finals, s.design.Final)
}

// leaders returns the first trial of each role.
func leaders(ranked []*trial) []*trial {
	var found []*trial
	for _, t := range ranked {
		if !t.failed() && !slices.ContainsFunc(found, func(f *trial) bool { return f.Role == t.Role }) {
			found = append(found, t)
		}
	}
	return found
}

// deliver saves the first of the ranked finals as the study's model. With that every choice
// is made, and only now does the search look at the test split.
func (s *search) deliver(ctx context.Context, best *trial, finals []*trial) error {
	tested := leaders(finals)
	tests, err := s.test(ctx, tested)
	if err != nil {
		return err
	}
	chosen, test := tested[0], tests[0]
	m, err := pool.Model(s.w, chosen.from)
	if err != nil {
		return err
	}
	m.Training.ValAccuracy, m.Training.TestAccuracy = cmp.Or(chosen.last().Val, best.last().Val).Accuracy, test.Accuracy
	content, err := m.Encode()
	if err != nil {
		return err
	}
	if err := s.w.PutModel(content); err != nil {
		return err
	}
	result := &study.Result{
		Best: best.ID, Delivered: chosen.ID, Network: m.Network, Saved: s.saved,
		Test: score(test), Confusion: test.Confusion(), Mistakes: s.mistakes(test),
	}
	if len(tests) == 2 {
		if chosen.Role == study.Baseline {
			slices.Reverse(tests)
		}
		result.Comparison = compare(tests[0], tests[1])
	}
	if err := s.w.SetResult(result); err != nil {
		return err
	}
	if s.advanced = true; s.Budget > 0 {
		return s.prune(finals) // A larger budget would go on from these.
	}
	return s.prune(nil)
}

// test scores the weights that some trials kept, unless an earlier start has.
func (s *search) test(ctx context.Context, trials []*trial) ([]train.Evaluation, error) {
	var jobs []pool.Job
	for _, t := range trials {
		if _, err := s.w.Get(pool.TestFile(testJob(t))); errors.Is(err, fs.ErrNotExist) {
			jobs = append(jobs, pool.Job{Name: testJob(t), From: t.from, Test: true})
		}
	}
	outcomes, err := s.aside(ctx, "testing", jobs)
	if err != nil {
		return nil, err
	}
	for _, o := range outcomes {
		if o.State.Failure() {
			return nil, fmt.Errorf("scoring the test split: %s", o.Error)
		}
	}
	evaluations := make([]train.Evaluation, len(trials))
	for i, t := range trials {
		content, err := s.w.Get(pool.TestFile(testJob(t)))
		if err == nil {
			err = json.Unmarshal(content, &evaluations[i])
		}
		if err != nil {
			return nil, fmt.Errorf("reading the test score of trial %d: %w", t.ID, err)
		}
	}
	return evaluations, nil
}

func testJob(t *trial) string { return t.from + "-test" }

func score(e train.Evaluation) study.Score { return study.Score{Accuracy: e.Accuracy, Loss: e.Loss} }

func (s *search) mistakes(test train.Evaluation) []study.Mistake {
	var all []study.Mistake
	for i, a := range test.Answers {
		if a.Predicted != a.Label {
			all = append(all, study.Mistake{
				Index: i, Label: int(a.Label), Predicted: int(a.Predicted), Probability: float64(a.Probability), Pixels: s.set.Test.Image(i),
			})
		}
	}
	slices.SortStableFunc(all, func(a, b study.Mistake) int { return cmp.Compare(b.Probability, a.Probability) })
	return all[:min(len(all), worstMistakes, mistakeBytes/s.set.Shape.Size())]
}

// compare applies McNemar's exact test: if the networks were equally good, each
// image that just one of them labels correctly would fall to either like a coin.
func compare(searched, baseline train.Evaluation) *study.Comparison {
	c := &study.Comparison{Searched: score(searched), Baseline: score(baseline), P: 1}
	for i, a := range searched.Answers {
		switch first, second := a.Predicted == a.Label, baseline.Answers[i].Predicted == a.Label; {
		case first && !second:
			c.OnlySearched++
		case second && !first:
			c.OnlyBaseline++
		}
	}
	if c.OnlySearched != c.OnlyBaseline {
		coins := distuv.Binomial{N: float64(c.OnlySearched + c.OnlyBaseline), P: 0.5}
		c.P = min(1, 2*coins.CDF(float64(min(c.OnlySearched, c.OnlyBaseline))))
	}
	verdict := "a difference that could be noise"
	if c.P < significance && c.OnlySearched > c.OnlyBaseline {
		verdict = "so the search beat the baseline by more than noise"
	} else if c.P < significance {
		verdict = "so the baseline beat the search by more than noise"
	}
	c.Verdict = fmt.Sprintf("On the test split the searched network scores %.2f%% and the baseline %.2f%%, %s (McNemar p = %.2g).",
		100*c.Searched.Accuracy, 100*c.Baseline.Accuracy, verdict, c.P)
	return c
}
