package main

import (
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
)

const fromData = "found from the data"

func flipFlag() cli.Flag {
	return &cli.BoolFlag{Name: "flip", DefaultText: fromData,
		Usage: "mirror images left and right in training; --flip=false forbids it"}
}

func turnsFlag() cli.Flag {
	return &cli.IntFlag{
		Name: "turns", DefaultText: fromData,
		Usage: "train on `N` orientations: 1, 2 for upside down too, or 4 for quarter turns",
		Action: func(_ *cli.Context, n int) error {
			if n != 1 && n != 2 && n != 4 {
				return fmt.Errorf("--turns must be 1, 2 or 4, not %d", n)
			}
			return nil
		},
	}
}

func cropFlag() cli.Flag {
	return &cli.IntFlag{
		Name: "crop", DefaultText: fromData, Usage: "shift images at random by up to `N` pixels",
		Action: between("crop", 0, train.MaxCrop),
	}
}

// recipeFlags are read by look and recipe.
func recipeFlags() []cli.Flag {
	const fromRecipe = "the recipe's"
	whole := func(name, usage string, low, high int) cli.Flag {
		return &cli.IntFlag{Name: name, Usage: usage, DefaultText: fromRecipe, Action: between(name, low, high)}
	}
	decimal := func(name, usage string, low, high float64) cli.Flag {
		return &cli.Float64Flag{Name: name, Usage: usage, DefaultText: fromRecipe, Action: between(name, low, high)}
	}
	schedule := choiceFlag("schedule", "course of the learning rate",
		string(train.Linear), string(train.OneCycle), string(train.Step), string(train.Constant))
	schedule.DefaultText = fromRecipe
	return []cli.Flag{
		choiceFlag("recipe", "how to train: nasgpu's way, with plain Adam, or a paper's", "default", "adam", "dna", "pbil"),
		whole("epochs", "pass over the training images `N` times", 1, train.MaxEpochs),
		whole("batch", "`N` images in a step", 2, train.MaxBatch),
		decimal("rate", "the highest learning rate `R`", train.MinRate, train.MaxRate),
		decimal("decay", "weight decay `D`", 0, 1),
		schedule,
		decimal("smoothing", "spread the share `S` of each label over all classes", 0, train.MaxSmoothing),
		flipFlag(), turnsFlag(), cropFlag(),
		decimal("distort", "stretch and shear images at random by up to the share `S`", 0, train.MaxDistort),
		decimal("jitter", "change contrast and brightness at random by up to `J`", 0, train.MaxJitter),
		whole("cutout", "blank a random square of `N` pixels a side", 0, arch.MaxSide),
	}
}

// findInvariance finds which changes keep the labels, as far as the flags leave that open, and says so.
// The budget is 0 if there is none.
func findInvariance(
	c *cli.Context, ui *console, dev engine.Device, d *train.Data, budget time.Duration,
) (v train.Invariance, err error) {
	open := !c.IsSet("flip") || !c.IsSet("turns") || !c.IsSet("crop")
	if name := c.String("recipe"); name != "default" { // The others can only mirror.
		open = !c.IsSet("flip") && (name == "adam" || name == "dna" && d.Set.Shape.C > 1)
	}
	if open {
		if v, err = train.Look(c.Context, dev, d, c.Uint64("seed"), budget); err != nil {
			return v, fmt.Errorf("finding which changes keep the labels: %w", err)
		}
	}
	override(c, "flip", &v.Flip, c.Bool)
	override(c, "turns", &v.Turns, c.Int)
	override(c, "crop", &v.Shift, func(name string) bool { return c.Int(name) > 0 })
	if open && c.String("recipe") == "default" {
		ui.note("in training, images are %v; --flip, --turns and --crop change that", v)
	} else if open && v.Flip {
		ui.note("in training, images are mirrored; --flip=false changes that")
	}
	return v, nil
}

// recipe returns the recipe that the flags ask for, given the default one.
func recipe(c *cli.Context, name string, set *data.Set, chosen train.Recipe) train.Recipe {
	const paperEpochs, paperAugmentedEpochs = 10, 60
	r := chosen
	switch {
	case name == "adam":
		r = train.Adam(set)
		r.Flip = chosen.Flip
	case name == "pbil":
		r = train.PaperPBIL(paperEpochs)
	case name == "dna" && set.Shape.C == 1:
		r = train.PaperDNA(paperEpochs, false)
	case name == "dna":
		r = train.PaperDNA(paperAugmentedEpochs, true)
		r.Flip = chosen.Flip
	case c.IsSet("batch"):
		r = r.WithBatch(c.Int("batch"))
	}
	override(c, "epochs", &r.Epochs, c.Int)
	override(c, "batch", &r.Batch, c.Int)
	override(c, "rate", &r.Rate, c.Float64)
	override(c, "decay", &r.Optimizer.Decay, func(name string) float32 { return float32(c.Float64(name)) })
	override(c, "schedule", &r.Schedule, func(name string) train.Schedule { return train.Schedule(c.String(name)) })
	override(c, "smoothing", &r.Smoothing, c.Float64)
	override(c, "flip", &r.Flip, c.Bool)
	override(c, "turns", &r.Turns, c.Int)
	override(c, "crop", &r.Crop, c.Int)
	override(c, "distort", &r.Distort, c.Float64)
	override(c, "jitter", &r.Jitter, c.Float64)
	if c.IsSet("metric") {
		r.Metric = metric(c)
	}
	override(c, "cutout", &r.Cutout, c.Int)
	return r
}

// override replaces a setting with a flag's value, if the flag was given.
func override[T any](c *cli.Context, flag string, setting *T, read func(string) T) {
	if c.IsSet(flag) {
		*setting = read(flag)
	}
}
