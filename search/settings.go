package search

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/nasgpu/nasgpu/engine/metrics"
	"github.com/nasgpu/nasgpu/engine/model"
	"github.com/nasgpu/nasgpu/engine/train"
)

// Limits on a search, far above real use.
const (
	MaxCandidates = 100_000
	MaxFront      = 10
	MaxBudget     = 365 * 24 * time.Hour
)

// Options say what to search for and where to keep the study.
type Options struct {
	Settings
	// Own, if not nil, searches in place of a built-in method. Settings.Method then only names it.
	Own Method
	// Base, if not nil, is the model to go on from, which Settings.From names.
	// The data must be opened with its UpdateOptions.
	Base *model.Model
	Dir  string
	// Budget, if not 0, takes the place of a preset: the search is planned to end when so much
	// time has been spent on the study, that of earlier starts included.
	Budget time.Duration
	// Started is when this start began to count against the budget. The default is now.
	Started time.Time

	// Command and Source are stored in the study's Info.
	Command string
	Source  json.RawMessage

	// Log, if set, hears a sentence for each decision and result, with fields as alternating keys and values.
	Log func(text string, fields ...any)
	// Progress, if set, hears what share of the present stage is done. Calls do not overlap.
	Progress func(stage string, share float64)
}

// Settings are the choices that stay the same for the life of a study. A zero field leaves
// the choice to the method or the budget. The JSON names are those of the command's flags.
type Settings struct {
	Method string `json:"method"`           // DNA, PBIL, or "" for the default search
	Preset string `json:"preset,omitempty"` // Quick, the default without a budget, or Paper
	Seed   uint64 `json:"seed"`

	Sampler    string `json:"sampler,omitempty"` // the method, or Random to learn nothing
	Candidates int    `json:"candidates,omitempty"`

	// Of DNA search.
	Depth int     `json:"depth,omitempty"` // the most layers
	Yield float64 `json:"yield,omitempty"` // the chance that two strands join

	// Of PBIL.
	Generations int    `json:"generations,omitempty"`
	Population  int    `json:"population,omitempty"`
	Stride      int    `json:"stride,omitempty"` // of the stem
	Head        string `json:"head,omitempty"`   // Flatten or Average

	// From is Scratch, Auto to let pretrained backbones compete, or the one to use: a name on the hub, or a folder.
	From string `json:"from,omitempty"`
	All  bool   `json:"all,omitempty"` // once it has been scored, the model learns from the test images too

	Metric metrics.Metric `json:"metric,omitempty"` // that training and ranking aim for

	Arch    []string `json:"arch,omitempty"`    // networks to enter as candidates, named as in package catalog
	Control bool     `json:"control,omitempty"` // afterwards train the baseline for a budget of its own, and compare

	Width     float64 `json:"width,omitempty"`
	MaxParams int64   `json:"max-params,omitempty"`
	MaxMACs   int64   `json:"max-macs,omitempty"`
	// MaxLatency bounds the median time for one image, on one core of this processor. See package latency.
	MaxLatency time.Duration `json:"max-latency,omitempty"`
	Front      int           `json:"front,omitempty"` // how many models to deliver, from small to large
	Views      int           `json:"views,omitempty"` // that the model's predictions average

	Epochs      int     `json:"epochs,omitempty"` // of each candidate's first training
	Images      int     `json:"images,omitempty"` // that candidates learn from
	FinalEpochs int     `json:"final-epochs,omitempty"`
	Batch       int     `json:"batch,omitempty"`
	Rate        float64 `json:"rate,omitempty"`
	Flip        *bool   `json:"flip,omitempty"`  // whether mirroring an image keeps its label
	Turns       int     `json:"turns,omitempty"` // as in train.Recipe
	Crop        *int    `json:"crop,omitempty"`  // the largest random shift
}

// A bound is the range of a setting. Zero is always allowed.
type bound struct {
	name             string
	value, low, high float64
}

func checkBounds(bounds ...bound) error {
	plain := func(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }
	for _, b := range bounds {
		if within := b.value >= b.low && b.value <= b.high; b.value != 0 && !within {
			return fmt.Errorf("%s must be %s to %s, not %s", b.name, plain(b.low), plain(b.high), plain(b.value))
		}
	}
	return nil
}

// Check reports the first option that is out of range or contradicts another.
func (o Options) Check() error {
	err := checkBounds(
		bound{"candidates", float64(o.Candidates), 1, MaxCandidates},
		bound{"front", float64(o.Front), 1, MaxFront},
		bound{"max-latency", o.MaxLatency.Seconds(), 1e-9, 60},
		bound{"width", o.Width, 0.001, 64},
		bound{"max-params", float64(o.MaxParams), 1, math.MaxInt64},
		bound{"max-macs", float64(o.MaxMACs), 1, math.MaxInt64},
		bound{"views", float64(o.Views), 1, train.MaxViews},
		bound{"epochs", float64(o.Epochs), 1, train.MaxEpochs},
		bound{"images", float64(o.Images), 2, math.MaxInt32},
		bound{"final-epochs", float64(o.FinalEpochs), 1, train.MaxEpochs},
		bound{"batch", float64(o.Batch), 2, train.MaxBatch},
		bound{"rate", o.Rate, 1e-9, 1e9},
	)
	namesWeights := !slices.Contains([]string{"", Auto, Scratch}, o.From)
	switch {
	case err != nil:
		return err
	case o.Metric.Check() != nil:
		return o.Metric.Check()
	case o.Budget != 0 && (o.Budget < time.Second || o.Budget > MaxBudget):
		return fmt.Errorf("the budget must be from a second to a year, not %v", o.Budget)
	case o.Turns < 0 || o.Turns == 3 || o.Turns > 4:
		return fmt.Errorf("turns must be 1, 2 or 4, not %d", o.Turns)
	case o.Crop != nil && (*o.Crop < 0 || *o.Crop > train.MaxCrop):
		return fmt.Errorf("crop must be 0 to %d, not %d", train.MaxCrop, *o.Crop)
	case o.Budget > 0 && o.Preset == Paper:
		return errors.New("the paper's preset fixes the amount of training, so it takes no budget")
	case o.Budget > 0 && (o.Epochs > 0 || o.FinalEpochs > 0):
		return errors.New("a budget decides the epochs; give one or the other")
	case o.Front > 1 && (o.All || o.Control || o.Width > 0 || o.Base != nil || namesWeights):
		return errors.New("a front is trained from scratch at several widths, " +
			"so it goes with none of from, all, control and width")
	case o.Own != nil:
		return nil
	}
	return o.checkBuiltIn()
}

func (o Options) withDefaults() Options {
	o.Sampler = cmp.Or(o.Sampler, o.Method)
	o.Preset = cmp.Or(o.Preset, Quick)
	if o.Budget > 0 {
		o.Preset = ""
	}
	if o.Own == nil {
		o.Own = o.builtIn()
	}
	if o.Started.IsZero() {
		o.Started = time.Now()
	}
	if o.Log == nil {
		o.Log = func(string, ...any) {}
	}
	if o.Progress == nil {
		o.Progress = func(string, float64) {}
	}
	return o
}
