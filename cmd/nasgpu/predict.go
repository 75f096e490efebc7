package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/model"
)

// fewFiles is the most that the CPU labels sooner than a GPU starts.
const fewFiles = 16

func predictCommand(ui *console) *cli.Command {
	return &cli.Command{
		Name:      "predict",
		Usage:     "label images, folders and archives of images, NumPy arrays or the rows of tables",
		ArgsUsage: "MODEL PATH...",
		Description: "Writes CSV: the input, its label and each class's probability. A file that cannot\n" +
			"be read is named on standard error, and the exit status is 1 once the rest are done.",
		Flags: slices.Concat([]cli.Flag{
			&cli.IntFlag{
				Name: "top", DefaultText: "every class", Action: between("top", 1, 1<<30),
				Usage: "give only the `N` likeliest classes, in order",
			},
			&cli.Float64Flag{
				Name: "min-confidence", DefaultText: "none", Action: between("min-confidence", 0.0, 1),
				Usage: "answer \"unsure\" below the probability `P`; eval shows what each costs",
			},
			viewsFlag(fromModel), jsonFlag(), cacheFlag(),
		}, tableFlags(), inferenceFlags()),
		Action: func(c *cli.Context) error {
			if isPANN(c.Args().First()) {
				return predictPANN(c, ui, c.Args().First(), c.Args().Tail())
			}
			return predictImages(c, ui, c.Args().First(), c.Args().Tail())
		},
	}
}

func predictImages(c *cli.Context, ui *console, path string, inputs []string) error {
	m, err := loadModel(c, ui, path)
	if err != nil {
		return err
	}
	if !c.IsSet("device") && len(inputs) <= fewFiles && !slices.ContainsFunc(inputs, isImageCollection) {
		if err := c.Set("device", "cpu"); err != nil {
			return err
		}
	}
	dev, err := openDevice(c, ui)
	if err != nil {
		return err
	}
	defer dev.Close()
	predictor := m.On(dev)
	defer predictor.Close()

	var skipped skippedFiles
	defer skipped.note(ui)
	predictor.Cache, predictor.Skipped = c.String("cache"), skipped.add
	out, unreadable := newPredictionWriter(c, ui, m.Labels), 0
	for p, err := range predictor.Files(c.Context, inputs...) {
		if bad, ok := errors.AsType[*model.FileError](err); ok {
			ui.event("unreadable: "+printable(bad.Error()), "input", bad.Path)
			unreadable++
			continue
		} else if err == nil {
			err = out.write(p.Input, p.Probabilities)
		}
		if err != nil {
			return errors.Join(err, out.close())
		}
	}
	return cmp.Or(out.close(), predictionOutcome(inputs, out.rows, unreadable))
}

// skippedFiles counts the files in folders that are not labelled, and keeps the first names.
type skippedFiles struct {
	count int
	names []string
}

func (p *skippedFiles) add(path string) {
	const most = 20
	p.count++
	if p.count <= most {
		p.names = append(p.names, path)
	}
}

func (p *skippedFiles) note(ui *console) {
	for _, name := range p.names {
		ui.note("passed over, as it is hidden or not an image: %s", printable(name))
	}
	if more := p.count - len(p.names); more > 0 {
		ui.note("%d more were passed over", more)
	}
}

// predictionOutcome is the error of having labelled so many images and failed to read so many.
func predictionOutcome(inputs []string, labelled, unreadable int) error {
	switch {
	case unreadable > 0:
		return fmt.Errorf("%d of %d files could not be read", unreadable, unreadable+labelled)
	case labelled == 0:
		return fmt.Errorf("there are no image files in %s; name archives, tables and NumPy or Parquet files one by one",
			strings.Join(inputs, ", "))
	}
	return nil
}

// isImageCollection reports whether path is a folder or a file of many images.
func isImageCollection(path string) bool {
	return isFolder(path) || data.IsCollection(path)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
