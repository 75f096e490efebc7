package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/devices"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/internal/engine/bench"
	"github.com/nasgpu/nasgpu/internal/search/suite"
	"github.com/nasgpu/nasgpu/search/catalog"
)

// predictBatch is the batch at which prediction's throughput is timed.
const predictBatch = 256

func benchCommand(ui *console) *cli.Command {
	width := widthFlag()
	width.Value, width.DefaultText = 0, "each case's own"
	return &cli.Command{
		Name:        "bench",
		Usage:       "time training and prediction on each device, side by side",
		ArgsUsage:   "[MODEL]",
		Description: "With a MODEL, it gives the milliseconds that one image takes, in the precision of predict.",
		Flags: append([]cli.Flag{
			&cli.StringFlag{Name: "arch",
				Usage: "time `ARCH` in place of the suite: a genome, JSON or model file, baseline or pbil-paper"},
			choiceFlag("family", "the suite: the papers' random genomes, or the networks that searches deliver",
				"random", "delivered"),
			&cli.StringSliceFlag{Name: "cases", Usage: "time only these `NAMES` of the suite; see --list"},
			&cli.StringSliceFlag{Name: "tasks",
				Usage: "time only some `TASKS` of train, predict (batch 256) and predict1 (batch 1)"},
			inputFlag("each case's own"),
			&cli.IntFlag{Name: "batch", Usage: "train on `N` images a step", DefaultText: "each case's own",
				Action: between("batch", 2, train.MaxBatch)},
			width,
			&cli.DurationFlag{Name: "time", Value: time.Second, Usage: "spend at least this `DURATION` on each figure"},
			&cli.IntFlag{Name: "samples", Value: 3, Usage: "take the median of at least `N` samples",
				Action: between("samples", 1, 10_000)},
			&cli.BoolFlag{Name: "profile", Usage: "also show a training step's time by kind of operator",
				DisableDefaultText: true},
			&cli.IntFlag{
				Name: "candidates", Usage: "time whole searches of `N` random candidates, set-up included",
				DefaultText: "none", Action: between("candidates", 1, 10_000),
			},
			&cli.IntFlag{
				Name: "images", Usage: "with --candidates, train each on `N` images", DefaultText: "the paper's",
				Action: between("images", 2, 1_000_000),
			},
			&cli.BoolFlag{Name: "list", Usage: "list the cases without timing them; with --json, whole architectures",
				DisableDefaultText: true},
			choiceFlag("isa", "the CPU's instruction set", "auto", "avx512", "avx2", "neon", "go"),
			seedFlag(), jsonFlag(),
		}, deviceFlags()...),
		Action: func(c *cli.Context) error {
			if c.NArg() > 0 {
				return benchModel(c, ui, c.Args().First())
			}
			for _, clash := range [][2]string{
				{"arch", "cases"}, {"arch", "family"},
				{"candidates", "arch"}, {"candidates", "family"}, {"candidates", "tasks"}, {"candidates", "profile"},
			} {
				if c.IsSet(clash[0]) && c.IsSet(clash[1]) {
					return usagef("--%s does not go with --%s", clash[0], clash[1])
				}
			}
			o := suite.Options{Seed: c.Uint64("seed"), Input: inputShape(c), Batch: c.Int("batch"), Width: c.Float64("width")}
			if c.IsSet("candidates") {
				return benchSearches(c, ui, o)
			} else if c.IsSet("images") {
				return usagef("--images needs --candidates")
			}
			return benchCases(c, ui, o)
		},
	}
}

// chosen returns the names that a flag picks, or all if it is absent.
func chosen(c *cli.Context, flag string, all []string) ([]string, error) {
	for _, name := range c.StringSlice(flag) {
		if !slices.Contains(all, name) {
			return nil, usagef("--%s has no %q; use %s", flag, name, strings.Join(all, ", "))
		}
	}
	if c.IsSet(flag) {
		return c.StringSlice(flag), nil
	}
	return all, nil
}

// benchDevices opens the devices that --device names. Unlike elsewhere, auto takes the CPU beside the GPUs.
func benchDevices(c *cli.Context, ui *console) ([]engine.Device, error) {
	devs, err := openDevices(c, ui)
	if err != nil || !devices.IsAuto(c.String("device")) || !devs[0].Info().Wide {
		return devs, err
	}
	cpu, why, err := devices.Open("cpu", deviceOptions(c))
	if err != nil {
		ui.note("cannot use the CPU: %v", err)
		return devs, nil
	}
	ui.note("%s", why)
	return append(cpu, devs...), nil
}

