package main

import (
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/engine"
)

func evalCommand(ui *console) *cli.Command {
	return &cli.Command{
		Name:      "eval",
		Usage:     "score a model on labelled data",
		ArgsUsage: "MODEL",
		Description: "Scores the data's test split. Data without one is scored on the examples that were\n" +
			"held out if the model was trained on it. Otherwise it is scored on all of it, less any\n" +
			"images that the model records having learnt from.",
		Flags: slices.Concat([]cli.Flag{dataFlag(""), labelCheckFlag(), groupFlag(), viewsFlag(fromModel), jsonFlag()},
			tableFlags(), downloadFlags(), inferenceFlags()),
		Action: func(c *cli.Context) error {
			if c.String("data") == "" {
				return usagef("--data is missing; name the data to score the model on")
			}
			if isPANN(c.Args().First()) {
				return evalPANN(c, ui, c.Args().First())
			}
			return evalImages(c, ui, c.Args().First())
		},
	}
}

// inferenceFlags are singleDeviceFlags with float32 as the default, in which all devices and ONNX agree.
func inferenceFlags() []cli.Flag {
	flags := singleDeviceFlags()
	for _, f := range flags {
		if f, ok := f.(*cli.StringFlag); ok && f.Name == "precision" {
			f.Value = string(engine.FP32)
		}
	}
	return flags
}

func evalImages(c *cli.Context, ui *console, path string) error {
	m, err := loadModel(c, ui, path)
	if err != nil {
		return err
	}
	dev, err := openDevice(c, ui)
	if err != nil {
		return err
	}
	defer dev.Close()
	set, err := openTestData(c, ui, c.String("data"), m.Intake(), m.Labels, m.Seen)
	if err != nil {
		return err
	}
	predictor := m.On(dev)
	defer predictor.Close()
	e, err := predictor.Evaluate(c.Context, set.Examples)
	if err != nil {
		return err
	}
	confusion := e.Confusion()
	result := map[string]any{"loss": e.Loss, "scored_on": set.Which}
	addHeadline(result, "", confusion)
	addDetails(result, m.Labels, confusion, e.Answers)
	warn(ui, result, confusion.Warnings(m.Labels))
	return ui.result(result, func(w io.Writer) {
		say(w, "Scored on %s.", set.Which)
		writeEvaluation(w, m.Labels, e.Answers, e.Loss, "image")
	})
}
