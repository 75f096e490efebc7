package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/data/table"
)

// dataFlag is read with c.String("data"). Its default, if any, is a built-in set whatever folders exist.
func dataFlag(builtIn string) *cli.StringFlag {
	flag := &cli.StringFlag{
		Name: "data", EnvVars: env("data"),
		Usage: "the data `D`: a path, or mnist-sample, mnist, fashion-mnist or cifar10",
	}
	if builtIn != "" {
		flag.Value, flag.DefaultText = data.BuiltIn+builtIn, strconv.Quote(builtIn)
	}
	return flag
}

// downloadFlags are read by dataOptions. They are all that a command needs when a model decides the rest.
func downloadFlags() []cli.Flag {
	return []cli.Flag{
		cacheFlag(),
		&cli.StringFlag{Name: "mirror", EnvVars: env("mirror"), Usage: "download data from `URL`/NAME/FILE"},
	}
}

func cacheFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "cache", EnvVars: env("cache"), DefaultText: "nasgpu in your cache folder",
		Usage: "keep downloads and reduced photographs in `DIR`",
	}
}

// imageLabelFlag is labelFlag for a command that takes only images.
func imageLabelFlag() cli.Flag {
	return &cli.StringSliceFlag{
		Name:        "label",
		DefaultText: "guessed",
		Usage:       "take the classes from this `COLUMN` of a table, or from each folder or subfolder",
	}
}

func groupFlag() cli.Flag {
	return &cli.StringFlag{
		Name:  "group",
		Usage: "keep images in one split if they agree in a table's `COLUMN`, or in what a pattern matches in their paths",
	}
}

// dataFlags, with a flag for the label, are read by dataOptions.
func dataFlags() []cli.Flag {
	return append([]cli.Flag{
		&cli.StringFlag{
			Name: "size", EnvVars: env("size"), DefaultText: "their own size, at most the area of 64x64",
			Usage: "resize images to `N`, HxW or HxWxC, where C is 1 for grey or 3 for colour",
			Action: func(_ *cli.Context, text string) error {
				_, err := parseSize(text)
				return err
			},
		},
		groupFlag(),
		holdOutFlag("val", "validation"),
		holdOutFlag("test", "test"),
		&cli.Uint64Flag{
			Name:    "split-seed",
			EnvVars: env("split-seed"),
			Usage:   "the `N` that decides which examples are held out",
		},
	}, downloadFlags()...)
}

func holdOutFlag(name, split string) cli.Flag {
	return &cli.IntFlag{
		Name: name, DefaultText: "by the data's size", Action: between(name, 1, 1<<30),
		Usage: "hold out `N` examples if the data has no " + split + " split",
	}
}

func parseSize(text string) (data.Shape, error) {
	if text == "" {
		return data.Shape{}, nil
	}
	var sides []int
	for field := range strings.SplitSeq(strings.ToLower(text), "x") {
		n, _ := strconv.Atoi(strings.TrimSpace(field))
		sides = append(sides, n)
	}
	switch {
	case slices.Min(sides) < 1 || slices.Max(sides) > data.MaxSide:
	case len(sides) <= 2:
		return data.Shape{H: sides[0], W: sides[len(sides)-1]}, nil
	case len(sides) == 3 && sides[2] <= data.MaxChannels:
		return data.Shape{H: sides[0], W: sides[1], C: sides[2]}, nil
	}
	return data.Shape{}, fmt.Errorf(
		"--size must be like 64, 48x64 or 48x64x1, with sides up to %d and up to %d channels, not %q", data.MaxSide,
		data.MaxChannels, text,
	)
}

func dataOptions(c *cli.Context) data.Options {
	shape, _ := parseSize(c.String("size")) // the flag has checked it
	return data.Options{
		Shape: shape, Val: c.Int("val"), Test: c.Int("test"), Seed: c.Uint64("split-seed"),
		Label: strings.Join(c.StringSlice("label"), ","), Group: c.String("group"),
		Cache: c.String("cache"), Mirror: c.String("mirror"),
	}
}

// openData loads a data set with progress, and says what it holds and what was left out.
func openData(c *cli.Context, ui *console, name string, o data.Options) (*data.Set, error) {
	done := showProgress(ui, &o)
	set, err := data.Open(c.Context, name, o)
	done()
	name = strings.TrimPrefix(name, data.BuiltIn)
	mayBeTable := name == table.Iris || strings.EqualFold(filepath.Ext(name), ".data")
	if errors.Is(err, data.ErrPlainTable) || err != nil && mayBeTable && isTable(name) {
		return nil, fmt.Errorf("%s names a table that has neither pixels nor the names of images beside it, "+
			"and this command takes images; nasgpu pann train learns from tables", name)
	} else if err != nil {
		return nil, err
	}
	ui.note("%s: %d training, %d validation and %d test images of %v in %d classes",
		name, set.Train.Len(), set.Val.Len(), set.Test.Len(), set.Shape, len(set.Classes))
	noteFindings(ui, name, set.Findings)
	return set, nil
}

// openTestData is openData for the examples that a model should be scored on.
func openTestData(
	c *cli.Context,
	ui *console,
	name string,
	trained data.Origin,
	classes []string,
	seen *data.Record,
	alsoTrained ...data.Origin,
) (*data.TestSet, error) {
	o := dataOptions(c)
	o.Earlier, o.Seen = alsoTrained, seen
	done := showProgress(ui, &o)
	set, err := data.OpenTest(c.Context, name, trained, classes, o)
	done()
	if err != nil {
		return nil, err
	}
	noteFindings(ui, name, set.Findings)
	return set, nil
}

// showProgress makes o show a bar for each task in turn, until done is called.
func showProgress(ui *console, o *data.Options) (done func()) {
	var bar *progress
	var current string
	done = func() {
		if bar != nil {
			bar.close()
		}
	}
	o.Downloaded = func(took time.Duration) { ui.downloading += took }
	o.Progress = func(task string, finished, total int64) {
		if task != current {
			done()
			bar, current = ui.progress(task), task
		}
		bar.set(float64(finished), float64(total), "")
	}
	return done
}

func noteFindings(ui *console, name string, f data.Findings) {
	const most = 20
	for _, file := range f.Unreadable[:min(most, len(f.Unreadable))] {
		ui.note("unreadable, left out: %s", printable(file))
	}
	if more := len(f.Unreadable) - most; more > 0 {
		ui.note("%d more files are unreadable; nasgpu data info %s lists them all", more, name)
	}
	if len(f.Duplicates) > 0 {
		ui.note("%s", describeDuplicates(f.Duplicates))
	}
	if len(f.NearDuplicates) > 0 {
		ui.note("%s", describeNearDuplicates(f.NearDuplicates))
	}
	for _, note := range f.Notes {
		ui.note("%s", printable(note))
	}
}

func describeNearDuplicates(near []data.Duplicate) string {
	return fmt.Sprintf("near duplicates: %d (no held-out split parts them from their originals)", len(near))
}

func describeDuplicates(duplicates []data.Duplicate) string {
	if len(duplicates) == 0 {
		return "exact duplicates: 0"
	}
	var conflicts, dropped int
	for _, d := range duplicates {
		if d.Conflict {
			conflicts++
		}
		if d.Dropped {
			dropped++
		}
	}
	return fmt.Sprintf("exact duplicates: %d (%d labelled differently, %d left out so that no image is in two splits)",
		len(duplicates), conflicts, dropped)
}
