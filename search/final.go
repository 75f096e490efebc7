package search

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/catalog"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

const (
	reportSeconds = 0.3  // for saving the model and writing the report
	reportShare   = 0.03 // of the budget, at most
	leastShare    = 0.01 // of the budget, that a final training gets even if the budget is spent
	allShare      = 0.12 // of the budget, for learning from every image
	starvedShare  = 0.2  // of the budget; a final training that gets less is reported
)

// finish trains the winner with all the time that is left, or the next best if that fails, and delivers it.
func (s *search) finish(ctx context.Context, ranked []*trial, findings []string) error {
	if s.Front > 1 {
		return s.finishFront(ctx, ranked[0], findings)
	}
	for _, best := range ranked[:min(finalAttempts, len(ranked))] {
		l, err := decide(s, fmt.Sprint("lineup for trial ", best.ID),
			func() (lineup, error) { return s.lineUp(best), nil })
		if err != nil {
			return err
		}
		members, err := s.trainFinal(ctx, best, l)
		if err != nil {
			return err
		}
		if len(members) > 0 {
			if note := provenance(best.candidate); note != "" {
				findings = slices.Insert(findings, 0, note)
			}
			return s.deliver(ctx, delivery{best: best, members: members, views: l.Views, findings: findings})
		}
	}
	return s.allFailed("the final training failed", study.Final)
}

// finishHeir goes on from an inherited trial's weights.
func (s *search) finishHeir(ctx context.Context, heir *trial) error {
	l := s.single(heir.candidate, s.imagesPerSecond(heir.candidate, heir))
	l.Polish = true
	members, err := s.trainFinal(ctx, heir, l)
	if err != nil || len(members) == 0 {
		return cmp.Or(err, s.allFailed("the final training failed", study.Final))
	}
	best := &trial{Trial: s.past.Trial(cmp.Or(s.inherited.Best, heir.ID))}
	return s.deliver(ctx, delivery{best: best, members: members, views: l.Views})
}

// trainFinal returns the members of the final model, or none if all have failed.
// Each later extension of the budget adds a leg, in which new trials go on from their weights.
func (s *search) trainFinal(ctx context.Context, best *trial, l lineup) ([]*trial, error) {
	c := best.candidate
	c.Width, c.Parent, c.Change = l.Width, best.ID, ""
	var runners, members []*trial
	for range l.Turns * l.AtOnce {
		runners = append(runners, s.newTrial(study.Final, c, 0))
	}
	before := 0.0
	if l.Polish && s.Base == nil {
		before = float64(best.last().Images)
	}
	for _, t := range runners {
		if l.Polish || isTransfer(c) {
			t.from = best.from
		}
	}
	for number := 1; ; number++ {
		budget, err := s.runLeg(ctx, runners, l, before)
		if err != nil {
			return nil, err
		}
		if ranked := s.rank(runners); len(ranked) > 0 {
			members = ranked[:min(len(ranked), l.Members)]
		} else if s.advanced && s.w.Tentative() { // The extension has gained nothing, so it can be tried again.
			return nil, s.allFailed("the further training failed", study.Final)
		}
		if budget >= s.budget() || len(members) == 0 {
			return members, nil
		}
		// A control, or a training on every image, may have followed the last leg.
		s.trials, err = decide(s, fmt.Sprint("trials before leg ", number),
			func() (int, error) { return max(s.trials, len(s.past.Trials)), nil })
		if err != nil {
			return nil, err
		}
		runners, before, s.warnings = nil, float64(members[0].last().Images), nil
		for _, m := range members {
			next := s.newTrial(study.Final, c, number)
			next.from, runners = m.from, append(runners, next)
		}
	}
}

