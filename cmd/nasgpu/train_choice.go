package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/model"
	"github.com/nasgpu/nasgpu/engine/pretrained"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/catalog"
)

// budgetEpochs multiplies the recipe's epochs when a budget, not --epochs, is to end the run.
// The default recipe's are those that the budget is expected to buy, and need only a margin.
const budgetEpochs, budgetMargin = 20, 3

// A trainChoice is what train makes of its flags, its data and its time.
type trainChoice struct {
	data       *train.Data
	job        train.Job
	mostViews  int
	pretrained *pretrained.Provenance
}

// chooseTraining loads the data and chooses the job. If a checkpoint is waiting, it chooses as that run did.
func chooseTraining(c *cli.Context, ui *console, dev engine.Device) (trainChoice, error) {
	saved := savedRun(c)
	if brief := saved.Brief(); brief != nil {
		choice, err := chooseByBrief(c, ui, dev, *brief, false)
		if err != nil || saved.IsOf(choice.job, choice.data) || !c.Bool("force") {
			return choice, err
		}
	}
	if saved.Version() > 0 && saved.Brief() == nil { // A run that began under version 1 has no brief.
		choice, err := chooseAsVersion1(c, ui, saved)
		if err != nil || saved.IsOf(choice.job, choice.data) || !c.Bool("force") {
			return choice, err
		}
	}
	brief := train.Brief{Epochs: c.Int("epochs"), Wide: dev.Info().Wide}
	override(c, "width", &brief.Width, c.Float64)
	var err error
	if brief.Work, err = affordableWork(c, dev, c.Duration("budget")); err != nil {
		return trainChoice{}, err
	}
	return chooseByBrief(c, ui, dev, brief, true)
}

// affordableWork returns the work that a device does in some time, as train.Brief counts it.
func affordableWork(c *cli.Context, dev engine.Device, budget time.Duration) (float64, error) {
	if budget == 0 {
		return 0, nil
	}
	speed, err := train.MeasureSpeed(c.Context, dev)
	if err != nil {
		return 0, fmt.Errorf("measuring the speed of %s: %w", dev.Info().Name, err)
	}
	return speed * budget.Seconds(), nil
}

// savedRun describes the checkpoint beside --out. If there is none or it cannot be read, the
// result is empty, and the trainer will say what is wrong.
func savedRun(c *cli.Context) (saved train.Saved) {
	if out := c.String("out"); out != "" {
		if checkpoint, err := os.ReadFile(model.Trainer{Path: out}.Checkpoint()); err == nil {
			saved, _ = train.Inspect(checkpoint)
		}
	}
	return saved
}

func isBaseline(c *cli.Context) bool {
	return strings.EqualFold(strings.TrimSpace(c.String("arch")), arch.BaselineName)
}

func network(name string, set *data.Set, width float64) (*arch.Network, error) {
	return catalog.Resolve(name, set.Shape, len(set.Classes), width)
}

// chooseByBrief follows a brief. A fresh one has still to get its invariance.
func chooseByBrief(c *cli.Context, ui *console, dev engine.Device, brief train.Brief, fresh bool) (trainChoice, error) {
	if c.String("from") != "" {
		return chooseFrom(c, ui, dev, brief, fresh)
	}
	if trial, err := catalog.FindTrial(c.String("arch")); err != nil {
		return trainChoice{}, err
	} else if trial != nil {
		return chooseTrial(c, ui, brief, trial)
	}
	if m, _ := ownModel(c.String("arch")); m != nil {
		ui.note("--arch takes the model's network and drops its weights; --from goes on from them")
	}
	options, width := dataOptions(c), c.Float64("width")
	if isBaseline(c) { // Any other network was designed for the images that it gets.
		options.Side = brief.Side
	}
	set, err := openData(c, ui, c.String("data"), options)
	if err != nil {
		return trainChoice{}, err
	}
	if _, err := network(c.String("arch"), set, width); err != nil { // Refuse before looking at the data.
		return trainChoice{}, err
	}
	d := train.NewData(set)
	if fresh {
		if brief.Invariance, err = findInvariance(c, ui, dev, d, c.Duration("budget")); err != nil {
			return trainChoice{}, errors.Join(err, d.Close())
		}
	}
	if isBaseline(c) && !c.IsSet("width") {
		width = brief.BaselineWidth(set)
	}
	net, err := network(c.String("arch"), set, width)
	if err != nil {
		return trainChoice{}, errors.Join(err, d.Close())
	}
	job := brief.Job(net, d, c.IsSet("val"))
	job.Seed, job.Recipe = c.Uint64("seed"), recipe(c, c.String("recipe"), set, job.Recipe)
	if brief.Work > 0 {
		ui.note("for this budget: width %g, batch %d, %d images to learn from", width, job.Recipe.Batch, len(job.Examples))
	}
	extendEpochs(c, &job.Recipe, brief.Work > 0 && c.String("recipe") == "default")
	return trainChoice{data: d, job: job, mostViews: brief.MostViews(job, d)}, nil
}

// extendEpochs leaves the end of the run to the budget, if there is one and --epochs is not given.
func extendEpochs(c *cli.Context, r *train.Recipe, fitted bool) {
	factor := budgetEpochs
	if fitted {
		factor = budgetMargin
	}
	if c.IsSet("budget") && !c.IsSet("epochs") {
		r.Epochs = min(factor*r.Epochs, train.MaxEpochs)
	}
}

// chooseAsVersion1 reads the flags as the program did that wrote a version 1 checkpoint.
// Its baseline is the residual network, its default recipe is Adam's, and it mirrored some named data sets unasked.
func chooseAsVersion1(c *cli.Context, ui *console, saved train.Saved) (trainChoice, error) {
	archName, recipeName := c.String("arch"), c.String("recipe")
	if isBaseline(c) {
		archName = arch.ResidualName
	}
	if recipeName == "default" {
		recipeName = "adam"
	}
	options := dataOptions(c)
	options.Version = 1
	set, err := openData(c, ui, c.String("data"), options)
	if err != nil {
		return trainChoice{}, err
	}
	net, err := network(archName, set, c.Float64("width"))
	if err != nil {
		return trainChoice{}, err
	}
	d := train.NewData(set)
	job := train.Job{Network: net, Seed: c.Uint64("seed"), Examples: d.Train, Val: d.Val}
	job.Recipe = recipe(c, recipeName, set, train.Recipe{})
	if !saved.IsOf(job, d) {
		job.Recipe = recipe(c, recipeName, set, train.Recipe{Flip: true})
	}
	extendEpochs(c, &job.Recipe, false)
	return trainChoice{data: d, job: job, mostViews: 1}, nil
}
