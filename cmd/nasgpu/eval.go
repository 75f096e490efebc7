package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/engine"
)

// confusionLimit is the most classes whose confusion matrix a terminal can show.
const confusionLimit = 20

func evalCommand(ui *console) *cli.Command {
	return &cli.Command{
		Name:      "eval",
		Usage:     "score a model on labelled data",
		ArgsUsage: "MODEL",
		Description: "Scores the data's test split. Data without one is scored on the examples that were\n" +
			"held out if the model was trained on it, and otherwise on all of it.",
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
	return ui.result(map[string]any{
		"accuracy": e.Accuracy, "loss": e.Loss, "examples": len(e.Answers),
		"confusion": confusion, "classes": m.Labels, "scored_on": set.Which,
	}, func(w io.Writer) {
		fmt.Fprintf(w, "Accuracy %s, loss %.4f, on %d images: %s.\n\n", percent(e.Accuracy), e.Loss, len(e.Answers), set.Which)
		writeConfusion(w, m.Labels, confusion)
	})
}

// writeConfusion writes a row for each true class: how it was labelled, if the classes are few, and the share that was right.
func writeConfusion(w io.Writer, classes []string, confusion [][]int) {
	columns, corner := classes, `true \ predicted`
	if len(classes) > confusionLimit {
		columns, corner = nil, "class"
	}
	rows := [][]string{slices.Concat([]string{corner}, columns, []string{"examples", "right"})}
	for class, counts := range confusion {
		row, total, right := []string{classes[class]}, 0, "-"
		for predicted, n := range counts {
			if total += n; predicted < len(columns) {
				row = append(row, strconv.Itoa(n))
			}
		}
		if total > 0 {
			right = percent(float64(counts[class]) / float64(total))
		}
		rows = append(rows, append(row, strconv.Itoa(total), right))
	}
	writeTable(w, rows)
}
