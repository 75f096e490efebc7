// Package method is what a search method and the scheduler know of each other.
//
// A method proposes candidates and learns from their results. It never sees a tensor, a device or the clock,
// and what it proposes must follow from its Problem and what it has been told: that is how a study resumes.
package method

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
)

// A Method is one way to search.
type Method interface {
	// Start is called before any other method. Calling it again starts over.
	Start(Problem) (Plan, error)
	// Ask returns n candidates, or fewer if there are no more.
	Ask(n int) []Candidate
	// Tell takes the results of the last Ask's candidates, best first. The first call
	// also has those that the scheduler entered itself, if it fits the trials to a time.
	Tell([]Result)
}

// A Learner is a Method whose state is a probability for each bit of a genome. The study records them.
type Learner interface {
	Probabilities() []float64
}

// A Field is a run of those bits with one meaning.
type Field struct {
	Name string
	Bits int
	// Value says what the bits set it to in one genome, in a word or two.
	Value string
}

// A Problem is what a method knows of the data and the search.
type Problem struct {
	Input arch.Shape // what a candidate without a size of its own takes
	// Start is the first candidate: the baseline or, where that is past the limits, a compact network.
	Start      Candidate
	Sizes      []arch.Shape // all that it may take, the smallest first
	Classes    []string
	Train, Val int // images
	Invariance train.Invariance
	Seed       uint64
	Timed      bool // there is a budget, so the Plan's Protocol will be ignored
	Limits
}

// Limits bound a network's cost where they are not 0.
type Limits struct{ MaxParams, MaxMACs int64 }

// Admit reports whether a network is sound and within the limits.
func (l Limits) Admit(net *arch.Network) bool {
	nodes, err := net.Resolve()
	params, macs := nodes.Cost()
	return err == nil && l.Allow(params, macs)
}

// Allow reports whether a cost is within the limits.
func (l Limits) Allow(params, macs int64) bool {
	return (l.MaxParams == 0 || params <= l.MaxParams) && (l.MaxMACs == 0 || macs <= l.MaxMACs)
}

func (l Limits) String() string {
	var parts []string
	if l.MaxParams > 0 {
		parts = append(parts, fmt.Sprintf("%d parameters", l.MaxParams))
	}
	if l.MaxMACs > 0 {
		parts = append(parts, fmt.Sprintf("%d multiply-adds an image", l.MaxMACs))
	}
	return "at most " + strings.Join(parts, " and ")
}

// A Genome is an architecture at no particular size or width.
type Genome interface {
	fmt.Stringer
	Network(input arch.Shape, classes int, width float64) *arch.Network
}

// Layers is the genome of one network, whose convolutions a width scales.
type Layers struct {
	Name string
	Of   *arch.Network
}

func (l Layers) String() string { return l.Name }

// Network implements Genome.
func (l Layers) Network(input arch.Shape, classes int, width float64) *arch.Network {
	net := l.Of.Fit(input, classes, width)
	net.Genome = l.Name
	return net
}

// A Candidate is all that decides a trial, but for its length.
type Candidate struct {
	Genome Genome
	// Width multiplies the channels in trials; 0 leaves it to the scheduler.
	// A final training under a budget may be wider.
	Width  float64
	Input  arch.Shape // one of the Problem's Sizes, or zero
	Recipe Recipe
	Parent int    // the trial that it is a change of; in the first round, 0 means the baseline
	Change string // that change in plain words, such as "wider kernels"
}

// A Recipe says how a candidate's training differs from the default recipe for its length. The zero Recipe does not.
type Recipe struct {
	Invariance *train.Invariance `json:"invariance,omitempty"` // in place of the Problem's
	Strength   Strength          `json:"strength,omitempty"`
	Rate       float64           `json:"rate,omitempty"` // multiplies the learning rate
}

func (r Recipe) String() string {
	var parts []string
	if r.Invariance != nil {
		parts = append(parts, r.Invariance.String())
	}
	if r.Strength != Usual {
		parts = append(parts, string(r.Strength)+" augmentation")
	}
	if r.Rate != 0 {
		parts = append(parts, fmt.Sprintf("rate x%.2g", r.Rate))
	}
	return strings.Join(parts, ", ")
}

// Apply returns a default recipe with r's rate and strength.
func (r Recipe) Apply(usual train.Recipe) train.Recipe {
	usual.Rate *= cmp.Or(r.Rate, 1)
	switch r.Strength {
	case Usual:
	case Gentle:
		usual.Cutout, usual.Distort = 0, 0
	case Strong:
		const distortion, jitter = 0.25, 0.2
		usual.Distort, usual.Jitter = distortion, jitter
	}
	return usual
}

// A Strength is how far training images are altered, besides being mirrored, turned and shifted.
type Strength string

// The strengths.
const (
	Usual  Strength = ""
	Gentle Strength = "gentle" // no holes or distortion
	Strong Strength = "strong" // always distortion, and changes of contrast and brightness
)

// A Result is how a candidate did on validation images, and what it cost.
type Result struct {
	Candidate
	Trial        int
	Failed       bool // it has no scores
	Accuracy     float64
	Loss         float64 // cross-entropy; where trials are fitted to a time, after calibration
	Params, MACs int64
	Seconds      float64
}

// A Plan is what a method asks of the scheduler. The zero Plan leaves everything to it.
type Plan struct {
	Space      string // what is searched, in a few words
	Candidates int    // how many to ask for in all, if that is fixed
	Round      int    // how many to ask for at a time, if that is fixed
	// LeastShare is the part of a budget that the comparison gets, even if the baseline would gain more from it.
	LeastShare float64
	// Protocol, if not nil, fixes the amount of training where there is no budget.
	Protocol *Protocol
}

// A Protocol is a fixed course: a first training for every candidate, successive halving, and a final training.
type Protocol struct {
	First Training
	Gates []Gate
	Rungs []int // how many candidates go on to each further training, which is twice as long as the last
	// ByLoss ranks candidates by validation loss, not accuracy.
	ByLoss bool
	Final  Training
}

// A Training is one of a protocol's trainings.
type Training struct {
	// Recipe, if not nil, replaces the default recipe and gives the epochs.
	Recipe *train.Recipe
	// Epochs, or else Images, is the length of a training by the default recipe.
	Epochs, Images int
	Train          int // learn from the first so many of the training images followed by the validation images
	Val            int // score so many validation images
}

// A Gate stops a candidate whose validation accuracy after Epoch is below Accuracy.
type Gate struct {
	Epoch    int     `json:"epoch"`
	Accuracy float64 `json:"accuracy"`
}
