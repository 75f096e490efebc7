package pann

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// maxWeights bounds a network at 1 GiB.
const maxWeights = 1 << 28

var errUntrained = errors.New("the network is not trained; make it with Fit")

// A Network is a trained p-network.
type Network struct {
	Settings Settings `json:"settings"`
	Inputs   []Input  `json:"inputs"`
	Outputs  int      `json:"outputs"`
	// Transforms are applied to values before Inputs, whose ranges are those of the results.
	Transforms []Transform `json:"transforms,omitempty"`
	// Scales is nil for classes. For real values it maps each output to the range that the weights learn.
	Scales []Scale `json:"scales,omitempty"`
	// Sharpness multiplies the sums before the softmax that makes them probabilities.
	Sharpness float64 `json:"sharpness,omitempty"`
	Rows      int     `json:"rows"`   // given to training so far
	Epochs    int     `json:"epochs"` // trained so far
	// Error is the mean squared error of the sums on the training rows, where a class's
	// target is 1 above the others and a real output's values span at most 1.
	// Above 10,000 rows it is taken on that many, unless Settings has an ErrorTarget.
	Error float64 `json:"error"`

	weights []float32 // (slot, input, output); nil until trained
}

// A Scale says that an output's value v is learnt as (v - Mean) / Span.
type Scale struct {
	Mean float64 `json:"mean"`
	Span float64 `json:"span"`
}

// newNetwork returns an untrained network for x, whose inputs have the given ranges.
func newNetwork(x *Examples, ranges []Input, s Settings) (*Network, error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	n := &Network{Settings: s.withDefaults(x.Len()), Inputs: slices.Clone(ranges), Outputs: x.Outputs, Scales: scales(x)}
	for i, intervals := range s.PerInput {
		if i < 0 || i >= len(ranges) {
			return nil, fmt.Errorf("intervals are given for input %d, but inputs run from 0 to %d", i, len(ranges)-1)
		}
		if ranges[i].Intervals == 0 {
			n.Inputs[i].Intervals = intervals
		}
	}
	for i := range n.Inputs {
		if n.Inputs[i].Intervals == 0 {
			n.Inputs[i].Intervals = n.Settings.Intervals
		}
	}
	return n, n.checkSize()
}

func (n *Network) checkSize() error {
	if n.Outputs > maxWeights/(n.slots()*len(n.Inputs)) {
		return fmt.Errorf("%d inputs, %d intervals and %d outputs need more than the limit of %d weights; use fewer",
			len(n.Inputs), n.slots()-1, n.Outputs, maxWeights)
	}
	return nil
}

func scales(x *Examples) []Scale {
	if x.Targets == nil {
		return nil
	}
	all := make([]Scale, x.Outputs)
	for i, v := range x.Targets {
		all[i%x.Outputs].Mean += v / float64(x.Len())
	}
	for i, v := range x.Targets {
		s := &all[i%x.Outputs]
		s.Span = max(s.Span, 2*math.Abs(v-s.Mean))
	}
	for o := range all {
		if all[o].Span == 0 {
			all[o].Span = 1
		}
	}
	return all
}

// slots returns the length of the weights' first axis.
func (n *Network) slots() int {
	most := 0
	for _, in := range n.Inputs {
		most = max(most, in.Intervals)
	}
	return most + 1
}

// Weight returns the paper's W[input][interval][output]. Interval -1 is that of a missing value.
func (n *Network) Weight(input, interval, output int) float32 {
	return n.weights[((interval+1)*len(n.Inputs)+input)*n.Outputs+output]
}

func (n *Network) finite() bool {
	return !slices.ContainsFunc(n.weights, func(w float32) bool { return !finite(float64(w)) })
}

// base is added to every target. A target of 0 would make variant 2 zero its weights for good.
func (n *Network) base() float32 {
	switch {
	case n.Settings.Variant != Multiplicative:
		return 0
	case n.Scales != nil:
		return 1.5
	}
	return 1
}

// initialWeight is the value of a weight that no example has selected.
func (n *Network) initialWeight() float32 {
	if n.Settings.Variant == Multiplicative {
		return 1.5 / float32(len(n.Inputs))
	}
	return 0
}

// truth returns what the rows of x should give: a class per row, or scaled values (row, output).
func (n *Network) truth(x *Examples) []float32 {
	truth := make([]float32, len(x.Labels)+len(x.Targets))
	for i, label := range x.Labels {
		truth[i] = float32(label)
	}
	for i, v := range x.Targets {
		s := n.Scales[i%n.Outputs]
		truth[i] = float32((v - s.Mean) / s.Span)
	}
	return truth
}

// accepts checks that x has the network's inputs and, if answers is set, its outputs.
func (n *Network) accepts(x *Examples, answers bool) error {
	check := x.checkInputs
	if answers {
		check = x.check
	}
	switch err := check(); {
	case err != nil:
		return err
	case n.weights == nil:
		return errUntrained
	case x.Inputs != len(n.Inputs):
		return fmt.Errorf("the network has %d inputs but the examples have %d", len(n.Inputs), x.Inputs)
	case answers && (x.Targets == nil) != (n.Scales == nil):
		return errors.New("of the network and the examples, one has classes and the other real values")
	case answers && x.Outputs != n.Outputs:
		return fmt.Errorf("the network has %d outputs but the examples have %d", n.Outputs, x.Outputs)
	}
	return nil
}

// extendedFor returns a copy of n with untrained weights for any classes and text values that x adds.
func (n *Network) extendedFor(x *Examples) (*Network, error) {
	g := *n
	g.Inputs = slices.Clone(n.Inputs)
	if n.Scales == nil {
		g.Outputs = max(n.Outputs, x.Outputs)
	}
	for i := range min(len(x.Categories), len(g.Inputs)) {
		if g.Inputs[i].Text {
			g.Inputs[i].Intervals = max(g.Inputs[i].Intervals, x.Categories[i])
		}
	}
	if err := g.accepts(x, true); err != nil {
		return nil, err
	}
	if err := g.checkSize(); err != nil {
		return nil, err
	}
	g.weights = slices.Repeat([]float32{g.initialWeight()}, g.slots()*len(g.Inputs)*g.Outputs)
	for i := range len(n.weights) / n.Outputs {
		copy(g.weights[i*g.Outputs:], n.weights[i*n.Outputs:][:n.Outputs])
	}
	return &g, nil
}
