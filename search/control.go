package search

import (
	"context"
	"fmt"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

const (
	significance = 0.05
	// A verdict needs each side to have had this share of the training that was planned for it, and so many steps.
	fairShare, fairSteps = 0.5, 100
)

// control trains the baseline as the train command would with a whole budget, and sets the searched model against it.
// Its time is not charged to the search.
func (s *search) control(ctx context.Context, members []*trial, searched train.Evaluation) (*study.Comparison, error) {
	if members[0].Round > 0 || s.inherited.Trials > 0 {
		return withheld(searched, "the budget was extended"), nil
	}
	began := time.Now()
	defer func() { s.w.Discount(time.Since(began)) }()

	// It pays for loading and for looking at the data, as the search did.
	seconds := max(s.budget()-s.timing.Start, leastShare*s.budget())
	brief := train.Brief{Work: seconds * s.timing.Alone, Invariance: s.problem.Invariance}
	c := s.baselineCandidate()
	c.Input, c.Width = s.nearestSize(brief.Side(s.set.Train.Len()+s.set.Val.Len())), trialWidth
	c, fits := s.narrowed(c)
	if !fits {
		return withheld(searched, "no baseline keeps to the cost limits"), nil
	}
	c = s.widened(c, brief.Work)
	l := s.single(c, s.timing.Alone/train.ImageWork(s.network(c)))
	seconds = max(seconds-l.Reserve, leastShare*s.budget())
	control := []*trial{s.newTrial(study.Baseline, c, 0)}
	if err := s.enter(control); err != nil {
		return nil, err
	}
	if err := s.announce(
		fmt.Sprintf("as a control, trial %d trains the baseline for %v", control[0].ID, duration(seconds)),
	); err != nil {
		return nil, err
	}
	job := s.fullJob(c, seconds*l.Speed, false)
	if job.Seed = s.Seed; s.Budget > 0 {
		job.Limit = seconds
	}
	if err := s.train(ctx, stage{"control", 0, 1}, control, func(*trial) pool.Job { return job }); err != nil {
		return nil, err
	}
	if control[0].failed() {
		return withheld(searched, "the baseline failed: "+control[0].last().Error), nil
	}
	_, baseline, err := s.test(ctx, control, l.Views)
	if err != nil {
		return nil, err
	}
	comparison := mcNemar(searched, baseline, distinct(s.set.Test))
	cause, err := s.lostTime(control[0], job, seconds*l.Speed)
	if cause != "" {
		comparison = withheld(searched, cause)
		comparison.Baseline = score(baseline)
	}
	return comparison, err
}

// lostTime says why the search or its control, which was to see so many images, did not get its time; or it returns "".
func (s *search) lostTime(control *trial, job pool.Job, planned float64) (string, error) {
	if s.Budget == 0 { // Both did a fixed amount of work.
		return "", nil
	}
	interrupted, err := s.w.Interrupted()
	images := float64(control.last().Images)
	switch {
	case interrupted || s.past.Seconds > 0:
		return "a training was interrupted", err
	case len(s.warnings) > 0:
		return "the search lost most of its time", err
	case images < fairShare*planned:
		return "the baseline lost much of its time", err
	case images < float64(fairSteps*min(job.Recipe.Batch, job.Train)) || s.timing.Start > s.budget()/2:
		return "the budget is too short for a fair training", err
	}
	return "", err
}

func withheld(searched train.Evaluation, cause string) *study.Comparison {
	return &study.Comparison{
		Searched: score(searched),
		P:        1,
		Withheld: true,
		Verdict:  "There is no verdict, as " + cause + ".",
	}
}

// distinct returns the first of each set of equal images. Repeats are no further evidence.
func distinct(e data.Examples) (firsts []int) {
	seen := map[string]bool{}
	for i := range e.Len() {
		if image := string(e.Image(i)); !seen[image] {
			seen[image], firsts = true, append(firsts, i)
		}
	}
	return firsts
}

// mcNemar applies McNemar's exact test to some test images: if the networks were equally
// good, each image that just one of them labels correctly would fall to either like a coin.
func mcNemar(searched, baseline train.Evaluation, images []int) *study.Comparison {
	c := &study.Comparison{Searched: score(searched), Baseline: score(baseline), P: 1}
	for _, i := range images {
		a := searched.Answers[i]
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
	c.Verdict = fmt.Sprintf(
		"On the test split the searched model scores %.2f%% and the baseline %.2f%%, %s (McNemar p = %.2g).",
		100*c.Searched.Accuracy, 100*c.Baseline.Accuracy, verdict, c.P,
	)
	return c
}
