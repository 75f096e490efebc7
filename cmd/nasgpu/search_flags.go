package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/search"
)

const presetDecides = "by the preset or budget"

func budgetFlag() cli.Flag {
	return &cli.DurationFlag{
		Name: "budget", EnvVars: env("budget"), DefaultText: "none",
		Usage:  "plan the work to take this `TIME` in all, such as 90s, 10m or 2h",
		Action: func(_ *cli.Context, budget time.Duration) error { return positive("budget", budget) },
	}
}

func positive[T int | float64 | time.Duration](name string, value T) error {
	if value > 0 {
		return nil
	}
	return fmt.Errorf("--%s must be above 0, not %v", name, value)
}

// settingFlag and shareFlag override a preset. search.Options.Check knows their ranges, but takes 0 for unset.
func settingFlag(name, usage string) cli.Flag {
	return &cli.IntFlag{
		Name:        name,
		Usage:       usage,
		DefaultText: presetDecides,
		Action:      func(_ *cli.Context, n int) error { return positive(name, n) },
	}
}

func shareFlag(name, usage string) cli.Flag {
	return &cli.Float64Flag{
		Name:        name,
		Usage:       usage,
		DefaultText: presetDecides,
		Action:      func(_ *cli.Context, x float64) error { return positive(name, x) },
	}
}

func costFlag(name, usage string) cli.Flag {
	return &cli.StringFlag{
		Name:    name,
		Usage:   usage,
		EnvVars: env(name),
		Action: func(_ *cli.Context, text string) error {
			if parseCount(text) < 1 {
				return fmt.Errorf("--%s must be a count such as 50000, 500k, 2.5M or 1G, not %q", name, text)
			}
			return nil
		},
	}
}

// parseCount reads what count writes, and plain numbers. It returns 0 for anything else.
func parseCount(text string) int64 {
	n, err := strconv.ParseFloat(strings.NewReplacer("k", "e3", "m", "e6", "g", "e9").Replace(strings.ToLower(text)),
		64)
	if err == nil && n >= 1 && n < math.MaxInt64 {
		return int64(n)
	}
	return 0
}

func searchFlags() []cli.Flag {
	return []cli.Flag{
		dataFlag(data.Sample),
		imageLabelFlag(),
		&cli.StringFlag{
			Name:        "out",
			EnvVars:     env("out"),
			DefaultText: "a new folder under runs",
			Usage:       "keep the study in `DIR`; one that is there goes on",
		},
		budgetFlag(),
		seedFlag(),
		jsonFlag(),
		costFlag("max-params", "deliver a model of at most `N` parameters, such as 500k"),
		costFlag("max-macs", "deliver a model of at most `N` multiply-adds an image, such as 20M"),
		&cli.DurationFlag{
			Name: "max-latency", EnvVars: env("max-latency"), DefaultText: "none",
			Usage:  "deliver a model that labels an image in `TIME`, such as 0.3ms, on one core of this processor",
			Action: func(_ *cli.Context, limit time.Duration) error { return positive("max-latency", limit) },
		},
		&cli.IntFlag{
			Name: "front", DefaultText: "1", Action: between("front", 1, search.MaxFront),
			Usage: "deliver `N` models from small to large, after equal training",
		},
		shareFlag("width", "multiply every channel count by `W`"),
		viewsFlag(presetDecides),
		allFlag(),
		metricFlag(),
		&cli.GenericFlag{
			Name:  "arch",
			Value: new(repeated),
			Usage: "enter your own network `ARCH` as a candidate; may be repeated",
		},
		&cli.BoolFlag{
			Name: "control", DisableDefaultText: true,
			Usage: "afterwards train the baseline for a whole budget of its own, and judge the difference",
		},
	}
}

// repeated is the values of a flag, which may hold commas.
type repeated []string

func (r *repeated) String() string { return strings.Join(*r, " ") }

func (r *repeated) Set(value string) error {
	*r = append(*r, value)
	return nil
}

func fromFlag() cli.Flag {
	return &cli.StringFlag{
		Name:    "from",
		Value:   search.Auto,
		EnvVars: env("from"),
		Usage: "where weights may start: `auto|scratch|SOURCE`, a name on the Hugging Face hub, " +
			"a folder of such a model, or a nasgpu model",
	}
}

func candidatesFlag() cli.Flag { return settingFlag("candidates", "compare `N` architectures") }

// protocolFlags are those of the papers' methods.
func protocolFlags(method string) []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{
			Name: "preset", EnvVars: env("preset"), DefaultText: "quick, without a budget",
			Usage: "a fixed plan: `quick|paper`; paper's default data is mnist",
		},
		choiceFlag("sampler", "learn from the results, or draw at random as a control", method, search.Random),
		settingFlag("epochs", "train each candidate for `N` epochs at first"),
		settingFlag("final-epochs", "train the winner for `N` epochs"),
	}
}

func dnaFlags() []cli.Flag {
	return []cli.Flag{
		candidatesFlag(),
		settingFlag("depth", "chain at most `N` layers"),
		shareFlag("yield", "the chance `P` that two strands join; below 1, chains are shorter"),
	}
}

func pbilFlags() []cli.Flag {
	return []cli.Flag{
		settingFlag("generations", "run `N` generations"),
		settingFlag("population", "draw `N` networks in each generation"),
		settingFlag("stride", "shrink images `N` times in the stem, a power of two"),
		&cli.StringFlag{
			Name:        "head",
			DefaultText: presetDecides,
			Usage:       "end with the paper's dense layers or a global average: `flatten|average`",
		},
	}
}

func trainingFlags() []cli.Flag {
	return []cli.Flag{
		settingFlag("images", "train candidates on `N` of the images"),
		settingFlag("batch", "take `N` images in each step"),
		shareFlag("rate", "the highest learning `RATE`"),
		flipFlag(), turnsFlag(), cropFlag(),
	}
}

// searchSettings reads the flags. Those of the other method read as zero.
func searchSettings(c *cli.Context, method string) search.Settings {
	s := search.Settings{
		Method:      method,
		Preset:      strings.ToLower(c.String("preset")),
		Seed:        c.Uint64("seed"),
		Candidates:  c.Int("candidates"),
		Depth:       c.Int("depth"),
		Yield:       c.Float64("yield"),
		Sampler:     c.String("sampler"),
		Generations: c.Int("generations"),
		Population:  c.Int("population"),
		Stride:      c.Int("stride"),
		Head:        strings.ToLower(c.String("head")),
		Width:       c.Float64("width"),
		MaxParams:   parseCount(c.String("max-params")),
		MaxMACs:     parseCount(c.String("max-macs")),
		Epochs:      c.Int("epochs"),
		Images:      c.Int("images"),
		FinalEpochs: c.Int("final-epochs"),
		Batch:       c.Int("batch"),
		Rate:        c.Float64("rate"),
		Turns:       c.Int("turns"),
		Views:       c.Int("views"),
		Control:     c.Bool("control"),
		MaxLatency:  c.Duration("max-latency"),
		Front:       c.Int("front"),
		Metric:      metric(c),
		All:         c.Bool("all"),
	}
	if method == "" { // The methods' commands would see its default.
		s.From = c.String("from")
	}
	if archs, ok := c.Generic("arch").(*repeated); ok {
		s.Arch = *archs
	}
	if c.IsSet("flip") {
		s.Flip = new(c.Bool("flip"))
	}
	if c.IsSet("crop") {
		s.Crop = new(c.Int("crop"))
	}
	return s
}
