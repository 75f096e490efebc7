package main

import (
	"cmp"
	"fmt"
	"io"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/search/catalog"
	"github.com/nasgpu/nasgpu/search/study"
)

func trialsCommand(ui *console) *cli.Command {
	return &cli.Command{
		Name: "trials", Usage: "list a study's trials, also while it runs", ArgsUsage: "DIR",
		Flags: []cli.Flag{jsonFlag(), csvFlag()},
		Action: func(c *cli.Context) error {
			if c.Bool("csv") && ui.json {
				return usagef("choose one of --csv and --json")
			}
			s, err := study.Read(c.Args().First())
			if err != nil {
				return err
			}
			rows := make([]trialRow, len(s.Trials))
			for i, t := range s.Trials {
				rows[i] = newTrialRow(t)
			}
			if c.Bool("csv") {
				return writeCSV(ui.out, trialsCSV(rows))
			}
			return ui.result(rows, func(w io.Writer) { writeTable(w, trialsTable(rows, s.Result)) })
		},
	}
}

type trialRow struct {
	ID          int         `json:"id"`
	Role        study.Role  `json:"role"`
	Round       int         `json:"round"`
	State       study.State `json:"state"`
	ValAccuracy *float64    `json:"val_accuracy"`
	ValLoss     *float64    `json:"val_loss"`
	Epochs      float64     `json:"epochs"`
	Width       float64     `json:"width"`
	Params      int64       `json:"params"`
	MACs        int64       `json:"macs"`
	Seconds     float64     `json:"seconds"`
	Genome      string      `json:"genome"`
	Error       string      `json:"error,omitempty"`
	study.Detail
}

func newTrialRow(t study.Trial) trialRow {
	row := trialRow{
		ID: t.ID, Role: t.Role, Round: t.Round, State: t.State, Epochs: t.Epochs, Width: t.Width,
		Params: t.Params, MACs: t.MACs, Seconds: t.Seconds, Genome: t.Genome, Error: t.Error, Detail: t.Detail,
	}
	row.Network = nil // show gives it
	if t.Val != nil {
		row.ValAccuracy, row.ValLoss = &t.Val.Accuracy, &t.Val.Loss
	}
	return row
}

// layers is a readable form of the genome.
func (t trialRow) layers() string {
	return catalog.Describe(study.Trial{Genome: t.Genome, Width: t.Width, Detail: t.Detail})
}

func trialsTable(trials []trialRow, result *study.Result) [][]string {
	rows := [][]string{{"ID", "ROLE", "STATE", "VAL", "EPOCHS", "PARAMS", "MACS", "LAYERS"}}
	for _, t := range trials {
		role, accuracy := string(t.Role), "-"
		if t.ValAccuracy != nil {
			accuracy = percent(*t.ValAccuracy)
		}
		if result != nil && t.ID == result.Best {
			role = "chosen"
		}
		rows = append(rows, []string{
			strconv.Itoa(t.ID), role, string(t.State), accuracy, fmt.Sprintf("%.1f", t.Epochs),
			count(t.Params), count(t.MACs), cmp.Or(t.Error, t.layers()),
		})
	}
	return rows
}

func trialsCSV(trials []trialRow) [][]string {
	rows := [][]string{{"id", "role", "round", "state", "val_accuracy", "val_loss",
		"epochs", "width", "params", "macs", "seconds", "genome", "error"}}
	for _, t := range trials {
		var accuracy, loss any = "", ""
		if t.ValAccuracy != nil {
			accuracy, loss = *t.ValAccuracy, *t.ValLoss
		}
		var row []string
		for _, cell := range []any{t.ID, t.Role, t.Round, t.State, accuracy, loss, t.Epochs,
			t.Width, t.Params, t.MACs, t.Seconds, t.Genome, t.Error} {
			row = append(row, fmt.Sprint(cell))
		}
		rows = append(rows, row)
	}
	return rows
}