// pickCases returns the networks to time, and whether to time PANN.
func pickCases(c *cli.Context, o suite.Options) (cases []bench.Case, withPANN bool, err error) {
	if c.IsSet("arch") {
		net, err := catalog.Resolve(c.String("arch"), o.Input, 0, o.Width)
		if err != nil {
			return nil, false, err
		}
		return []bench.Case{suite.CaseOf(c.String("arch"), net, o.Batch)}, false, nil
	}
	var names, others []string
	if c.String("family") == "random" {
		cases, others = suite.Cases(o), []string{pannCase}
	} else if cases, err = suite.Delivered(o); err != nil {
		return nil, false, err
	}
	for _, bc := range cases {
		names = append(names, bc.Name)
	}
	names, err = chosen(c, "cases", append(names, others...))
	cases = slices.DeleteFunc(cases, func(bc bench.Case) bool { return !slices.Contains(names, bc.Name) })
	return cases, slices.Contains(names, pannCase), err
}

// A benchRun holds the settings of one bench command.
type benchRun struct {
	clock   bench.Clock
	tasks   []string
	profile bool
}

func benchCases(c *cli.Context, ui *console, o suite.Options) (err error) {
	b := benchRun{clock: bench.Clock{Time: c.Duration("time"), Samples: c.Int("samples")}, profile: c.Bool("profile")}
	if b.clock.Time <= 0 || b.clock.Time > time.Hour {
		return usagef("--time must be above 0 and at most 1h, not %v", b.clock.Time)
	}
	if b.tasks, err = chosen(c, "tasks", []string{"train", "predict", "predict1"}); err != nil {
		return err
	}
	cases, withPANN, err := pickCases(c, o)
	if err != nil {
		return err
	}
	if c.Bool("list") {
		return listCases(ui, cases, withPANN)
	}
	devs, err := benchDevices(c, ui)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, devices.Close(devs)) }()

	var results []benchResult
	names := make([]string, len(cases))
	for i, bc := range cases {
		names[i] = bc.Name
	}
	if withPANN {
		names = append(names, pannCase)
	}
	bar := ui.progress("timing")
	defer bar.close()
	for i, name := range names {
		for _, dev := range devs {
			info := dev.Info()
			r := benchResult{Arch: name, Device: info.Name, Hardware: info.Hardware, Precision: info.Precision}
			bar.set(float64(len(results)), float64(len(names)*len(devs)), fmt.Sprintf("%.30s on %s", name, info.Name))
			if i < len(cases) {
				err = b.timeNetwork(c.Context, dev, cases[i], &r)
			} else {
				err = b.timePANN(c.Context, &r)
			}
			if c.Err() != nil {
				return errors.Join(printBench(ui, o.Seed, results), c.Err())
			} else if err != nil {
				r.Error = err.Error()
			}
			results = append(results, r)
		}
	}
	return printBench(ui, o.Seed, results)
}

func (b benchRun) timeNetwork(ctx context.Context, dev engine.Device, bc bench.Case, r *benchResult) error {
	nodes, err := bc.Network.Resolve()
	if err != nil {
		return err
	}
	r.Genome, r.Input, r.Batch = bc.Network.Genome, bc.Network.Input, bc.Recipe.Batch
	r.Params, r.MACs = nodes.Cost()
	if slices.Contains(b.tasks, "train") {
		t, err := bench.TimeTraining(ctx, dev, bc, b.clock, b.profile)
		if err != nil {
			return err
		}
		r.Train, r.TrainSpread, r.Memory, r.StepBytes = t.Median, t.Spread, t.Memory, t.StepBytes
		r.SetUp, r.Fill, r.WarmUp = t.SetUp.Seconds(), t.Fill.Seconds(), t.WarmUp.Seconds()
		r.Profile = map[string]float64{}
		for kind, took := range t.Profile {
			r.Profile[kind] = took.Seconds()
		}
	}
	return b.timePredictions(r,
		func(batch int) (bench.Rate, error) { return bench.TimePrediction(ctx, dev, bc, b.clock, batch) })
}

// timePredictions fills in the prediction figures that were asked for.
func (b benchRun) timePredictions(r *benchResult, rateAt func(batch int) (bench.Rate, error)) error {
	for _, p := range []struct {
		task           string
		batch          int
		median, spread *float64
	}{{"predict", predictBatch, &r.Predict, &r.PredictSpread}, {"predict1", 1, &r.Predict1, &r.Predict1Spread}} {
		if slices.Contains(b.tasks, p.task) {
			rate, err := rateAt(p.batch)
			if err != nil {
				return err
			}
			*p.median, *p.spread = rate.Median, rate.Spread
		}
	}
	return nil
}
