package search

import (
	"cmp"
	"context"

	"github.com/nasgpu/nasgpu/engine/model"
	"github.com/nasgpu/nasgpu/search/method"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

// baseFile holds Options.Base, adapted to the data.
const baseFile = "base"

func (s *search) baseCandidate() Candidate {
	return Candidate{Genome: method.Layers{Of: s.Base.Network}, Width: 1, Input: s.Base.Network.Input}
}

// update goes on from a model. Its network is settled, so only the learning rate is left to compare.
func (c *selection) update(ctx context.Context) error {
	base, err := c.Base.Adapted(c.set.Shape, c.set.Classes)
	if err != nil {
		return err
	}
	c.rebuilders[baseFile] = func(context.Context) error { return c.keep(baseFile, base) }
	if c.past.Result == nil { // An extension goes on from the final model.
		if err := c.keep(baseFile, base); err != nil {
			return err
		}
	}
	c.files = append(c.files, pool.ModelFile(baseFile))
	c.timing.Folds = 1 // It has learnt from most of the training images.
	var trials []*trial
	changes := []string{"", "a lower learning rate", "a higher learning rate"}
	for i, learningRateFactor := range []float64{1, 1.0 / 3, 3} {
		candidate := Candidate{
			Genome: method.Layers{Name: "updated model", Of: base.Network},
			Width:  1,
			Input:  base.Network.Input,
		}
		candidate.Recipe.Rate = learningRateFactor
		if i > 0 {
			candidate.Parent, candidate.Change = trials[0].ID, changes[i]
		}
		trials = append(trials, c.newTrial(study.Candidate, candidate, 0))
	}
	if err := c.recordTrials(trials); err != nil {
		return err
	}
	const share = 0.05 // of the budget, for each
	err = c.train(ctx, stage{"learning rates", 0, 1}, trials, func(t *trial) pool.Job {
		job, _ := c.jobWithImages(t.candidate, share*c.budget()*c.timing.Speed/c.work(t.candidate))
		job.From, job.Keep = baseFile, false
		if c.Budget > 0 {
			job.Limit = 2 * share * c.budget()
		}
		return job
	})
	ranked := c.rank(trials)
	if err != nil || len(ranked) == 0 {
		return cmp.Or(err, c.allFailed("the model could not be trained", study.Candidate))
	}
	c.timing.spent += share * c.budget() * float64(len(trials))
	best := ranked[0]
	if !trials[0].failed() && !advantageOf(best.last(), trials[0].last()).exceeds(1) {
		best = trials[0]
	}
	best.from = baseFile
	c.addAblations(trials, trials)
	return c.finish(ctx, []*trial{best}, c.sentences())
}

// learnAll trains a scored model a little further on every image, the test split included.
func (s *search) learnAll(ctx context.Context, d delivery, scored *model.Model) (*model.Model, error) {
	c := d.members[0].candidate
	c.Genome, c.Width = method.Layers{Name: scored.Network.Genome, Of: scored.Network}, 1
	all := []*trial{s.newTrial(study.Final, c, d.members[0].Round+1)}
	if err := s.recordTrials(all); err != nil {
		return nil, err
	}
	seconds, examples := allShare*s.budget(), s.set.All().Len()
	images := seconds * s.imagesPerSecond(d.members[0].candidate, d.members[0]) / float64(len(d.members))
	job := pool.Job{Train: examples, From: ensembleName(d.members), Keep: true, Seed: s.Seed}
	job.Recipe = withImages(model.UpdateRecipe(scored.Training.Recipe), examples, images)
	if s.Budget > 0 {
		left := s.budget() - s.clock() - reportSeconds
		job.Limit = max(min(left, 2*seconds), seconds/2)
	}
	jobOf := func(*trial) pool.Job { return job }
	if err := s.train(ctx, stage{"learning from every image", 0, 1}, all, jobOf); err != nil {
		return nil, err
	}
	if all[0].failed() {
		return nil, s.allFailed("the training on every image failed", study.Final)
	}
	trained, err := s.keptModel(ctx, all[0].from)
	if err != nil {
		return nil, err
	}
	whole := *scored
	whole.Weights = trained.Weights
	return &whole, nil
}
