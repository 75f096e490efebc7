package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/devices"
	"github.com/nasgpu/nasgpu/internal/engine/bench"
	"github.com/nasgpu/nasgpu/internal/search/suite"
)

// A throughputResult is one search on one device.
type throughputResult struct {
	Arch      string           `json:"arch"`
	Device    string           `json:"device"`
	Hardware  string           `json:"hardware"`
	Precision engine.Precision `json:"precision"`
	Train     int              `json:"train_images"`
	Val       int              `json:"val_images"`
	bench.Throughput
}

func pickSearches(c *cli.Context, o suite.Options) ([]bench.Search, error) {
	searches := suite.Searches(o, c.Int("candidates"))
	var names []string
	for i, s := range searches {
		names = append(names, s.Name)
		if n := c.Int("images"); n > 0 {
			searches[i].Train, searches[i].Val = n, max(int(int64(n)*int64(s.Val)/int64(s.Train)), 1)
		}
	}
	names, err := chosen(c, "cases", names)
	return slices.DeleteFunc(searches, func(s bench.Search) bool { return !slices.Contains(names, s.Name) }), err
}

// benchSearches times whole searches. These are long, so auto means what it does in a search: the GPUs, else the CPU.
func benchSearches(c *cli.Context, ui *console, o suite.Options) (err error) {
	searches, err := pickSearches(c, o)
	if err != nil {
		return err
	}
	if c.Bool("list") {
		rows := [][]string{{"CASE", "INPUT", "BATCH", "TRAIN", "VAL"}}
		for _, s := range searches {
			rows = append(rows, []string{s.Name, s.Networks[0].Input.String(), strconv.Itoa(s.Recipe.Batch),
				strconv.Itoa(s.Train), strconv.Itoa(s.Val)})
		}
		return ui.result(map[string]any{"searches": searches}, func(w io.Writer) { writeTable(w, rows) })
	}
	devs, err := openDevices(c, ui)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, devices.Close(devs)) }()
	var results []throughputResult
	for _, s := range searches {
		for _, dev := range devs {
			info := dev.Info()
			bar := ui.progress(s.Name + " on " + info.Name)
			t, err := bench.TimeSearch(c.Context, dev, s,
				func(finished int) { bar.set(float64(finished), float64(len(s.Networks)), "") })
			bar.close()
			if err != nil {
				return errors.Join(printThroughput(ui, o.Seed, results), fmt.Errorf("%s on %s: %w", s.Name, info.Name, err))
			}
			results = append(results, throughputResult{s.Name, info.Name, info.Hardware, info.Precision, s.Train, s.Val, t})
		}
	}
	return printThroughput(ui, o.Seed, results)
}

func printThroughput(ui *console, seed uint64, results []throughputResult) error {
	if len(results) == 0 {
		return nil
	}
	rows := [][]string{{"SEARCH", "DEVICE", "PRECISION", "IMAGES", "AT ONCE", "FINISHED", "TIME", "CANDIDATES/HOUR"}}
	for _, r := range results {
		finished := len(r.Candidates)
		for i, candidate := range r.Candidates {
			if candidate.Error != "" {
				ui.note("%s candidate %d on %s: %s", r.Arch, i, r.Device, candidate.Error)
				finished--
			}
		}
		rows = append(rows, []string{
			r.Arch, r.Device, string(r.Precision), fmt.Sprintf("%d+%d", r.Train, r.Val), strconv.Itoa(r.Slots),
			fmt.Sprintf("%d of %d", finished, len(r.Candidates)), withUnit(r.Seconds, "s"), figure(r.PerHour),
		})
	}
	return ui.result(map[string]any{"seed": seed, "results": results}, func(w io.Writer) { writeTable(w, rows) })
}