// runLeg trains the runners, a turn at a time, and returns the budget that this has used up.
// Any that go on from weights have seen so many images before.
func (s *search) runLeg(ctx context.Context, runners []*trial, l lineup, before float64) (budget float64, err error) {
	name, turns := fmt.Sprint("leg of trial ", runners[0].ID), slices.Collect(slices.Chunk(runners, l.AtOnce))
	seconds, err := decide(s, name,
		func() (float64, error) { return max(s.budget()-s.clock()-l.Reserve, leastShare*s.budget()), nil })
	if err != nil {
		return 0, err
	}
	if err := s.enter(runners); err != nil {
		return 0, err
	}
	what := fmt.Sprintf("%s trains for %v at width %g: %s",
		subject(runners), duration(seconds), l.Width, catalog.Describe(runners[0].Trial))
	if err := s.announce(fmt.Sprintf("%.200s", what)); err != nil {
		return 0, err
	}
	job := s.fullJob(runners[0].candidate, seconds/float64(len(turns))*l.Speed, s.slice(len(runners) > l.Members))
	if t, ok := runners[0].candidate.Genome.(transfer); ok && runners[0].Round == 0 {
		job.Head = map[bool]pool.Head{false: pool.SoftHead, true: pool.NewHead}[t.grafted || job.Val > 0]
	}
	if before > 0 { // A short leg at the full rate would undo more than it adds.
		job.Recipe.Rate *= min(max(seconds/float64(len(turns))*l.Speed/before, 0.05), 1)
	}
	for i, turn := range turns {
		if s.Budget > 0 { // A resume can find more runners than slots, and then each has a part of the turn.
			left := (s.budget() - l.Reserve - s.clock()) / float64(
				(len(turns)-i)*divideUp(len(turn), pool.Slots(s.pool.Devices())),
			)
			job.Limit = max(left, leastShare*s.budget())
		}
		n := float64(len(turns))
		err := s.train(ctx, stage{"final training", float64(i) / n, float64(i+1) / n}, turn, func(t *trial) pool.Job {
			job.Seed, job.From = s.Seed+uint64(t.ID), t.from
			return job
		})
		if err != nil {
			return 0, err
		}
	}
	s.warnIfStarved(runners, l)
	return decide(s, "budget of "+name, func() (float64, error) { return s.budget(), nil })
}

// slice returns how many validation images a final training keeps back, to be scored and calibrated on.
// It needs some to choose among rivals, and can spare them if the data is large or the network small.
func (s *search) slice(rivals bool) int {
	const plenty = 20_000
	spare := (s.set.Train.Len() >= plenty && s.timing.Folds == 1 || s.timing.Compact) && s.Base == nil
	if !rivals && !spare {
		return 0
	}
	return min(max(s.set.Val.Len()/2, 1), enoughScored)
}

// fullJob returns the job of a training on all the images but a slice, which is expected to see so many.
func (s *search) fullJob(c Candidate, images float64, slice int) pool.Job {
	job := pool.Job{Train: s.set.Train.Len() + s.set.Val.Len() - slice, Val: slice, Folds: min(slice, 1), Keep: true}
	job.Recipe = s.recipe(c, job.Train, images)
	if job.Recipe.Epochs = train.MaxEpochs; s.Budget == 0 { // Otherwise its limit ends it.
		job.Recipe = seeing(job.Recipe, job.Train, images)
	}
	return job
}

func subject(runners []*trial) string {
	first, last := runners[0].ID, runners[len(runners)-1].ID
	if first == last {
		return fmt.Sprintf("the final model, trial %d,", first)
	}
	return fmt.Sprintf("the final model, of trials %d to %d,", first, last)
}

// trainingSeconds returns for how long some trials really trained, judging by the speed that they should have had.
func trainingSeconds(trials []*trial, speed float64) (seconds float64) {
	for _, t := range trials {
		seconds += float64(t.last().Images) / speed
	}
	return seconds
}

func (s *search) warnIfStarved(runners []*trial, l lineup) {
	seconds := trainingSeconds(runners, l.Speed) / float64(min(l.AtOnce, len(runners)))
	if s.Budget > 0 && runners[0].Round == 0 && s.inherited.Trials == 0 && seconds < starvedShare*s.budget() {
		s.warn(
			"Loading, set-up or a stall took most of the budget: the final model got the training of about %v of the %v. "+
				"To train it further: nasgpu resume DIR --budget %v",
			duration(seconds),
			s.Budget,
			max(2*s.Budget, duration(4*s.timing.Start)),
		)
	}
}
