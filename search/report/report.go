// Package report turns a study into one HTML page that needs no network and, unless it is served, runs no script.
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

	"github.com/nasgpu/nasgpu/internal/phrase"
	"github.com/nasgpu/nasgpu/search/study"
)

// Signature is how every report begins.
const Signature = `<!doctype html><html lang="en" class="nasgpu-report">`

//go:embed *.html *.css
var files embed.FS

//go:embed follow.js
var script string

// A page is all that page.html shows.
type page struct {
	*study.Study
	frame
	Delivery              *delivery
	Cards                 []card
	Time                  []timeShare
	Progress, Cost        template.HTML
	Curves, FinalCurves   template.HTML
	Board                 leaderboard
	Network               *network
	Evolution             *evolution
	Errors                *testErrors
	Use                   []deviceUsage
	Failures              []failure
	Failed, OtherFailures int // trials in all, and those whose message is not shown
}

// A frame is what every page has.
type frame struct {
	Title, Status string
	Nonce         string // lets a served page run its script; empty in a file
}

// Write renders the study as it stands.
func Write(w io.Writer, s *study.Study) error { return write(w, s, "") }

func write(w io.Writer, s *study.Study, nonce string) error {
	ranked := rank(s)
	front := paretoFront(ranked)
	p := page{
		Study: s, frame: frame{title(s), status(s), nonce},
		Delivery: newDelivery(s), Cards: cards(s, ranked), Time: timeBreakdown(s),
		Progress: progressChart(s, ranked), Cost: costChart(s, ranked, front),
		Curves: curvesChart(s, ranked), FinalCurves: finalChart(s),
		Board: newLeaderboard(s, ranked, front), Network: newNetwork(s, ranked),
		Evolution: newEvolution(s), Errors: newTestErrors(s), Use: deviceUsages(s),
	}
	p.Failures, p.Failed, p.OtherFailures = failures(s)
	return execute(w, "page.html", p)
}

// execute writes a whole page, or nothing.
func execute(w io.Writer, name string, content any) error {
	layout, err := template.New(name).Funcs(template.FuncMap{
		"percent": percent, "compact": compact, "withCommas": withCommas, "duration": duration,
		"significant": significant, "pValue": pValue,
		"wholePercent": wholePercent, "interval": interval, "shellWord": phrase.ShellWord,
		"script": func() template.JS { return template.JS(script) },
	}).ParseFS(files, "*.html", "*.css")
	if err != nil {
		return err
	}
	out := bytes.NewBufferString(Signature)
	if err := layout.Execute(out, content); err != nil {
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

// kind is a state's word and style class, with all failures as one.
func kind(state study.State) string {
	if state.Failure() {
		return string(study.Failed)
	}
	return string(state)
}
