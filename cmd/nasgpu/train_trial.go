package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/pretrained"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search"
	"github.com/nasgpu/nasgpu/search/catalog"
)

// chooseTrial is chooseByBrief for one of a study's trials, which brings its width, size and recipe.
func chooseTrial(c *cli.Context, ui *console, brief train.Brief, t *catalog.Trial) (trainChoice, error) {
	settings, err := search.SettingsOf(t.Study)
	if err != nil {
		return trainChoice{}, fmt.Errorf("the settings of the study in %s: %w", t.Study.Dir, err)
	}
	var backbone *pretrained.Backbone
	if t.From != "" {
		if backbone, err = openBackbone(c, ui, t.From); err != nil {
			return trainChoice{}, err
		}
	}
	set, err := openTrialData(c, ui, t)
	if err != nil {
		return trainChoice{}, err
	}
	net, err := network(c.String("arch"), set, c.Float64("width"))
	if err != nil {
		return trainChoice{}, err
	}
	brief.Invariance = *cmp.Or(t.Recipe.Invariance, t.Study.Invariance, &train.Invariance{Shift: true})
	d := train.NewData(set)
	job, choice := brief.Job(net, d, c.IsSet("val")), trainChoice{data: d}
	usual, name := job.Recipe, c.String("recipe")
	if backbone != nil {
		usual, choice.pretrained = fineTuningRecipe(brief, job, set), &backbone.Provenance
		if job.From, err = backbone.Start(set.Shape.C, nil); err != nil {
			return trainChoice{}, errors.Join(err, d.Close())
		}
	}
	if settings.Preset == search.Paper && !c.IsSet("recipe") {
		name = settings.Method
	}
	job.Seed, job.Recipe = c.Uint64("seed"), recipe(c, name, set, settings.Adjust(t.Recipe.Apply(usual)))
	extendEpochs(c, &job.Recipe, brief.Work > 0 && name == "default")
	choice.job, choice.mostViews = job, brief.MostViews(job, d)
	if settings.MaxMACs > 0 || settings.MaxLatency > 0 { // Views would multiply its cost.
		choice.mostViews = 1
	}
	return choice, nil
}

// openTrialData opens the data at a trial's size. Unless --data names other, it is the study's, split as it was.
func openTrialData(c *cli.Context, ui *console, t *catalog.Trial) (*data.Set, error) {
	options, name := dataOptions(c), c.String("data")
	if !c.IsSet("size") {
		options.Shape = data.Shape{H: t.Input.H, W: t.Input.W}
	}
	var from source
	if json.Unmarshal(t.Study.Source, &from) != nil && !c.IsSet("data") {
		return nil, usagef("the study in %s does not say where its data is; add --data", t.Study.Dir)
	}
	if !c.IsSet("data") {
		name = from.location()
	}
	var given source
	given.locate(name)
	if given.Path == from.Path {
		origin, _ := search.OriginOf(t.Study) // Its settings have been read.
		options.Version, options.Shape.C = origin.Version, cmp.Or(options.Shape.C, from.Shape.C)
		options.Val, options.Test = cmp.Or(options.Val, from.Val), cmp.Or(options.Test, from.Test)
		options.Label, options.Group = cmp.Or(options.Label, from.Label), cmp.Or(options.Group, from.Group)
		options.Seed = cmp.Or(options.Seed, from.Seed)
	}
	return openData(c, ui, name, options)
}
