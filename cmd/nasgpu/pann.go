package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/data/table"
	"github.com/nasgpu/nasgpu/engine/devices"
	"github.com/nasgpu/nasgpu/pann"
)

func pannCommand(ui *console) *cli.Command {
	source := dataFlag(table.Iris)
	source.Usage = "the data `D`: a table, iris, or images as for train"
	columns := func(name, usage string) cli.Flag { return &cli.StringSliceFlag{Name: name, Usage: usage} }
	own := []cli.Flag{
		source,
		labelFlag(),
		choiceFlag("task", "what the label holds", "auto", "classes", "values"),
		columns("ignore", "leave out this `COLUMN`"),
		columns("keep", "use this `COLUMN` although it seems only to name rows"),
		columns("text", "read this `COLUMN` as text although it holds numbers"),
		&cli.StringFlag{Name: "out", DefaultText: "a new folder under runs/", Usage: "write the model to `FILE`"},
		&cli.StringFlag{Name: "from", Usage: "go on training `MODEL` with the new data"},
		choiceFlag("preset", "choose intervals, rate and spread by cross-validation, or take the paper's rule", "tuned", "paper"),
		&cli.StringSliceFlag{Name: "intervals", DefaultText: "tuned", Usage: "cut each input into `N` intervals; COLUMN=N for one column"},
		&cli.Float64Flag{Name: "rate", DefaultText: "tuned", Usage: "correct this `SHARE` of each error", Action: between("rate", 1e-9, 1.99)},
		&cli.BoolFlag{Name: "spread", DefaultText: "tuned", Usage: "share each value among neighbouring intervals; --spread=false never does"},
		&cli.BoolFlag{Name: "exact", DisableDefaultText: true, Usage: "with spread, size the step to cancel the error"},
		&cli.IntFlag{Name: "variant", Value: 1, Usage: "correct weights by adding (1) or multiplying (2): `N`", Action: between("variant", 1, 2)},
		&cli.BoolFlag{Name: "batch-form", DisableDefaultText: true, Usage: "correct once per epoch by the mean, not after each example as the paper does"},
		&cli.IntFlag{Name: "epochs", DefaultText: "10; fewer on much data", Usage: "train for at most `N` epochs", Action: between("epochs", 1, 1_000_000)},
		&cli.Float64Flag{Name: "error-target", DefaultText: "none", Usage: "stop once the mean squared training error is `E`", Action: between("error-target", 1e-30, 1)},
		&cli.BoolFlag{Name: "in-order", DisableDefaultText: true, Usage: "do not shuffle the examples"},
		&cli.BoolFlag{Name: "all", DisableDefaultText: true, Usage: "train on all rows of a table, holding none out"},
		deviceFlags()[0], seedFlag(), forceFlag(), jsonFlag(),
	}
	return &cli.Command{
		Name: "pann", Usage: "train the Progressive Artificial Neural Network",
		Subcommands: []*cli.Command{{
			Name: "train", Usage: "train a PANN on a table or images",
			Flags:  slices.Concat(own, tableFlags(), dataFlags()),
			Action: func(c *cli.Context) error { return trainPANN(c, ui) },
		}},
	}
}

// pannDevice opens the device that --device names for so many fits on x. With auto, small jobs stay on the CPU.
func pannDevice(c *cli.Context, ui *console, x *pann.Examples, fits int) (pann.Device, error) {
	spec := c.String("device")
	if devices.IsAuto(spec) && !pann.WorthGPU(x, fits) {
		ui.note("using cpu: this job would be done before a GPU had started")
		return pann.CPU(), nil
	}
	cards, why, err := devices.Cards(spec)
	if err == nil && len(cards) > 0 {
		var dev pann.Device
		if dev, err = pann.OpenCUDA(cards[0]); err == nil {
			ui.note("using %s", dev.Name())
			return dev, nil
		}
		why = fmt.Sprintf("cannot use cuda:%d: %v", cards[0], err)
	}
	if err != nil && !devices.IsAuto(spec) {
		return nil, err
	}
	ui.note("%s", strings.TrimSuffix("using cpu; "+why, "; "))
	return pann.CPU(), nil
}

