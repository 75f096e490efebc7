package search

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/search/catalog"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

const (
	reportSeconds = 0.3  // for saving the model and writing the report
	reportShare   = 0.03 // of the budget, at most
	minShare      = 0.01 // of the budget, that a final training gets even if the budget is spent
	allShare      = 0.12 // of the budget, for learning from every image
	starvedShare  = 0.2  // of the budget; a final training that gets less is reported
)

// finish trains the winner with all the time that is left, or the next best if that fails, and delivers it.
func (s *search) finish(ctx context.Context, ranked []*trial, findings []string) error {
	if s.Front > 1 {
		return s.finishFront(ctx, ranked[0], findings)
	}
	for _, best := range ranked[:min(finalAttempts, len(ranked))] {
		l, err := decideOnce(s, fmt.Sprint("lineup for trial ", best.ID),
			func() (finalPlan, error) { return s.planFinal(best), nil })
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

// finishInherited goes on from an inherited trial's weights.
func (s *search) finishInherited(ctx context.Context, warmStart *trial) error {
	l := s.planSingle(warmStart.candidate, s.imagesPerSecond(warmStart.candidate, warmStart))
	l.Polish = true
	members, err := s.trainFinal(ctx, warmStart, l)
	if err != nil || len(members) == 0 {
		return cmp.Or(err, s.allFailed("the final training failed", study.Final))
	}
	best := &trial{Trial: s.past.Trial(cmp.Or(s.inherited.Best, warmStart.ID))}
	return s.deliver(ctx, delivery{best: best, members: members, views: l.Views})
}

// trainFinal returns the members of the final model, or none if all have failed.
// Each later extension of the budget adds a leg, in which new trials go on from their weights.
func (s *search) trainFinal(ctx context.Context, best *trial, l finalPlan) ([]*trial, error) {
	c := best.candidate
	c.Width, c.Parent, c.Change = l.Width, best.ID, ""
	var trials, members []*trial
	for range l.Turns * l.AtOnce {
		trials = append(trials, s.newTrial(study.Final, c, 0))
	}
	before := 0.0
	if l.Polish && s.Base == nil {
		before = float64(best.last().Images)
	}
	for _, t := range trials {
		if l.Polish || isTransfer(c) {
			t.from = best.from
		}
	}
	for number := 1; ; number++ {
		budget, err := s.runLeg(ctx, trials, l, before)
		if err != nil {
			return nil, err
		}
		if ranked := s.rank(trials); len(ranked) > 0 {
			members = ranked[:min(len(ranked), l.Members)]
		} else if s.caughtUp && s.w.Tentative() { // The extension has gained nothing, so it can be tried again.
			return nil, s.allFailed("the further training failed", study.Final)
		}
		if budget >= s.budget() || len(members) == 0 {
			return members, nil
		}
		// A control, or a training on every image, may have followed the last leg.
		s.trials, err = decideOnce(s, fmt.Sprint("trials before leg ", number),
			func() (int, error) { return max(s.trials, len(s.past.Trials)), nil })
		if err != nil {
			return nil, err
		}
		before = float64(members[0].last().Images)
		trials, s.warnings = nil, nil
		for _, m := range members {
			next := s.newTrial(study.Final, c, number)
			next.from = m.from
			trials = append(trials, next)
		}
	}
}

// runLeg trains some final trials, a turn at a time, and returns the budget that this has used up.
// Any that go on from weights have seen so many images before.
func (s *search) runLeg(ctx context.Context, trials []*trial, l finalPlan, before float64) (budget float64, err error) {
	name := fmt.Sprint("leg of trial ", trials[0].ID)
	seconds, err := decideOnce(s, name, func() (float64, error) {
		return max(s.budget()-s.clock()-l.Reserve, minShare*s.budget()), nil
	})
	if err != nil {
		return 0, err
	}
	if err := s.recordTrials(trials); err != nil {
		return 0, err
	}
	what := fmt.Sprintf("%s trains for %v at width %g: %s",
		describeFinalTrials(trials), duration(seconds), l.Width, catalog.Describe(trials[0].Trial))
	if err := s.announce(fmt.Sprintf("%.200s", what)); err != nil {
		return 0, err
	}
	turns := slices.Collect(slices.Chunk(trials, l.AtOnce))
	images := seconds / float64(len(turns)) * l.Speed
	job := s.fullJob(trials[0].candidate, images, s.holdoutSize(len(trials) > l.Members))
	if t, ok := trials[0].candidate.Genome.(transfer); ok && trials[0].Round == 0 {
		job.Head = pool.SoftHead
		if t.newStage || job.Val > 0 {
			job.Head = pool.NewHead
		}
	}
	if before > 0 {
		job.Recipe.Rate *= warmRestartFactor(images, before)
	}
	for i, turn := range turns {
		if s.Budget > 0 { // A resume can find more trials than slots, and then each has a part of the turn.
			waves := (len(turns) - i) * ints.CeilDiv(len(turn), pool.Slots(s.pool.Devices()))
			left := s.budget() - l.Reserve - s.clock()
			job.Limit = max(left/float64(waves), minShare*s.budget())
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
	s.warnIfStarved(trials, l)
	return decideOnce(s, "budget of "+name, func() (float64, error) { return s.budget(), nil })
}

// warmRestartFactor scales the learning rate of a training on some images that goes on from one on earlier images.
// A short one at the full rate would undo more than it adds.
func warmRestartFactor(images, earlier float64) float64 {
	const minFactor = 0.05
	return min(max(images/earlier, minFactor), 1)
}

// holdoutSize returns how many validation images a final training keeps back, to be scored and calibrated on.
// It needs some to choose among rivals, and can spare them if the data is large or the network small.
func (s *search) holdoutSize(rivals bool) int {
	const plenty = 20_000
	largeData := s.set.Train.Len() >= plenty && s.timing.Folds == 1
	spare := (largeData || s.timing.Compact) && s.Base == nil
	if !rivals && !spare {
		return 0
	}
	return min(max(s.set.Val.Len()/2, 1), enoughHeldOut)
}

// fullJob returns the job of a training on all but a holdout of the images. It is expected to see so many.
func (s *search) fullJob(c Candidate, images float64, holdout int) pool.Job {
	job := pool.Job{Train: s.trainValLen() - holdout, Val: holdout, Folds: min(holdout, 1), Keep: true}
	job.Recipe = s.recipe(c, job.Train, images)
	job.Recipe.Epochs = train.MaxEpochs
	if s.Budget == 0 { // Otherwise its limit ends it.
		job.Recipe = withImages(job.Recipe, job.Train, images)
	}
	return job
}

func describeFinalTrials(trials []*trial) string {
	first, last := trials[0].ID, trials[len(trials)-1].ID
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

func (s *search) warnIfStarved(trials []*trial, l finalPlan) {
	seconds := trainingSeconds(trials, l.Speed) / float64(min(l.AtOnce, len(trials)))
	firstLeg := trials[0].Round == 0 && s.inherited.Trials == 0
	if s.Budget > 0 && firstLeg && seconds < starvedShare*s.budget() {
		s.warn(
			"Loading, set-up or a stall took most of the budget: the final model got the training of about %v of the %v. "+
				"To train it further: nasgpu resume DIR --budget %v",
			duration(seconds),
			s.Budget,
			max(2*s.Budget, duration(4*s.timing.Start)),
		)
	}
}
