// Package report turns a study into one HTML page that needs no network and runs no script.
//
// It draws whatever the study has recorded so far, so it also serves running and
// failed searches. Long lists and dense charts are thinned: the page's size does
// not grow with the number of trials.
package report

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"io"
	"strings"

	"github.com/nasgpu/nasgpu/search/study"
)

// Signature is how every report begins.
const Signature = `<!doctype html><html lang="en" class="nasgpu-report">`

//go:embed page.html page.css
var files embed.FS

// A page is all that page.html shows.
type page struct {
	*study.Study
	Title, Status         string
	Cards                 []card
	Progress, Cost        template.HTML
	Curves, FinalCurves   template.HTML
	Board                 board
	Winner                *winner
	Evolution             *evolution
	Errors                *testErrors
	Use                   []deviceUse
	Failures              []failure
	Failed, OtherFailures int // trials in all, and those whose message is not shown
}

// A card is one headline figure.
type card struct{ Label, Value, Detail string }

// Write renders the study as it stands.
func Write(w io.Writer, s *study.Study) error {
	layout, err := template.New("page.html").Funcs(template.FuncMap{
		"percent": percent, "compact": compact, "whole": whole, "duration": duration, "figure": figure, "pValue": pValue,
	}).ParseFS(files, "page.*")
	if err != nil {
		return err
	}
	ranked := rank(s)
	front := paretoFront(ranked)
	p := page{
		Study: s, Title: title(s), Status: status(s), Cards: cards(s, ranked),
		Progress: progressChart(s, ranked), Cost: costChart(s, ranked, front),
		Curves: curvesChart(s, ranked), FinalCurves: finalChart(s),
		Board: newBoard(s, ranked, front), Winner: newWinner(s, ranked),
		Evolution: newEvolution(s), Errors: newTestErrors(s), Use: deviceUses(s),
	}
	p.Failures, p.Failed, p.OtherFailures = failures(s)
	out := bytes.NewBufferString(Signature)
	if err := layout.Execute(out, p); err != nil {
		return fmt.Errorf("drawing the report: %w", err)
	}
	_, err = out.WriteTo(w)
	return err
}

func title(s *study.Study) string {
	method := strings.ToUpper(s.Method) + " search"
	if s.Method == "" {
		method = "Search"
	} else if s.Sampler == "random" {
		method = "Random " + method
	}
	return method + " on " + s.Data.Name
}

func status(s *study.Study) string {
	switch {
	case s.Result != nil:
		return "finished"
	case s.Live:
		return "running"
	}
	return "unfinished"
}

func cards(s *study.Study, ranked []study.Trial) []card {
	var all []card
	if r := s.Result; r != nil {
		params, macs := r.Cost()
		all = append(all,
			card{"Test accuracy", percent(r.Test.Accuracy), margin(r.Test.Accuracy, s.Data.Test)},
			card{"Parameters", compact(params), compact(macs) + " multiply-adds"})
	}
	if len(ranked) > 0 {
		all = append(all, card{"Best candidate", percent(ranked[0].Val.Accuracy), fmt.Sprintf("on validation, trial %d", ranked[0].ID)})
	}
	candidates, states := s.Candidates(), map[string]int{}
	for _, t := range candidates {
		states[kind(t.State)]++
	}
	var parts []string
	for _, k := range []string{"done", "running", "waiting", "stopped", "failed"} {
		if states[k] > 0 {
			parts = append(parts, whole(states[k])+" "+k)
		}
	}
	all = append(all, card{"Candidates", whole(len(candidates)), strings.Join(parts, ", ")})
	elapsed := card{"Time", duration(s.Seconds), s.Preset + " preset"}
	if s.Budget > 0 {
		elapsed.Detail = "of a budget of " + duration(s.Budget)
	} else if s.Preset == "" {
		elapsed.Detail = ""
	}
	return append(all, elapsed)
}

// kind is a state's word and style class, with all failures as one.
func kind(state study.State) string {
	if state.Failure() {
		return string(study.Failed)
	}
	return string(state)
}
