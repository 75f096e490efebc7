package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nasgpu/nasgpu/search/study"
)

type searchSummary struct {
	Study        string            `json:"study"`
	Device       string            `json:"device"`
	Trials       int               `json:"trials"` // as many as the trials command lists
	Candidates   int               `json:"candidates"`
	Generations  int               `json:"generations,omitempty"`
	CacheSaved   int               `json:"cache_saved"`
	Plan         []string          `json:"plan"`
	Best         trialRow          `json:"best"`
	Delivered    trialRow          `json:"delivered"`
	TestAccuracy float64           `json:"test_accuracy"`
	TestLoss     float64           `json:"test_loss"`
	Comparison   *study.Comparison `json:"comparison,omitempty"`
	Model        string            `json:"model"`
	Report       string            `json:"report,omitempty"`
	Seconds      float64           `json:"seconds"`
}

// summarize prints a finished study's result. It writes the report if the study has changed or has none.
func summarize(ui *console, s *study.Study, changed bool) error {
	ui.closeBars()
	r := s.Result
	sum := searchSummary{
		Study: s.Dir, Trials: len(s.Trials), Candidates: len(s.Candidates()), Generations: len(s.Generations), CacheSaved: r.Saved,
		Plan: s.Plan, Best: newTrialRow(s.Trial(r.Best)), Delivered: newTrialRow(s.Trial(r.Delivered)),
		TestAccuracy: r.Test.Accuracy, TestLoss: r.Test.Loss, Comparison: r.Comparison, Seconds: s.Seconds,
		Model: filepath.Join(s.Dir, study.ModelFile), Report: filepath.Join(s.Dir, study.ReportFile),
	}
	var names []string
	for _, d := range s.Devices {
		names = append(names, d.Name)
	}
	sum.Device = strings.Join(names, ",")
	if _, err := os.Stat(sum.Model); err != nil {
		ui.note("the study's model has been moved or deleted: %v", err)
	}
	if _, err := os.Stat(sum.Report); err != nil || changed {
		if err := saveReport(sum.Report, s); err != nil { // The search itself has succeeded.
			sum.Report = ""
			ui.note("the report could not be written: %v", err)
		}
	}
	return ui.result(sum, sum.write)
}

func (s searchSummary) write(w io.Writer) {
	compared := several(s.Candidates, "architecture")
	if s.Generations > 0 {
		compared += fmt.Sprintf(" in %s; the cache saved %s", several(s.Generations, "generation"), several(s.CacheSaved, "evaluation"))
	}
	delivered := "that network, trained at full length"
	if s.Delivered.Role == study.Baseline {
		delivered = "the baseline, which did better on the validation images"
	}
	took := time.Duration(s.Seconds * float64(time.Second)).Round(time.Second)
	devices := s.Device
	if n := strings.Count(devices, ",") + 1; n > 4 {
		devices = fmt.Sprintf("%d devices", n)
	}
	rows := [][]string{
		{"Compared", compared},
		{"Time", fmt.Sprintf("%v on %s", took, devices)},
		{"Best", s.Best.describe()},
		{"Layers", s.Best.layers()},
		{"Genome", s.Best.Genome},
		{"Delivered", delivered},
		{"", s.Delivered.describe()},
		{"Test", percent(s.TestAccuracy)},
		{"Model", s.Model},
	}
	if s.Report != "" {
		rows = append(rows, []string{"Report", s.Report})
	}
	writeTable(w, rows)
	if s.Comparison != nil {
		fmt.Fprintf(w, "\n%s\n", s.Comparison.Verdict)
	}
	fmt.Fprintf(w, "\nNext: nasgpu predict %s IMAGES\n", printable(shellWord(s.Model)))
}

func several(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return fmt.Sprint(n, " ", thing)
}

func (t trialRow) describe() string {
	text := fmt.Sprintf("trial %d: width %g, %s parameters, %s multiply-adds", t.ID, t.Width, count(t.Params), count(t.MACs))
	if t.ValAccuracy != nil {
		text += ", validation " + percent(*t.ValAccuracy)
	}
	return text
}
