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
	Members      int               `json:"members"`
	Views        int               `json:"views"`
	Params       int64             `json:"params"` // of the whole model
	MACs         int64             `json:"macs"`
	Findings     []string          `json:"findings"`
	Warnings     []string          `json:"warnings"`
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
		Study:        s.Dir,
		Trials:       len(s.Trials),
		Candidates:   len(s.Candidates()),
		Generations:  len(s.Generations),
		CacheSaved:   r.Saved,
		Plan:         s.Plan,
		Best:         newTrialRow(s.Trial(r.Best)),
		Delivered:    newTrialRow(s.Trial(r.Delivered)),
		TestAccuracy: r.Test.Accuracy,
		TestLoss:     r.Test.Loss,
		Comparison:   r.Comparison,
		Seconds:      s.Seconds,
		Model:        filepath.Join(s.Dir, study.ModelFile),
		Report:       filepath.Join(s.Dir, study.ReportFile),
	}
	sum.Members, sum.Views, sum.Findings, sum.Warnings = max(r.Members, 1), max(r.Views, 1), append(
		[]string{},
		r.Findings...), []string{}
	sum.Params, sum.MACs = r.Cost()
	for _, warning := range r.Warnings {
		sum.Warnings = append(sum.Warnings, strings.ReplaceAll(warning, "resume DIR", "resume "+shellWord(s.Dir)))
		ui.note("%s", printable(sum.Warnings[len(sum.Warnings)-1]))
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
		compared += fmt.Sprintf(" in %s; the cache saved %s",
			several(s.Generations, "generation"), several(s.CacheSaved, "evaluation"))
	}
	delivered := "that network, trained at full length"
	if s.Members > 1 {
		delivered = fmt.Sprintf("the mean of %d such networks, trained at full length", s.Members)
	} else if s.Delivered.Role == study.Baseline {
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
		{"", fmt.Sprintf("trial %d: width %g, %s parameters, %s multiply-adds over %s",
			s.Delivered.ID, s.Delivered.Width, count(s.Params), count(s.MACs), several(s.Views, "view"))},
		{"Test", percent(s.TestAccuracy)},
		{"Model", s.Model},
	}
	if s.Report != "" {
		rows = append(rows, []string{"Report", s.Report})
	}
	writeTable(w, rows)
	for i, finding := range s.Findings {
		if i == 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintln(w, printable(finding))
	}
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
	text := fmt.Sprintf("trial %d: width %g, %s parameters, %s multiply-adds",
		t.ID, t.Width, count(t.Params), count(t.MACs))
	if t.ValAccuracy != nil {
		text += ", validation " + percent(*t.ValAccuracy)
	}
	return text
}