// pannSettings lays the flags over the settings of the preset, or of the model that --from names.
func pannSettings(c *cli.Context, job *pannJob) (s pann.Settings, err error) {
	if n := job.model.Network; n != nil {
		s = n.Settings
	} else if c.String("preset") == "paper" {
		s = pann.Settings{Intervals: 10, Rate: 1}
	}
	s.Seed, s.InOrder = c.Uint64("seed"), c.Bool("in-order")
	s.Epochs, s.ErrorTarget = c.Int("epochs"), c.Float64("error-target")
	for name, value := range map[string]*bool{"spread": &s.Spread, "exact": &s.Exact, "batch-form": &s.Batch} {
		if c.IsSet(name) {
			*value = c.Bool(name)
		}
	}
	if c.IsSet("rate") {
		s.Rate = c.Float64("rate")
	}
	if c.IsSet("variant") {
		s.Variant = pann.Variant(c.Int("variant"))
	}
	for _, item := range c.StringSlice("intervals") {
		at := strings.LastIndex(item, "=")
		n, err := strconv.Atoi(item[at+1:])
		if err != nil || n < 1 || n > pann.MaxIntervals {
			return s, usagef("--intervals must be N or COLUMN=N, with N from 1 to %d, not %q", pann.MaxIntervals, item)
		} else if at < 0 {
			s.Intervals = n
			continue
		}
		input, err := job.numericInput(item[:at])
		if err != nil {
			return s, usagef("--intervals: %w", err)
		}
		if s.PerInput == nil {
			s.PerInput = map[int]int{}
		}
		s.PerInput[input] = n
	}
	return s, nil
}

func trainPANN(c *cli.Context, ui *console) (err error) {
	if err := checkModelOut(c); err != nil {
		return err
	}
	job, err := openPANNJob(c, ui)
	if err != nil {
		return err
	}
	m, x := job.model, job.train
	s, err := pannSettings(c, job)
	if err != nil {
		return err
	}
	tuning := m.Network == nil && c.String("preset") != "paper" && x.Len() > 1 && (s.Intervals == 0 || s.Rate == 0 || !c.IsSet("spread"))
	fits := max(s.Epochs/4, 1)
	if tuning {
		fits *= 35
	}
	dev, err := pannDevice(c, ui, x, fits)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()

	result := map[string]any{"device": dev.Name(), "train_examples": x.Len(), "tune_seconds": 0}
	tuned := ""
	if tuning {
		bar, start := ui.progress("tuning"), time.Now()
		trials, err := pann.Tune(c.Context, dev, x, pann.Tuning{Fixed: s, NoSpread: c.IsSet("spread"), Progress: func(share float64) { bar.set(share, 1, "") }})
		took := time.Since(start)
		if bar.close(); err != nil {
			return err
		}
		s, result["tune_seconds"], result["settings_tried"] = trials[0].Settings, took.Seconds(), len(trials)
		tuned = fmt.Sprintf(", after %v to cross-validate %d settings", brief(took), len(trials))
	}
	start, before := time.Now(), 0
	if m.Network == nil {
		m.Network, err = pann.Fit(c.Context, dev, x, s)
	} else {
		before, m.Network.Settings = m.Network.Epochs, s
		err = m.Network.Train(c.Context, dev, x)
	}
	took := time.Since(start)
	if err != nil {
		return err
	}
	n := m.Network
	if s.ErrorTarget > 0 && n.Error > s.ErrorTarget {
		ui.note("the error target was not reached: the error is %.4g after %d epochs", n.Error, n.Epochs-before)
	}
	path, err := outFile(c, "pann", "model.safetensors")
	if err == nil {
		err = m.Save(path)
	}
	if err != nil {
		return err
	}
	result["model"], result["train_seconds"], result["settings"], result["epochs"], result["train_error"] = path, took.Seconds(), n.Settings, n.Epochs-before, n.Error
	if m.Table != nil {
		result["label"] = strings.Join(columnNames(m.Table.Labels), ", ")
		result["inputs"] = columnNames(m.Table.Inputs)
	}
	var score pann.Score
	if job.test != nil {
		if score, err = n.Evaluate(dev, job.test); err != nil {
			return err
		}
		addScore(result, "test_", m, score)
	}
	return ui.result(result, func(w io.Writer) {
		fmt.Fprintf(w, "PANN with %v: %d epochs on %d examples, training error %.4g.\n", n.Settings, n.Epochs-before, x.Len(), n.Error)
		fmt.Fprintf(w, "One fit took %v%s.\nModel: %s\n", brief(took), tuned, printable(path))
		if job.test != nil {
			writeScore(w, m, score, "held out from training")
		}
	})
}

// brief rounds a duration to three figures.
func brief(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit)
}
