package study

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/metrics"
	"github.com/nasgpu/nasgpu/internal/phrase"
)

// A Result is what a finished search delivers.
type Result struct {
	// Budget is the one that it was delivered for, in seconds. The study's is larger while it is being extended.
	Budget float64 `json:"budget,omitempty"`

	Best      int           `json:"best"`              // the trial that won among the candidates
	Delivered int           `json:"delivered"`         // the trial whose weights are in ModelFile, or the first of several
	Members   int           `json:"members,omitempty"` // how many final trials the model averages
	Views     int           `json:"views,omitempty"`   // of each image
	Network   *arch.Network `json:"network"`           // of the model
	Test      Score         `json:"test"`              // likewise
	// Findings say what the search found to matter, and Warnings what went wrong, a sentence each.
	Findings  []string          `json:"findings,omitempty"`
	Warnings  []string          `json:"warnings,omitempty"`
	Confusion metrics.Confusion `json:"confusion"` // of the test images
	// Wrong lists the distinct test images that it labels wrongly, in order. It is nil before version 3.
	Wrong    []int     `json:"wrong"`
	Mistakes []Mistake `json:"mistakes"` // the most confident first
	Saved    int       `json:"saved"`    // evaluations that the cache made unnecessary
	// Front lists the delivered models, the cheapest first, if a cost limit or several were asked for.
	Front     []FrontModel `json:"front,omitempty"`
	LatencyOn string       `json:"latency_on,omitempty"` // the runtime and processor that their latencies hold for
	// Comparison is set when the baseline was trained as a control.
	Comparison *Comparison `json:"comparison,omitempty"`
}

// A FrontModel is a finished model with its costs.
type FrontModel struct {
	ID        int     `json:"id"` // its trial
	Params    int64   `json:"params"`
	MACs      int64   `json:"macs"`
	Latency   float64 `json:"latency_ms"`
	PeakBytes int64   `json:"peak_activation_bytes"` // in float32, for one view
	// ValAccuracy is of ValExamples that it has not learnt from. It is nil if there are none.
	ValAccuracy *float64 `json:"val_accuracy"`
	ValExamples int      `json:"val_examples"`
	Model       string   `json:"model"` // its file, inside the study's folder
}

// FrontPaths returns a finished study's front, with paths that include its folder.
func (s *Study) FrontPaths() []FrontModel {
	front := slices.Clone(s.Result.Front)
	for i := range front {
		front[i].Model = filepath.Join(s.Dir, front[i].Model)
	}
	return front
}

// A Mistake is a test image that the delivered model labels wrongly.
type Mistake struct {
	Index       int     `json:"index"`           // in the test split
	Input       string  `json:"input,omitempty"` // its file, or its place in an array
	Label       int     `json:"label"`
	Predicted   int     `json:"predicted"`
	Probability float64 `json:"probability"` // that the model gives to Predicted
	Pixels      []byte  `json:"pixels"`      // (row, column, channel), of Data.Shape
}

// A Comparison sets the searched network against the baseline on the test split.
type Comparison struct {
	Searched Score `json:"searched"`
	Baseline Score `json:"baseline"`
	// OnlySearched and OnlyBaseline count the distinct images that just that network labels correctly.
	OnlySearched int     `json:"only_searched"`
	OnlyBaseline int     `json:"only_baseline"`
	P            float64 `json:"p"`       // of McNemar's exact two-sided test on those counts
	Verdict      string  `json:"verdict"` // a plain sentence
	// Withheld says that the two did not have equal time, so that Verdict gives the cause and P is 1.
	Withheld bool `json:"withheld,omitempty"`
}

// Cost returns the model's parameters, and the multiply-adds of one prediction.
func (r *Result) Cost() (params, macs int64) {
	if r.Network == nil {
		return 0, 0
	}
	nodes, _ := r.Network.Resolve() // A network that does not resolve costs nothing.
	params, macs = nodes.Cost()
	return params, macs * int64(max(r.Views, 1))
}

// Cautions returns all that a user should hear before relying on the model of a finished study.
func (s *Study) Cautions() []string {
	var cautions []string
	for _, warning := range s.Result.Warnings {
		cautions = append(cautions, strings.ReplaceAll(warning, "resume DIR", "resume "+phrase.ShellWord(s.Dir)))
	}
	return append(cautions, s.Result.Confusion.Warnings(s.Data.Classes)...)
}
