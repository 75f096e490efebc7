package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/metrics"
	"github.com/nasgpu/nasgpu/engine/model"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/internal/phrase"
)

func trainCommand(ui *console) *cli.Command {
	return &cli.Command{
		Name:        "train",
		Usage:       "train one network and save it as a model",
		Description: "A stopped or killed run goes on when the command is repeated with the same --out.",
		Flags: slices.Concat([]cli.Flag{
			&cli.StringFlag{
				Name: "arch",
				Usage: "the network `ARCH`: baseline, residual, pbil-paper, a genome, " +
					"an architecture file, a model, or a trial as DIR:ID",
			},
			&cli.StringFlag{
				Name:  "from",
				Usage: "go on from the weights of `SOURCE`: a nasgpu model, a name on the Hugging Face hub, or a folder",
			},
			allFlag(),
			metricFlag(),
			widthFlag(),
			dataFlag(data.Sample),
			imageLabelFlag(),
			&cli.StringFlag{
				Name:        "out",
				EnvVars:     env("out"),
				DefaultText: "a new folder under runs/",
				Usage:       "write the model to `FILE`",
			},
			viewsFlag("as many as the validation images show a gain from"),
			forceFlag(),
			seedFlag(),
			jsonFlag(),
			&cli.DurationFlag{
				Name:        "budget",
				EnvVars:     env("budget"),
				DefaultText: "none",
				Usage:       "fit the run into `TIME`, such as 5m",
			},
		}, recipeFlags(), dataFlags(), singleDeviceFlags()),
		Action: func(c *cli.Context) error { return runTrain(c, ui) },
	}
}

// singleDeviceFlags are deviceFlags for a command that runs one network at a time.
func singleDeviceFlags() []cli.Flag {
	return slices.DeleteFunc(deviceFlags(), func(f cli.Flag) bool { return f.Names()[0] == "per-device" })
}

func runTrain(c *cli.Context, ui *console) error {
	start, budget := time.Now(), c.Duration("budget")
	if c.String("arch") == "" && c.String("from") == "" {
		return usagef("--arch is missing; --arch baseline is a good start")
	} else if c.String("from") != "" && (c.IsSet("arch") || c.IsSet("width")) {
		return usagef("--from brings its own network, so it goes with neither --arch nor --width")
	}
	if c.IsSet("budget") && budget <= 0 {
		return usagef("--budget must be more than 0, not %v", budget)
	}
	if err := checkModelOut(c); err != nil { // Refuse before loading data.
		return err
	}
	dev, err := openDevice(c, ui)
	if err != nil {
		return err
	}
	defer dev.Close()
	choice, err := chooseTraining(c, ui, dev)
	if err != nil {
		return trainRemedy(err, c.String("out"))
	}
	d, job := choice.data, choice.job
	defer d.Close()
	trainer := model.Trainer{Force: c.Bool("force"), Views: c.Int("views"), MostViews: choice.mostViews}
	trainer.All, trainer.Pretrained = c.Bool("all"), choice.pretrained
	if budget > 0 {
		trainer.Deadline = start.Add(budget + ui.downloading)
	}
	if trainer.Path, err = outFile(c, "train", "model.safetensors"); err != nil {
		return err
	}
	if c.String("out") == "" {
		ui.note("training with --out %s", trainer.Path)
		defer os.Remove(filepath.Dir(trainer.Path)) // It fails, as it should, unless the run left nothing.
	}
	showTraining(ui, &trainer)
	var test metrics.Confusion
	trainer.Tested = func(e train.Evaluation) { test = e.Confusion() }
	m, err := trainer.Train(c.Context, dev, d, job)
	if err != nil {
		return trainRemedy(err, trainer.Path)
	}
	noteFewerViews(c, ui, max(len(m.Views), 1))
	return printTrained(ui, m, trainer.Path, test, time.Since(start))
}

// showTraining makes t show a bar, and a line for each epoch, at most about once a second.
func showTraining(ui *console, t *model.Trainer) {
	bar, before, noted := ui.progress("training"), -1, time.Time{}
	t.Resumed = func(trained time.Duration) {
		ui.note("going on from %s, after %v of training", t.Checkpoint(), trained.Round(time.Second))
	}
	t.Restarted = func() { ui.note("%s is damaged, so training starts over", t.Checkpoint()) }
	t.Progress = func(p train.Progress) {
		if before < 0 { // The time left follows from this process's steps alone.
			before = p.Step - 1
		}
		bar.set(float64(p.Step-before), float64(p.Steps-before),
			fmt.Sprintf("epoch %d, loss %.3f, %.0f images/s", p.Epoch, p.Loss, p.ImagesPerSecond))
	}
	t.Epoch = func(e train.Epoch) {
		if ui.log != nil || time.Since(noted) > time.Second {
			noted = time.Now()
			ui.event(
				fmt.Sprintf("epoch %d: loss %.4f, validation loss %.4f, accuracy %s",
					e.Epoch, e.Loss, e.ValLoss, percent(e.ValAccuracy)),
				"epoch",
				e.Epoch,
				"loss",
				e.Loss,
				"val_loss",
				e.ValLoss,
				"val_accuracy",
				e.ValAccuracy,
			)
		}
	}
}

func trainRemedy(err error, path string) error {
	switch {
	case errors.Is(err, model.ErrSaved), errors.Is(err, train.ErrTorn):
		return fmt.Errorf("%w; to go on, repeat the command with --out %s", err, phrase.ShellWord(path))
	case errors.Is(err, train.ErrCheckpoint):
		return fmt.Errorf("%w; repeat the first command, choose another --out, or add --force to start over", err)
	case errors.Is(err, train.ErrDiverged):
		return fmt.Errorf("%w; try a lower --rate", err)
	default:
		return err
	}
}

func printTrained(ui *console, m *model.Model, path string, test metrics.Confusion, took time.Duration) error {
	params, macs := m.Cost()
	t, views := m.Training, max(len(m.Views), 1)
	result := map[string]any{
		"model": path, "val_accuracy": t.ValAccuracy, "val_examples": t.ValExamples, "seconds": took.Seconds(),
		"params": params, "macs": macs, "device": t.Device, "seed": t.Seed, "recipe": t.Recipe,
		"views": views, "input": m.Network.Input,
	}
	addHeadline(result, "test_", test)
	warn(ui, result, test.Warnings(m.Labels))
	if t.Pretrained != nil {
		ui.note("the model starts from the pretrained weights of %s", printable(t.Pretrained.String()))
	}
	validation := metrics.Proportion(t.ValAccuracy, float64(t.ValExamples))
	return ui.result(result, func(w io.Writer) {
		writeTable(w, slices.Concat([][]string{
			{"Model", path},
			{"Cost", describeCost(params, macs, views)},
			{"Epochs", fmt.Sprintf("%d, in %v", t.Recipe.Epochs, took.Round(time.Second/10))},
			{"Validation", withCount(validation, t.ValExamples, "image")},
		}, headlineRows("Test", test, t.Recipe.Metric, "image")))
		writeWarnings(w, test.Warnings(m.Labels))
		writeNext(w, path, test, m.Labels, t.Recipe.Metric)
	})
}

func describeCost(params, macs int64, views int) string {
	cost := fmt.Sprintf("%s parameters, %s multiply-adds an image", count(params), count(macs))
	if views > 1 {
		cost += fmt.Sprintf(" over %d views", views)
	}
	return cost
}
