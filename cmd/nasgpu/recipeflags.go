package main

import (
	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/train"
)

// flipFlag overrides data.Set.Flip, where it is set.
func flipFlag() cli.Flag {
	return &cli.BoolFlag{Name: "flip", DefaultText: "only on named data where it is safe", Usage: "mirror images left and right in training; --flip=false forbids it"}
}

// recipeFlags are read by recipe.
func recipeFlags() []cli.Flag {
	const fromRecipe = "the recipe's"
	whole := func(name, usage string, low, high int) cli.Flag {
		return &cli.IntFlag{Name: name, Usage: usage, DefaultText: fromRecipe, Action: between(name, low, high)}
	}
	decimal := func(name, usage string, low, high float64) cli.Flag {
		return &cli.Float64Flag{Name: name, Usage: usage, DefaultText: fromRecipe, Action: between(name, low, high)}
	}
	schedule := choiceFlag("schedule", "course of the learning rate", string(train.OneCycle), string(train.Step), string(train.Constant))
	schedule.DefaultText = fromRecipe
	return []cli.Flag{
		choiceFlag("recipe", "how to train: nasgpu's way or a paper's", "default", "dna", "pbil"),
		whole("epochs", "pass over the training images `N` times", 1, train.MaxEpochs),
		whole("batch", "`N` images in a step", 2, train.MaxBatch),
		decimal("rate", "the highest learning rate `R`", train.MinRate, train.MaxRate),
		decimal("decay", "weight decay `D`", 0, 1),
		schedule,
		decimal("smoothing", "spread the share `S` of each label over all classes", 0, train.MaxSmoothing),
		whole("crop", "shift images at random by up to `N` pixels", 0, train.MaxCrop),
		flipFlag(),
	}
}

func recipe(c *cli.Context, set *data.Set) train.Recipe {
	const paperEpochs, paperAugmentedEpochs = 10, 60
	r := train.Default(set)
	switch name := c.String("recipe"); {
	case name == "pbil":
		r = train.PaperPBIL(paperEpochs)
	case name == "dna" && set.Shape.C == 1:
		r = train.PaperDNA(paperEpochs, false)
	case name == "dna":
		r = train.PaperDNA(paperAugmentedEpochs, true)
		r.Flip = set.Flip
	}
	override(c, "epochs", &r.Epochs, c.Int)
	override(c, "batch", &r.Batch, c.Int)
	override(c, "rate", &r.Rate, c.Float64)
	override(c, "decay", &r.Optimizer.Decay, func(name string) float32 { return float32(c.Float64(name)) })
	override(c, "schedule", &r.Schedule, func(name string) train.Schedule { return train.Schedule(c.String(name)) })
	override(c, "smoothing", &r.Smoothing, c.Float64)
	override(c, "crop", &r.Crop, c.Int)
	override(c, "flip", &r.Flip, c.Bool)
	return r
}

// override replaces a setting with a flag's value, if the flag was given.
func override[T any](c *cli.Context, flag string, setting *T, read func(string) T) {
	if c.IsSet(flag) {
		*setting = read(flag)
	}
}
