package search

import (
	"context"
	"fmt"

	"github.com/nasgpu/nasgpu/engine/pretrained"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

// This file lets pretrained backbones compete. A linear probe on frozen features costs one
// forward pass, and tells whether a backbone suits the data, which does best, and where to cut it.

const (
	// A probe whose loss is this much above the baseline's, as an advantage, shows that backbones do not suit the data.
	unsuitableGain = -0.3
	// One that is this much below it shows that the data is like what backbones have learnt from.
	decisiveGain = 0.3
	// The features of one backbone may take this share of the time.
	probeShare = 0.05
	// With less work than this, about 4 seconds of two cores, even the smallest backbone would overrun the budget.
	minAutoWork = 1.5e12
	// A large backbone that is fine-tuned for less does no better than a small one in the same time.
	minLargeBackboneEpochs = 8
)

// tryBackbones probes each backbone while that looks worth it, and leaves the best as the selection's pretrained trial.
func (c *selection) tryBackbones(ctx context.Context) error {
	if c.From == Auto && c.budget()*c.timing.Alone < minAutoWork {
		return nil
	}
	for number, source := range c.sources() {
		b, err := c.fetchBackbone(ctx, number, source)
		if err != nil || b == nil {
			return err
		}
		c.files = append(c.files, pool.ModelFile(b.File))
		c.rebuilders[b.File] = func(ctx context.Context) error { return c.refetchBackbone(ctx, b, source) }
		probes, err := c.probe(ctx, b)
		if err != nil || len(probes) == 0 {
			return err
		}
		// Fine-tuning gains more for a larger backbone, so that is kept unless its probe is clearly worse.
		best := probes[0]
		if c.pretrained == nil || !advantageOf(c.pretrained.last(), best.last()).exceeds(2*significant) {
			c.pretrained = best
		}
		if c.From == Auto && c.baseline != nil && c.probeLead().gain < unsuitableGain {
			c.pretrained = nil
			return nil
		}
	}
	return nil
}

// probe returns the trials of a backbone's cuts, best first.
// A later backbone is tried only if there is time to fine-tune it: much time, unless the data suits backbones well.
func (c *selection) probe(ctx context.Context, b *backbone) ([]*trial, error) {
	last := len(b.Design.Stages)
	// The last stage knows most about photographs of things, and least about anything else.
	cuts := []pretrained.Transfer{
		{Cut: max(last-1, 1), Frozen: max(last-2, 0)},
		{Cut: last, Frozen: max(last-2, 0), Skips: min(last-1, 1)},
	}
	work, err := decideOnce(c.search, "work for "+b.File, func() (float64, error) {
		return (1 - 2*probeShare) * (c.budget() - c.clock()) * c.timing.Alone, nil
	})
	if err != nil {
		return nil, err
	}
	sized, epochs := c.transferCandidate(transfer{backbone: b, Transfer: cuts[0]}, work)
	if c.pretrained != nil && (epochs < minLargeBackboneEpochs || epochs < ampleTuningEpochs && !c.probeIsDecisive()) {
		return nil, nil
	}
	var candidates []Candidate
	for _, cut := range cuts {
		sized.Genome = transfer{backbone: b, Transfer: cut}
		if c.withinLimits(sized, c.costLimits()) {
			candidates = append(candidates, sized)
		}
	}
	c.canTune = epochs >= minTuningEpochs
	if c.baseline != nil {
		for i := range candidates {
			candidates[i].Parent = c.baseline.ID
		}
	}
	fresh, _, err := c.createTrials(candidates, 0)
	if err != nil || len(fresh) == 0 {
		return nil, err
	}
	perImage := pretrained.ForwardWork(c.network(sized)) / c.timing.Alone
	job, _ := c.trialJob(sized, 1)
	// All backbones get the same images, which must hold a few of each class.
	const workPerImage = 3e9 // of a large backbone
	affordable := int(probeShare*c.budget()*c.timing.Alone/workPerImage) - job.Val
	job.Train = min(job.Train, max(affordable, enoughHeldOut, 5*len(c.set.Classes)))
	for _, t := range fresh { // One at a time, so that they share the features.
		cut, _ := t.candidate.Genome.(transfer) // as made above
		job.From, job.Probe = b.File, &cut.Transfer
		probing := stage{"probing " + b.Design.Name, 0, 1}
		if err := c.train(ctx, probing, []*trial{t}, func(*trial) pool.Job { return job }); err != nil {
			return nil, err
		}
	}
	c.timing.spent += float64(job.Train+job.Val) * perImage
	ranked := c.rank(fresh)
	if len(ranked) == 2 {
		// The earlier cut is cheaper. But a few images cannot teach it much, nor tell the two apart by a small lead.
		early, late, needed := fresh[0], fresh[1], 0.5
		if late.last().Scored < enoughHeldOut/2 {
			needed = -significant
		}
		ranked = fresh
		if advantageOf(late.last(), early.last()).exceeds(needed) {
			ranked = []*trial{late, early}
		}
	}
	if c.baseline != nil {
		c.addAblations(ranked, []*trial{c.baseline})
	}
	return ranked, nil
}

func (c *selection) probeLead() advantage { return advantageOf(c.pretrained.last(), c.baseline.last()) }

func (c *selection) probeIsDecisive() bool {
	return c.baseline == nil || c.probeLead().gain > decisiveGain && c.probeLead().exceeds(significant)
}

// pretrainedWins reports whether networks from scratch are not worth another trial.
// Fine-tuning gains far more on a probe than a longer training does on the baseline's trial, so any lead will do.
func (c *selection) pretrainedWins() bool {
	return c.pretrained != nil && (c.From != Auto || c.probeIsDecisive() || c.canTune && c.probeLead().gain > 0)
}

// tuneTransfer tries other ways to fine-tune the best backbone, if there are the
// time and the images to tell them apart.
// It returns the trial whose candidate is best.
func (c *selection) tuneTransfer(ctx context.Context) (*trial, error) {
	const epochs = 3
	usual := c.pretrained.candidate
	usual.Parent, usual.Change = 0, ""
	variants := append([]Candidate{usual}, transferVariants(usual, c.trials+1)...)
	images := epochs * float64(c.set.Train.Len())
	each := float64(c.timing.Folds) * images * c.work(usual) / c.timing.Speed
	n, err := decideOnce(c.search, "ways to fine-tune", func() (int, error) {
		return min(int((c.comparisonEnd()-c.clock())/each)*c.timing.Slots, len(variants)), nil
	})
	if err != nil || n < 3 || c.pretrained.last().Scored < enoughHeldOut/2 {
		return c.pretrained, err
	}
	var trials []*trial
	for _, v := range variants[:n] {
		if c.withinLimits(v, c.costLimits()) {
			trials = append(trials, c.newTrial(study.Candidate, v, 1))
		}
	}
	if err := c.recordTrials(trials); err != nil {
		return nil, err
	}
	err = c.train(ctx, stage{"fine-tuning", 0, 1}, trials, func(t *trial) pool.Job {
		job, _ := c.jobWithImages(t.candidate, images)
		job.From, job.Head, job.Keep = c.pretrained.from, pool.NewHead, false
		if c.Budget > 0 {
			job.Limit = overrunFactor * each
		}
		return job
	})
	c.timing.spent += each * float64(len(trials))
	c.addAblations(trials, trials)
	ranked := c.rank(trials)
	if err != nil || len(ranked) == 0 || !advantageOf(ranked[0].last(), trials[0].last()).exceeds(1) {
		return c.pretrained, err
	}
	ranked[0].from = c.pretrained.from
	return ranked[0], nil
}

// transferVariants returns changes to a candidate, which is to be the trial of some number.
func transferVariants(c Candidate, parent int) (variants []Candidate) {
	add := func(change string, learningRateFactor float64, alter func(*transfer)) {
		t, _ := c.Genome.(transfer) // The caller has no other kind.
		alter(&t)
		v := c
		v.Genome, v.Recipe.Rate = t, learningRateFactor
		v.Parent, v.Change = parent, change
		variants = append(variants, v)
	}
	add("freezing nothing", 0, func(t *transfer) { t.Frozen = 0 })
	add("a lower learning rate", 1.0/3, func(*transfer) {})
	add("a new stage after the cut", 0, func(t *transfer) { t.newStage, t.Skips = true, 0 })
	add("freezing another stage", 0, func(t *transfer) { t.Frozen++ })
	add("a higher learning rate", 3, func(*transfer) {})
	return variants
}

// provenance is a sentence on where a candidate's weights came from, or "".
func provenance(c Candidate) string {
	if t, ok := c.Genome.(transfer); ok {
		return fmt.Sprintf("The model starts from the pretrained weights of %v.", t.Provenance)
	}
	return ""
}
