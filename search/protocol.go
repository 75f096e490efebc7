package search

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/nasgpu/nasgpu/engine/metrics"
	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/internal/phrase"
	"github.com/nasgpu/nasgpu/search/method"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

// finalAttempts is how many winners may fail in their final training before the search does.
const finalAttempts = 3

// followProtocol does the fixed amount of work that a method has asked for. No device or clock affects it.
func (s *search) followProtocol(ctx context.Context) error {
	s.info.RankBy = study.ByAccuracy
	if s.plan.Protocol.ByLoss {
		s.info.RankBy = study.ByLoss
	}
	if s.Metric != metrics.Accuracy {
		s.info.RankBy = study.ByCalibratedLoss
	}
	if err := s.announce(s.describeProtocol()...); err != nil {
		return err
	}
	if err := s.firstRung(ctx); err != nil {
		return err
	}
	if err := s.successiveHalving(ctx); err != nil {
		return err
	}
	ranked := s.rank(s.leaders)
	if len(ranked) == 0 {
		return s.allFailed("no candidate could be trained", study.Candidate)
	}
	for _, best := range ranked[:min(finalAttempts, len(ranked))] {
		final := []*trial{s.newTrial(study.Final, best.candidate, 0)}
		if err := s.recordTrials(final); err != nil {
			return err
		}
		jobOf := func(t *trial) pool.Job { return s.finalJob(t.candidate) }
		if err := s.train(ctx, stage{"final training", 0, 1}, final, jobOf); err != nil {
			return err
		}
		if !final[0].failed() {
			return s.deliver(ctx, delivery{best: best, members: final, views: cmp.Or(s.Views, 1)})
		}
	}
	return s.allFailed("the final training failed", study.Final)
}

// job returns the job of one of the protocol's trainings. Epochs, if not 0, replace its length.
// All candidates see the same images in the same order, which takes that noise out of their ranking.
func (s *search) job(c Candidate, t method.Training, epochs int) pool.Job {
	job := pool.Job{Train: t.Train, Val: t.Val, Seed: s.Seed}
	epochs = cmp.Or(epochs, t.Epochs)
	switch {
	case t.Recipe != nil:
		job.Recipe = s.Adjust(*t.Recipe)
		job.Recipe.Epochs = cmp.Or(epochs, job.Recipe.Epochs)
	case epochs > 0:
		job.Recipe = s.recipe(c, t.Train, float64(epochs*t.Train))
	default:
		job.Recipe = withImages(s.recipe(c, t.Train, float64(t.Images)), t.Train, float64(t.Images))
	}
	return job
}

func (s *search) firstJob(c Candidate) pool.Job {
	first := s.plan.Protocol.First
	first.Train = min(cmp.Or(s.Images, first.Train), s.set.Train.Len())
	job := s.job(c, first, s.Epochs)
	job.Gates, job.Keep = s.plan.Protocol.Gates, len(s.plan.Protocol.Rungs) > 0
	return job
}

func (s *search) finalJob(c Candidate) pool.Job {
	p, epochs := s.plan.Protocol, s.FinalEpochs
	if p.Final.Recipe != nil && p.Final.Recipe == p.First.Recipe { // One recipe has one length.
		epochs = cmp.Or(epochs, s.Epochs)
	}
	job := s.job(c, p.Final, epochs)
	job.Keep = true
	return job
}

// firstRung gives each of the plan's candidates its first training.
func (s *search) firstRung(ctx context.Context) error {
	total := s.plan.Candidates
	for number, asked := 0, 0; asked < total; number++ {
		n := min(cmp.Or(s.plan.Round, total), maxRoundSize, total-asked)
		r := round{
			number: number,
			asked:  s.Own.Ask(n),
			jobOf:  func(t *trial) pool.Job { return s.firstJob(t.candidate) },
		}
		for i, c := range r.asked {
			r.asked[i].Input = cmp.Or(c.Input, s.problem.Input)
			r.asked[i].Width = cmp.Or(s.Width, c.Width, 1)
		}
		r.stage = stage{"candidates", float64(asked) / float64(total), float64(asked+n) / float64(total)}
		fresh, err := s.runRound(ctx, r)
		if err != nil {
			return err
		}
		if rungs := s.plan.Protocol.Rungs; len(rungs) > 0 {
			err = s.keepBest(fresh, rungs[0])
		} else { // None is stopped, as each has had all its training.
			s.leaders = s.rank(append(s.leaders, fresh...))
			s.leaders = s.leaders[:min(len(s.leaders), finalAttempts)]
		}
		if err != nil {
			return err
		}
		asked += n
		if len(r.asked) < n {
			s.Log(fmt.Sprintf("the cost limits leave no more than %d architectures", len(s.cache)))
			return nil
		}
	}
	return nil
}

// successiveHalving trains ever fewer candidates for ever longer. Each rung is a whole cycle of the
// learning rate from the weights of the rung before, so that every comparison is of settled networks.
func (s *search) successiveHalving(ctx context.Context) error {
	rungs := s.plan.Protocol.Rungs
	for i, n := range rungs {
		if err := s.keepBest(nil, n); err != nil || len(s.leaders) < 2 {
			return err
		}
		err := s.train(ctx, stage{fmt.Sprintf("best %d", len(s.leaders)), 0, 1}, s.leaders, func(t *trial) pool.Job {
			job := s.firstJob(t.candidate)
			job.Recipe.Steps = steps(job) << (i + 1) // twice the rung before
			job.Seed += uint64(i + 1)
			job.Keep = i < len(rungs)-1
			job.From = s.weightsOf(t)
			return job
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// steps returns the length of a job's training.
func steps(j pool.Job) int {
	return cmp.Or(j.Recipe.Steps, j.Recipe.Epochs*ints.CeilDiv(j.Train, min(j.Recipe.Batch, j.Train)))
}

func length(j pool.Job) string {
	if j.Recipe.Steps > 0 {
		return fmt.Sprintf("%s of %d images", phrase.Several(j.Recipe.Steps, "step"), min(j.Recipe.Batch, j.Train))
	}
	return fmt.Sprintf("%s on %d images", phrase.Several(j.Recipe.Epochs, "epoch"), j.Train)
}

func (s *search) describeProtocol() (lines []string) {
	p, typical := s.plan.Protocol, Candidate{Input: s.problem.Input}
	if p.First.Recipe == nil {
		lines = append(lines, fmt.Sprintf("in training, images are %v", s.problem.Invariance))
	}
	lines = append(lines, strings.TrimSpace(phrase.Several(s.plan.Candidates, "candidate")+" "+s.plan.Space),
		fmt.Sprintf("each trains for %s and is scored on %d", length(s.firstJob(typical)), p.First.Val))
	for _, g := range p.Gates {
		lines = append(lines,
			fmt.Sprintf("a candidate stops if it is under %g%% after epoch %d", 100*g.Accuracy, g.Epoch))
	}
	if len(p.Rungs) > 0 {
		var counts []string
		for _, n := range p.Rungs {
			counts = append(counts, strconv.Itoa(n))
		}
		lines = append(lines, "the best "+strings.Join(counts, ", then the best ")+" train further")
	}
	return append(lines, "the winner trains afresh for "+length(s.finalJob(typical)))
}
