package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/devices"
	"github.com/nasgpu/nasgpu/internal/engine/latency"
)

// A latencyResult is one model on one device.
type latencyResult struct {
	Device    string           `json:"device"`
	Hardware  string           `json:"hardware"`
	Precision engine.Precision `json:"precision"`
	Median    float64          `json:"latency_ms"`
	P99       float64          `json:"latency_p99_ms"`
	Runs      int              `json:"runs"`
}

// benchModel times a model at batch 1: on one core, as --max-latency does, and on the devices that predict would use.
func benchModel(c *cli.Context, ui *console, path string) (err error) {
	for _, flag := range []string{"arch", "cases", "tasks", "input", "batch", "width",
		"profile", "candidates", "list"} {
		if c.IsSet(flag) {
			return usagef("--%s does not go with a MODEL; to time its training, give it as --arch", flag)
		}
	}
	m, err := loadModel(c, ui, path)
	if err != nil {
		return err
	}
	options := deviceOptions(c)
	if !c.IsSet("precision") {
		options.Precision = engine.FP32
	}
	core, err := latency.OneCore()
	if err != nil {
		return err
	}
	devs, _, err := devices.Open(c.String("device"), options)
	devs = append([]engine.Device{core}, devs...)
	defer func() { err = errors.Join(err, devices.Close(devs)) }()
	if err != nil {
		return err
	}
	var results []latencyResult
	rows := [][]string{{"DEVICE", "PRECISION", "MEDIAN", "99TH PERCENTILE", "HARDWARE"}}
	for _, dev := range devs {
		t, err := latency.Measure(c.Context, dev, m, latency.Effort{Runs: 100, MostRuns: 1e6, Time: c.Duration("time")})
		if err != nil {
			return err
		}
		info := dev.Info()
		r := latencyResult{
			info.Name, info.Hardware, info.Precision, latency.Milliseconds(t.Median),
			latency.Milliseconds(t.P99), t.Runs,
		}
		results = append(results, r)
		rows = append(rows, []string{r.Device, string(r.Precision), withUnit(r.Median, "ms"),
			withUnit(r.P99, "ms"), r.Hardware})
	}
	params, macs := m.Cost()
	result := map[string]any{"model": path, "params": params, "macs": macs, "results": results}
	return ui.result(result, func(w io.Writer) {
		writeTable(w, rows)
		fmt.Fprintln(w)
		say(w, "One image at a time, without decoding or resizing: %s.", describeCost(params, macs, len(m.Views)))
	})
}
