package search

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/catalog"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/stats"
	"github.com/nasgpu/nasgpu/search/study"
)

const (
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
	seconds := max(s.budget()-s.timing.Start, minShare*s.budget())
	brief := train.Brief{Work: seconds * s.timing.Alone, Invariance: s.problem.Invariance}
	c := Candidate{Genome: catalog.Baseline()}
	c.Input, c.Width = s.nearestSize(brief.Side(s.trainValLen())), trialWidth
	c, fits := s.narrowToFit(s.widenForWork(c, brief.Work), s.costLimits())
	if !fits {
		return withheld(searched, "no baseline keeps to the cost limits"), nil
	}
	l := s.planSingle(c, s.timing.Alone/train.ImageWork(s.network(c)))
	seconds = max(seconds-l.Reserve, minShare*s.budget())
	control := []*trial{s.newTrial(study.Baseline, c, 0)}
	if err := s.recordTrials(control); err != nil {
		return nil, err
	}
	plan := fmt.Sprintf("as a control, trial %d trains the baseline for %v", control[0].ID, duration(seconds))
	if err := s.announce(plan); err != nil {
		return nil, err
	}
	job := s.fullJob(c, seconds*l.Speed, 0)
	job.Seed = s.Seed
	if s.Budget > 0 {
		job.Limit = seconds
	}
	if err := s.train(ctx, stage{"control", 0, 1}, control, func(*trial) pool.Job { return job }); err != nil {
		return nil, err
	}
	if control[0].failed() {
		return withheld(searched, "the baseline failed: "+control[0].last().Error), nil
	}
	_, baseline, err := s.test(ctx, delivery{members: control, views: l.Views})
	if err != nil {
		return nil, err
	}
	comparison := mcNemar(searched, baseline, s.set.Test)
	cause, err := s.unfairness(control[0], job, seconds*l.Speed)
	if cause != "" {
		comparison = withheld(searched, cause)
		comparison.Baseline = score(baseline)
	}
	return comparison, err
}

// unfairness says why the search or its control, which was to see so many images, did not get its time, or returns "".
func (s *search) unfairness(control *trial, job pool.Job, planned float64) (string, error) {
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

// misclassified lists the images that are labelled wrongly, but only the first of equal ones.
// Repeats are no further evidence.
func misclassified(test train.Evaluation, images data.Examples) []int {
	found, seen := []int{}, map[[sha256.Size]byte]bool{}
	for i, a := range test.Answers {
		digest := sha256.Sum256(images.Image(i))
		if !seen[digest] && a.Predicted != a.Label {
			found = append(found, i)
		}
		seen[digest] = true
	}
	return found
}

func mcNemar(searched, baseline train.Evaluation, images data.Examples) *study.Comparison {
	c := &study.Comparison{Searched: score(searched), Baseline: score(baseline)}
	c.OnlySearched, c.OnlyBaseline, c.P = stats.McNemar(misclassified(searched, images), misclassified(baseline, images))
	verdict := "a difference that could be noise"
	if c.P < stats.Level && c.OnlySearched > c.OnlyBaseline {
		verdict = "so the search beat the baseline by more than noise"
	} else if c.P < stats.Level {
		verdict = "so the baseline beat the search by more than noise"
	}
	c.Verdict = fmt.Sprintf(
		"On the test split the searched model scores %.2f%% and the baseline %.2f%%, %s (McNemar p = %.2g).",
		100*c.Searched.Accuracy, 100*c.Baseline.Accuracy, verdict, c.P,
	)
	return c
}
