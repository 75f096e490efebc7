package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/model"
	"github.com/nasgpu/nasgpu/engine/pretrained"
	"github.com/nasgpu/nasgpu/engine/pretrained/hub"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/internal/container"
	"github.com/nasgpu/nasgpu/internal/phrase"
	"github.com/nasgpu/nasgpu/search/study"
)

func allFlag() cli.Flag {
	return &cli.BoolFlag{
		Name:               "all",
		DisableDefaultText: true,
		Usage:              "once the model has been scored, let it learn from the test images too",
	}
}

// ownModel returns the nasgpu model that source names, as a file or a study's folder, or nil if it names none.
func ownModel(source string) (*model.Model, error) {
	if _, err := os.Stat(source); err != nil {
		return nil, nil //nolint:nilerr // It may be a name on the hub.
	}
	m, err := model.Load(source)
	_, notStudy := os.Stat(filepath.Join(source, study.DatabaseFile))
	if errors.Is(err, container.ErrForeign) && notStudy != nil {
		return nil, nil
	}
	return m, err
}

const noRecordNote = "the model does not record which images it has learnt from, " +
	"so any of them in this data may flatter its scores"

// noteUpdate says what going on from a model with a data set means.
func noteUpdate(ui *console, m *model.Model, set *data.Set) {
	if lost := m.Forgets(set.Classes); len(lost) > 0 {
		ui.note("the data lacks these classes, which the new model will forget: %s", printable(phrase.Some(lost)))
	}
	if m.Seen == nil && set.Origin.Hash != m.Origin.Hash {
		ui.note(noRecordNote)
	}
}

// chooseFrom is chooseByBrief for a training that starts from weights.
func chooseFrom(c *cli.Context, ui *console, dev engine.Device, brief train.Brief, fresh bool) (trainChoice, error) {
	m, err := ownModel(c.String("from"))
	if err != nil {
		return trainChoice{}, err
	} else if m == nil {
		return chooseFineTuning(c, ui, dev, brief, fresh)
	}
	set, err := openData(c, ui, c.String("data"), m.UpdateOptions(dataOptions(c)))
	if err != nil {
		return trainChoice{}, err
	}
	noteUpdate(ui, m, set)
	adapted, err := m.Adapted(set.Shape, set.Classes)
	if err != nil {
		return trainChoice{}, err
	}
	d := train.NewData(set)
	job := brief.Job(adapted.Network, d, c.IsSet("val"))
	usual := model.UpdateRecipe(m.Training.Recipe)
	if usual.Check() != nil { // A program may have saved it without one.
		usual = model.UpdateRecipe(job.Recipe)
	}
	if len(m.Forgets(set.Classes))+len(set.Classes) > len(m.Labels) { // A new class has much to learn.
		usual.Epochs, usual.Rate = max(2*usual.Epochs, job.Recipe.Epochs/2), 2*usual.Rate
	}
	job.From = adapted.StartingPoint()
	return startingChoice(c, brief, d, job, usual, m.Training.Pretrained), nil
}

func chooseFineTuning(
	c *cli.Context,
	ui *console,
	dev engine.Device,
	brief train.Brief,
	fresh bool,
) (trainChoice, error) {
	backbone, err := openBackbone(c, ui, c.String("from"))
	if err != nil {
		return trainChoice{}, err
	}
	stages := len(backbone.Stages)
	cut := pretrained.Transfer{Cut: stages, Frozen: max(stages-2, 0), Skips: min(stages-1, 1)}
	epochs := func(input arch.Shape, images int) float64 {
		net, _ := backbone.Network(input, 2, cut) // Every backbone has this cut.
		return brief.Work / pretrained.ImageWork(net, 32) / float64(images)
	}
	options := dataOptions(c)
	options.Side = func(images int) int {
		const fewestEpochs = 2.5
		side := 160
		for brief.Work > 0 && side > 64 && epochs(arch.Shape{H: side, W: side, C: 3}, images) < fewestEpochs {
			side -= 32
		}
		return side
	}
	set, err := openData(c, ui, c.String("data"), options)
	if err != nil {
		return trainChoice{}, err
	}
	net, err := backbone.Network(set.Shape, len(set.Classes), cut)
	if err != nil {
		return trainChoice{}, err
	}
	d := train.NewData(set)
	if fresh {
		brief.Invariance, err = findInvariance(c, ui, dev, d, c.Duration("budget"))
	}
	job := brief.Job(net, d, c.IsSet("val"))
	if err == nil {
		job.From, err = backbone.Start(set.Shape.C, nil)
	}
	if err != nil {
		return trainChoice{}, errors.Join(err, d.Close())
	}
	return startingChoice(c, brief, d, job, fineTuningRecipe(brief, job, set), &backbone.Provenance), nil
}

func fineTuningRecipe(brief train.Brief, job train.Job, set *data.Set) train.Recipe {
	course := train.UsualCourse(set, brief.Invariance)
	course.Epochs, course.Wide = course.Epochs/4, brief.Wide
	if brief.Work > 0 {
		course.Epochs = brief.Work / pretrained.ImageWork(job.Network, 32) / float64(len(job.Examples))
	}
	return pretrained.Recipe(course)
}

// startingChoice completes a job that has a starting point, given the recipe that the flags may change.
func startingChoice(
	c *cli.Context,
	brief train.Brief,
	d *train.Data,
	job train.Job,
	usual train.Recipe,
	from *pretrained.Provenance,
) trainChoice {
	job.Seed, job.Recipe = c.Uint64("seed"), recipe(c, c.String("recipe"), d.Set, usual)
	extendEpochs(c, &job.Recipe, false)
	return trainChoice{data: d, job: job, mostViews: brief.MostViews(job, d), pretrained: from}
}

// openBackbone imports pretrained weights, and announces a download.
func openBackbone(c *cli.Context, ui *console, source string) (b *pretrained.Backbone, err error) {
	client, began := hub.FromEnvironment(), time.Now()
	var bar *progress
	client.Progress = func(name, file string, done, total int64) {
		if bar == nil && total > 1<<20 {
			ui.note("downloading %s (%d MB) to %s", name, total/1e6, client.Cache)
			bar = ui.progress("downloading " + file)
		}
		if bar != nil {
			bar.set(float64(done), float64(total), "")
		}
	}
	b, err = pretrained.Open(c.Context, client, source)
	if bar != nil {
		bar.close()
		ui.downloading += time.Since(began)
	}
	if err != nil {
		return nil, fmt.Errorf("--from: %w", err)
	}
	return b, nil
}
