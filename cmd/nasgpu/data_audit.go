package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/internal/search/audit"
)

func auditCommand(ui *console) *cli.Command {
	return &cli.Command{
		Name: "audit", Usage: "list images whose labels look wrong, the most suspicious first", ArgsUsage: "D",
		Description: "Each image, of any split, is labelled by a network that has not learnt from it.",
		Flags: slices.Concat([]cli.Flag{
			budgetFlag(), imageLabelFlag(), seedFlag(), jsonFlag(), csvFlag(),
		}, dataFlags(), singleDeviceFlags()),
		Action: func(c *cli.Context) error { return runAudit(c, ui) },
	}
}

func runAudit(c *cli.Context, ui *console) error {
	start, budget := time.Now(), c.Duration("budget")
	if c.Bool("csv") && ui.json {
		return usagef("choose one of --csv and --json")
	}
	dev, err := openDevice(c, ui)
	if err != nil {
		return err
	}
	defer dev.Close()
	o := audit.Options{Seed: c.Uint64("seed"), Brief: train.Brief{Wide: dev.Info().Wide}}
	if o.Brief.Work, err = affordableWork(c, dev, budget/audit.Folds); err != nil {
		return err
	}
	options := dataOptions(c)
	options.Side = o.Brief.Side
	set, err := openData(c, ui, c.Args().First(), options)
	if err != nil {
		return err
	}
	d := train.NewData(set)
	defer d.Close()
	if o.Brief.Invariance, err = train.Look(c.Context, dev, d, o.Seed, budget); err != nil {
		return err
	}
	if budget > 0 {
		o.Deadline = start.Add(budget + ui.downloading)
	}
	bar := ui.progress("auditing")
	o.Progress = func(done float64) { bar.set(done, 1, "") }
	suspects, err := audit.Run(c.Context, dev, d, o)
	bar.close()
	if err != nil {
		return err
	}
	rows := [][]string{{"input", "label", "suggested", "confidence"}}
	for _, s := range suspects {
		rows = append(rows, []string{s.Input, s.Label, s.Suggested,
			strconv.FormatFloat(float64(s.Confidence), 'f', 3, 32)})
	}
	if c.Bool("csv") {
		return writeCSV(ui.out, rows)
	}
	return ui.result(suspects, func(w io.Writer) { writeSuspects(w, suspects, set.All().Len()) })
}

func writeSuspects(w io.Writer, suspects []audit.Suspect, images int) {
	const most = 25
	for _, s := range suspects[:min(len(suspects), most)] {
		fmt.Fprintln(w, printable(s.Input))
		writeText(w, "  ", "  ",
			fmt.Sprintf("is labelled %q, but looks like %q (%.0f%%)", s.Label, s.Suggested, 100*s.Confidence))
	}
	if len(suspects) > 0 {
		fmt.Fprintln(w)
	}
	say(w, "The networks disagree with %d of %d labels, which includes their own errors.", len(suspects), images)
	if len(suspects) > most {
		say(w, "These are the %d most suspicious; --csv and --json list all.", most)
	}
}
