package method

import (
	"fmt"
	"slices"

	"github.com/nasgpu/nasgpu/engine/train"
)

// This file holds what the papers' methods share in their quick presets.

// Quick returns a protocol, without rungs, that takes about half a minute on two
// cores with a few dozen narrow networks.
func Quick(p Problem) *Protocol {
	const firstImages, firstEpochs, finalImages, fewestFinalEpochs, val = 8000, 8, 100_000, 3, 1000
	all := p.Train + p.Val
	return &Protocol{
		First: Training{Images: min(firstImages, firstEpochs*p.Train), Train: p.Train, Val: min(p.Val, val)},
		Final: Training{
			Epochs: min(max(finalImages/all, fewestFinalEpochs), train.UsualEpochs(p.Train, p.Input.C)),
			Train:  all,
		},
	}
}

// Space is a method's networks at one width.
type Space struct {
	Problem
	Width float64
	// Sample returns up to n genomes within some limits, the same ones every time.
	Sample func(n int, within Limits) []Genome
}

// costs returns those of n typical networks, each list sorted.
func (s Space) costs(n int) (params, macs []int64) {
	for _, g := range s.Sample(n, Limits{}) {
		nodes, _ := g.Network(s.Input, len(s.Classes), s.Width).Resolve() // A sample has only sound networks.
		p, m := nodes.Cost()
		params, macs = append(params, p), append(macs, m)
	}
	slices.Sort(params)
	slices.Sort(macs)
	return params, macs
}

// Check returns an error that explains why the space offers nothing, if that is so.
func (s Space) Check() error {
	if len(s.Sample(1, s.Limits)) > 0 {
		return nil
	}
	params, macs := s.costs(500)
	if len(params) == 0 {
		return fmt.Errorf("networks of width %g are too large for images of %v; lower the width or the size",
			s.Width, s.Input)
	}
	return fmt.Errorf(
		"no network of width %g fits %v; of %d drawn without limits, none has under %d parameters or %d multiply-adds",
		s.Width, s.Limits, len(params), params[0], macs[0],
	)
}

// CheapestQuarter returns limits that keep the cheap end of the space, unless its own bound the multiply-adds.
func (s Space) CheapestQuarter() Limits {
	_, macs := s.costs(100)
	if s.MaxMACs > 0 || len(macs) == 0 {
		return s.Limits
	}
	cheap := Limits{s.MaxParams, macs[len(macs)/4]}
	if s.MaxParams > 0 && len(s.Sample(1, cheap)) == 0 {
		return s.Limits
	}
	return cheap
}

// Describe completes a description of the space with its width and some limits.
func (s Space) Describe(what string, limits Limits) string {
	what = fmt.Sprintf("%s at width %g", what, s.Width)
	if limits != (Limits{}) {
		what += fmt.Sprint(", with ", limits)
	}
	return what
}
