package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/internal/engine/bench"
)

// A benchResult is one case on one device. Figures that were not measured are left out.
type benchResult struct {
	Arch           string             `json:"arch"`
	Device         string             `json:"device"`
	Hardware       string             `json:"hardware"`
	Precision      engine.Precision   `json:"precision"`
	Genome         string             `json:"genome,omitempty"`
	Input          arch.Shape         `json:"input,omitzero"`
	Batch          int                `json:"batch,omitempty"`
	Params         int64              `json:"params,omitempty"`
	MACs           int64              `json:"macs,omitempty"`
	Train          float64            `json:"train_images_per_s,omitempty"`
	TrainSpread    float64            `json:"train_spread,omitempty"`
	Predict        float64            `json:"predict_images_per_s,omitempty"`
	PredictSpread  float64            `json:"predict_spread,omitempty"`
	Predict1       float64            `json:"predict1_images_per_s,omitempty"`
	Predict1Spread float64            `json:"predict1_spread,omitempty"`
	SpeedUp        float64            `json:"speedup,omitempty"` // of training, over the first device
	SetUp          float64            `json:"setup_seconds"`
	Fill           float64            `json:"fill_seconds,omitempty"`
	WarmUp         float64            `json:"warmup_seconds,omitempty"`
	Memory         int64              `json:"peak_memory_bytes,omitempty"`
	StepBytes      int64              `json:"step_bytes,omitempty"`
	Profile        map[string]float64 `json:"profile,omitempty"` // seconds a step
	Error          string             `json:"error,omitempty"`
}

// printBench prints the results, and returns the errors of those that failed.
func printBench(ui *console, seed uint64, results []benchResult) error {
	if len(results) == 0 {
		return nil
	}
	rows := [][]string{{"ARCH", "DEVICE", "TRAIN/S", "SPEED-UP", "PREDICT/S", "AT BATCH 1"}}
	costs := [][]string{{"ARCH", "DEVICE", "PRECISION", "BATCH", "SET-UP", "WARM-UP", "MEMORY"}}
	var failures error
	var first benchResult
	for i := range results {
		r := &results[i]
		if r.Device == results[0].Device {
			first = *r
		}
		speedUp := "-"
		if first.Train > 0 && r.Train > 0 {
			r.SpeedUp = r.Train / first.Train
			speedUp = figure(r.SpeedUp) + "x"
		}
		if r.Error != "" {
			failures = errors.Join(failures, fmt.Errorf("%.40s on %s: %s", r.Arch, r.Device, r.Error))
		}
		name := fmt.Sprintf("%.18s", r.Arch)
		rows = append(rows, []string{
			name, r.Device, withSpread(r.Train, r.TrainSpread), speedUp,
			withSpread(r.Predict, r.PredictSpread), withSpread(r.Predict1, r.Predict1Spread),
		})
		costs = append(costs, []string{
			name, r.Device, string(r.Precision), blankZero(int64(r.Batch)),
			withUnit(1000*r.SetUp, "ms"), withUnit(1000*(r.Fill+r.WarmUp), "ms"), withUnit(float64(r.Memory)/(1<<20), "MiB"),
		})
	}
	return errors.Join(failures, ui.result(map[string]any{"seed": seed, "results": results}, func(w io.Writer) {
		writeTable(w, rows)
		fmt.Fprintln(w)
		writeTable(w, costs)
		fmt.Fprintf(w, "\nImages a second, as median and spread. Prediction is at batch %d. Seed %d.\n", predictBatch, seed)
		for _, r := range results {
			if r.Arch == results[0].Arch {
				fmt.Fprintf(w, "%s: %s\n", r.Device, r.Hardware)
			}
		}
		for _, r := range results {
			writeProfile(w, r)
		}
	}))
}

func writeProfile(w io.Writer, r benchResult) {
	if len(r.Profile) == 0 {
		return
	}
	kinds := slices.SortedFunc(maps.Keys(r.Profile),
		func(a, b string) int { return cmp.Compare(r.Profile[b], r.Profile[a]) })
	total := 0.0
	for _, seconds := range r.Profile {
		total += seconds
	}
	rows := [][]string{{fmt.Sprintf("%.24s on %s", r.Arch, r.Device), "A STEP", "SHARE"}}
	for _, kind := range kinds {
		rows = append(rows, []string{kind, withUnit(1000*r.Profile[kind], "ms"),
			fmt.Sprintf("%.1f%%", 100*r.Profile[kind]/total)})
	}
	fmt.Fprintln(w)
	writeTable(w, rows)
}

// figure writes a measurement to at least three figures, with no exponent.
func figure(x float64) string {
	decimals := 0
	for limit := 100.0; x < limit && decimals < 4; limit /= 10 {
		decimals++
	}
	return strconv.FormatFloat(x, 'f', decimals, 64)
}

func withUnit(x float64, unit string) string {
	if x == 0 {
		return "-"
	}
	return figure(x) + " " + unit
}

func withSpread(x, spread float64) string { return withUnit(x, fmt.Sprintf("±%.0f%%", 100*spread)) }

func listCases(ui *console, cases []bench.Case, withPANN bool) error {
	rows := [][]string{{"CASE", "INPUT", "BATCH", "PARAMS", "MACS"}}
	for _, bc := range cases {
		nodes, err := bc.Network.Resolve()
		if err != nil {
			return fmt.Errorf("%s: %w", bc.Name, err)
		}
		params, macs := nodes.Cost()
		rows = append(rows, []string{bc.Name, bc.Network.Input.String(), strconv.Itoa(bc.Recipe.Batch),
			count(params), count(macs)})
	}
	if withPANN {
		rows = append(rows, []string{pannCase, "28x28x1"})
	}
	return ui.result(map[string]any{"cases": cases}, func(w io.Writer) { writeTable(w, rows) })
}
