// Package study stores a search in a folder: an SQLite file with every trial, curve and
// decision, and the checkpoints that are still needed.
//
// One Writer at a time records a search as it happens. Read gives a consistent picture of a
// study at any moment, also while it runs.
package study

import (
	"encoding/json"
	"time"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/internal/container"
	"github.com/nasgpu/nasgpu/search/method"
)

// The files of a study's folder.
const (
	DatabaseFile = "study.db"
	ModelFile    = container.FileName
	ReportFile   = "report.html"

	frontDir      = "front"
	lockFile      = "study.lock"
	checkpointDir = "checkpoints"
)

// A Study is all that a folder records. Its times are on the study's clock: seconds spent
// on the search, not counting the time between a stop and a resume.
type Study struct {
	Dir     string
	Version int // of the format that it is stored in
	Info
	Live        bool    // a search is writing to it now
	Seconds     float64 // the clock at the last record
	Stage       Stage   // that was under way at the last record
	Plan        []string
	Invariance  *train.Invariance // that the search found in the data; nil before then
	Trials      []Trial           // Trials[i].ID is i+1
	Generations []Generation      // of a method that learns probabilities
	Result      *Result           // nil until the search has finished, and while it is Live and extending its budget

	notes notes
}

// Extending reports whether the study has a result, and has since begun on a larger budget.
func (s *Study) Extending() bool { return s.Result != nil && s.Budget > s.Result.Budget }

// A Stage is a stretch of a search, and how far it has come.
type Stage struct {
	Name string  `json:"name"`
	Done float64 `json:"done"` // from 0 to 1
}

// Info says what was asked for.
type Info struct {
	Method   string          `json:"method"`
	Sampler  string          `json:"sampler"`          // the method, or random
	Preset   string          `json:"preset,omitempty"` // empty with a budget
	Budget   float64         `json:"budget,omitempty"` // seconds
	RankBy   Criterion       `json:"rank_by,omitempty"`
	Seed     uint64          `json:"seed"`
	Command  string          `json:"command,omitempty"` // reproduces the search
	Created  time.Time       `json:"created"`
	Data     Data            `json:"data"`
	Devices  []Device        `json:"devices"`  // of all starts
	Settings json.RawMessage `json:"settings"` // all that must stay the same on a resume
	// Source is the caller's note of how to open the data again.
	Source json.RawMessage `json:"source,omitempty"`
}

// Data describes the images that a study learns from.
type Data struct {
	Name    string     `json:"name"`
	Hash    string     `json:"hash"`
	Shape   arch.Shape `json:"shape,omitzero"`
	Classes []string   `json:"classes"`
	Train   int        `json:"train"`
	Val     int        `json:"val"`
	Test    int        `json:"test"`
}

// A Device is one of the devices that ran trials.
type Device struct {
	Name      string `json:"name"`
	Hardware  string `json:"hardware"`
	Precision string `json:"precision"`
	Slots     int    `json:"slots"`          // trials that it runs at once
	Wide      bool   `json:"wide,omitempty"` // as engine.Info says
}

// A Role is the reason for a trial.
type Role string

// The roles.
const (
	Candidate Role = "candidate" // an architecture under comparison
	Final     Role = "final"     // a best candidate, trained again at full length
	Baseline  Role = "baseline"  // the baseline network, trained as a control
)

// A State is how far a trial has come.
type State string

// The states.
const (
	Waiting  State = "waiting" // for a device, or for a resume
	Running  State = "running"
	Done     State = "done"      // trained for as long as it has been asked to
	Stopped  State = "stopped"   // dropped early, by successive halving, a gate or the budget
	Diverged State = "diverged"  // its loss stopped being finite
	TooLarge State = "too-large" // it did not fit the device's memory
	Failed   State = "failed"    // see Error
)

// Failure reports whether a trial in this state can never win.
func (s State) Failure() bool { return s == Diverged || s == TooLarge || s == Failed }

// A Score is a network's result on a set of images.
type Score struct {
	Accuracy float64 `json:"accuracy"`
	Loss     float64 `json:"loss"` // mean cross-entropy
}

// A Trial is the training of one architecture.
type Trial struct {
	ID           int
	Role         Role
	Genome       string
	Width        float64
	Params, MACs int64
	Round        int // the generation or batch that proposed it, from 0
	Detail

	State   State
	Error   string
	Epochs  float64 // training so far, in passes over its training images
	Val     *Score  // the latest; nil if it has none or has failed
	Seconds float64 // on devices, set-up included
	Runs    []Run   // by rung
	Curve   []Point // by epoch
}

// Detail is the rest of what a candidate was. Trials from before version 3 have none.
type Detail struct {
	Input  arch.Shape    `json:"input,omitzero"`
	Recipe method.Recipe `json:"recipe,omitzero"`
	Parent int           `json:"parent,omitempty"` // the trial that it is a change of
	Change string        `json:"change,omitempty"` // in plain words
	// Network is set where the genome's text alone does not give it.
	Network *arch.Network `json:"network,omitempty"`
	From    string        `json:"from,omitempty"` // the source of the pretrained weights that it starts from
}

// A Run is one stretch of a trial on one device. Successive halving gives a trial one per rung.
type Run struct {
	Rung           int
	Device         string
	Started, Ended float64  // of an unfinished run, Ended is its last sign of life
	Earlier        float64  // seconds of attempts that were interrupted
	Outcome        *Outcome // nil while unfinished
}

// An Outcome is how a run ended.
type Outcome struct {
	State   State   `json:"state"`
	Error   string  `json:"error,omitempty"`
	Epochs  float64 `json:"epochs"` // since the start of the trial
	Images  int64   `json:"images"` // trained on in this run
	Val     *Score  `json:"val,omitempty"`
	Seconds float64 `json:"seconds"` // all of this run
	Setup   float64 `json:"setup"`   // the part of Seconds before training got under way
	Speed   float64 `json:"speed"`   // images per second after that
	// Blocks are the mean calibrated losses of up to so many runs of the Scored images. The trials of one search
	// are scored on the same images, so these give the noise in a difference between two.
	Blocks []float32 `json:"blocks,omitempty"`
	Scored int       `json:"scored,omitempty"`
	Scale  float64   `json:"scale,omitempty"` // that calibrates its logits on those images
	// Invariance is what a job that only looks at the data has found.
	Invariance *train.Invariance `json:"invariance,omitempty"`
}

// Blocks is the most that an Outcome has.
const Blocks = 20

// A Point is one measurement on a trial's learning curve.
type Point struct {
	Epoch float64 `json:"epoch"` // since the start of the trial
	Train Score   `json:"train"` // over the steps since the point before
	// Val is nil in a final training that learns from the validation images too.
	Val  *Score  `json:"val,omitempty"`
	Time float64 `json:"time"`
}

// A Generation is one round of a method that learns probabilities.
type Generation struct {
	Probabilities []float64 `json:"probabilities"` // of each bit being 1, as the individuals were drawn
	// Trials has the trial of each individual. One from an earlier round, or one listed
	// twice, is an evaluation that the cache saved.
	Trials []int `json:"trials"`
}

// Candidates returns the trials that the search compared.
func (s *Study) Candidates() []Trial {
	var found []Trial
	for _, t := range s.Trials {
		if t.Role == Candidate {
			found = append(found, t)
		}
	}
	return found
}

// Trial returns the trial with the given ID.
func (s *Study) Trial(id int) Trial { return s.Trials[id-1] }
