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
		choiceFlag("preset", "choose intervals, rate and spread by cross-validation, or take the paper's rule",
			"tuned", "paper"),
		&cli.StringSliceFlag{Name: "intervals", DefaultText: "tuned",
			Usage: "cut each input into `N` intervals; COLUMN=N for one column"},
		&cli.Float64Flag{Name: "rate", DefaultText: "tuned", Usage: "correct this `SHARE` of each error",
			Action: between("rate", 1e-9, 1.99)},
		&cli.BoolFlag{Name: "spread", DefaultText: "tuned",
			Usage: "share each value among neighbouring intervals; --spread=false never does"},
		&cli.BoolFlag{
			Name: "quantiles", DefaultText: "tuned",
			Usage: "cut inputs with long tails or sentinel values at quantiles; --quantiles=false never does",
		},
		&cli.BoolFlag{Name: "exact", DisableDefaultText: true, Usage: "with spread, size the step to cancel the error"},
		&cli.IntFlag{Name: "variant", Value: 1, Usage: "correct weights by adding (1) or multiplying (2): `N`",
			Action: between("variant", 1, 2)},
		&cli.BoolFlag{Name: "batch-form", DisableDefaultText: true,
			Usage: "correct once per epoch by the mean, not after each example as the paper does"},
		&cli.IntFlag{Name: "epochs", DefaultText: "10; fewer on much data",
			Usage: "train for at most `N` epochs", Action: between("epochs", 1, 1_000_000)},
		&cli.Float64Flag{Name: "error-target", DefaultText: "none",
			Usage: "stop once the mean squared training error is `E`", Action: between("error-target", 1e-30, 1)},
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

// pannSettings lays the flags over the settings of the model that --from names, if any.
func pannSettings(c *cli.Context, job *pannJob) (s pann.Settings, err error) {
	if n := job.model.Network; n != nil {
		s = n.Settings
	}
	s.Seed, s.InOrder = c.Uint64("seed"), c.Bool("in-order")
	s.Epochs, s.ErrorTarget = c.Int("epochs"), c.Float64("error-target")
	switches := map[string]*bool{
		"spread": &s.Spread, "quantiles": &s.Quantiles, "exact": &s.Exact, "batch-form": &s.Batch,
	}
	for name, value := range switches {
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
	plan := pann.Plan{
		Tuning: pann.Tuning{Fixed: s, NoSpread: c.IsSet("spread"), NoQuantiles: c.IsSet("quantiles")},
		Paper:  c.String("preset") == "paper",
	}
	dev, err := pannDevice(c, ui, x, m.Fits(x, plan))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()

	report, err := learnPANN(c, ui, dev, job, plan)
	if err != nil {
		return err
	}
	n := m.Network
	result := map[string]any{
		"device": dev.Name(), "train_examples": x.Len(), "settings": n.Settings, "epochs": report.Epochs,
		"tune_seconds": report.TuneTime.Seconds(), "train_seconds": report.FitTime.Seconds(), "train_error": n.Error,
	}
	tuned := ""
	if report.Trials != nil {
		result["settings_tried"] = len(report.Trials)
		tuned = fmt.Sprintf(", after %v to cross-validate %d settings", roundDuration(report.TuneTime), len(report.Trials))
	}
	path, err := outFile(c, "pann", "model.safetensors")
	if err == nil {
		err = m.Save(path)
	}
	if err != nil {
		return err
	}
	result["model"] = path
	if m.Table != nil {
		result["label"] = strings.Join(columnNames(m.Table.Labels), ", ")
		result["inputs"] = columnNames(m.Table.Inputs)
	}
	var score pann.Score
	if job.test != nil {
		if score, err = n.Evaluate(dev, job.test); err != nil {
			return err
		}
		addScore(ui, result, "test_", m, score)
		compareWithBaseline(ui, result, job, score)
	}
	return ui.result(result, func(w io.Writer) {
		say(w, "PANN with %v: %d epochs on %d examples, training error %.4g.",
			n.Settings, report.Epochs, x.Len(), n.Error)
		say(w, "One fit took %v%s.", roundDuration(report.FitTime), tuned)
		fmt.Fprintf(w, "Model: %s\n\n", printable(path))
		if job.test != nil {
			writeScore(w, m, score, "the rows that were held out")
		}
	})
}

// learnPANN is Model.Learn with a progress bar and notes.
func learnPANN(c *cli.Context, ui *console, dev pann.Device, job *pannJob, plan pann.Plan) (pann.Report, error) {
	m, closeBar := job.model, func() {}
	if m.Tunes(job.train, plan) {
		bar := ui.progress("tuning")
		plan.Progress, closeBar = func(share float64) { bar.set(share, 1, "") }, bar.close
	}
	report, err := m.Learn(c.Context, dev, job.train, plan)
	closeBar()
	if err != nil {
		return report, err
	}
	noteAll(ui, c.String("data"), m.SentinelNotes())
	if n := m.Network; n.Settings.ErrorTarget > 0 && n.Error > n.Settings.ErrorTarget {
		ui.note("the error target was not reached: the error is %.4g after %d epochs", n.Error, report.Epochs)
	}
	return report, nil
}

// compareWithBaseline adds the score of a constant answer to result, and warns unless the model clearly beats it.
func compareWithBaseline(ui *console, result map[string]any, job *pannJob, score pann.Score) {
	baseline := pann.NewBaseline(job.train, job.test)
	var constant string
	if classes := job.model.Classes; classes != nil {
		result["baseline_accuracy"] = baseline.Accuracy
		constant = fmt.Sprintf("the commonest answer, %q, which scores %s",
			classes[baseline.Class], percent(baseline.Accuracy))
	} else {
		result["baseline_rmse"] = baseline.RMSE
		constant = fmt.Sprintf("the mean, which has RMSE %.6g", baseline.RMSE)
	}
	verdict := baseline.Judge(score)
	result["beats_baseline"] = verdict == pann.Better
	switch verdict {
	case pann.NoBetter:
		ui.note("the model does no better than always giving %s", constant)
	case pann.WithinChance:
		ui.note("within chance, the model does no better than always giving %s", constant)
	case pann.Better:
	}
}

// roundDuration rounds a duration to three figures.
func roundDuration(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit)
}
