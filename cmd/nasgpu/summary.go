package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nasgpu/nasgpu/engine/metrics"
	"github.com/nasgpu/nasgpu/internal/phrase"
	"github.com/nasgpu/nasgpu/search"
	"github.com/nasgpu/nasgpu/search/catalog"
	"github.com/nasgpu/nasgpu/search/study"
)

// summarize prints a finished study's result. It writes the report if the study has changed or has none.
func summarize(ui *console, s *study.Study, changed bool) error {
	ui.closeBars()
	r, modelPath, reportPath := s.Result, filepath.Join(s.Dir, study.ModelFile), filepath.Join(s.Dir, study.ReportFile)
	lost := checkStudyModel(s)
	if lost != nil {
		ui.note("%v", lost)
	}
	if s.Extending() {
		ui.note("this is the result of the earlier budget; nasgpu resume %s goes on with the larger one",
			phrase.ShellWord(s.Dir))
	}
	if _, err := os.Stat(reportPath); err != nil || changed {
		if err := saveReport(reportPath, s); err != nil { // The search itself has succeeded.
			reportPath = ""
			ui.note("the report could not be written: %v", err)
		}
	}
	params, macs := r.Cost()
	result := map[string]any{
		"study": s.Dir, "model": modelPath, "device": strings.Join(deviceNames(s), ","), "seconds": s.Seconds,
		"trials": len(s.Trials), "candidates": len(s.Candidates()), "cache_saved": r.Saved, "plan": s.Plan,
		"best": newTrialRow(s.Trial(r.Best)), "delivered": newTrialRow(s.Trial(r.Delivered)),
		"members": max(r.Members, 1), "views": max(r.Views, 1), "params": params, "macs": macs,
		"findings": append([]string{}, r.Findings...), "test_loss": r.Test.Loss,
	}
	if len(s.Generations) > 0 {
		result["generations"] = len(s.Generations)
	}
	if r.Comparison != nil {
		result["comparison"] = r.Comparison
	}
	if len(r.Front) > 0 {
		result["front"], result["latency_on"] = s.FrontPaths(), r.LatencyOn
	}
	if lost != nil {
		modelPath = ""
	}
	if reportPath != "" {
		result["report"] = reportPath
	}
	addHeadline(result, "test_", r.Confusion)
	warn(ui, result, s.Cautions())
	return ui.result(result, func(w io.Writer) { writeSummary(w, s, modelPath, reportPath) })
}

func deviceNames(s *study.Study) (names []string) {
	for _, d := range s.Devices {
		names = append(names, d.Name)
	}
	return names
}

func writeSummary(w io.Writer, s *study.Study, modelPath, reportPath string) {
	r, delivered := s.Result, s.Trial(s.Result.Delivered)
	settings, _ := search.SettingsOf(s) // Without them, the headline is accuracy's.
	network := fmt.Sprintf("%s, width %g", catalog.Describe(delivered), delivered.Width)
	if r.Members > 1 {
		network = fmt.Sprintf("the mean of %d, each %s", r.Members, network)
	}
	params, macs := r.Cost()
	rows := slices.Concat([][]string{{"Model", cmp.Or(modelPath, "missing or damaged")}},
		headlineRows("Test", r.Confusion, settings.Metric, "image"),
		[][]string{
			{"Network", network},
			{"Cost", describeCost(params, macs, r.Views)},
			{"As ARCH", phrase.ShellWord(fmt.Sprintf("%s:%d", filepath.Clean(s.Dir), delivered.ID))},
			{"Search", describeSearch(s)},
		})
	if reportPath != "" {
		rows = append(rows, []string{"Report", reportPath})
	}
	writeTable(w, rows)
	writeFront(w, s)
	for i, finding := range r.Findings {
		if i == 0 {
			fmt.Fprintln(w)
		}
		writeText(w, "- ", "  ", finding)
	}
	if r.Comparison != nil {
		fmt.Fprintln(w)
		say(w, "%s", r.Comparison.Verdict)
	}
	writeWarnings(w, s.Cautions())
	if modelPath != "" {
		writeNext(w, modelPath, r.Confusion, s.Data.Classes, settings.Metric)
	}
}

func writeFront(w io.Writer, s *study.Study) {
	if len(s.Result.Front) == 0 {
		return
	}
	rows := [][]string{{"VALIDATION", "PARAMS", "MACS", "LATENCY", "PEAK", "FILE"}}
	for _, m := range s.Result.Front {
		accuracy := "-"
		if m.ValAccuracy != nil {
			margin := metrics.Proportion(*m.ValAccuracy, float64(m.ValExamples))
			accuracy = fmt.Sprintf("%.1f%% (%s)", 100*margin.Value, margin.Interval())
		}
		rows = append(rows, []string{
			accuracy, count(m.Params), count(m.MACs), withUnit(m.Latency, "ms"), count(m.PeakBytes) + "B", m.Model,
		})
	}
	fmt.Fprintln(w)
	writeTable(w, rows)
	say(w, "Validation is of %d images, with 95%% intervals. Peak is the memory of activations in float32. "+
		"Latency is the median for one image with %s.", s.Result.Front[0].ValExamples, s.Result.LatencyOn)
}

func describeSearch(s *study.Study) string {
	compared := phrase.Several(len(s.Candidates()), "candidate")
	if len(s.Generations) > 0 {
		compared += " in " + phrase.Several(len(s.Generations), "generation")
	}
	devices := strings.Join(deviceNames(s), ", ")
	if len(s.Devices) > 4 {
		devices = fmt.Sprint(len(s.Devices), " devices")
	}
	took := time.Duration(s.Seconds * float64(time.Second)).Round(time.Second)
	text := fmt.Sprintf("%s, %v on %s; trial %d was chosen", compared, took, devices, s.Result.Best)
	if s.Trial(s.Result.Delivered).Role == study.Baseline {
		text += ", but the baseline did better on the validation images"
	}
	if len(s.Generations) > 0 {
		text += "; the cache saved " + phrase.Several(s.Result.Saved, "evaluation")
	}
	return text
}
