package plan

import (
	"encoding/json"
	"fmt"
	"math"

	"github.com/nasgpu/nasgpu/engine/arch"
)

// A Rule is a kind of optimiser.
type Rule string

// The rules. With g = gradient + Decay*w and r = step rate * Param.Rate:
//
//	SGD:  m = Momentum*m + g;  w -= r*m
//	Adam: m = Momentum*m + (1-Momentum)*g;  v = AdamBeta2*v + (1-AdamBeta2)*g*g;
//	      w -= r * m*Unbias1 / (sqrt(v*Unbias2) + AdamEpsilon)
//
// Muon takes the convolutions that suit it (see [Momentum]), and leaves all other tensors to Adam.
const (
	SGD  Rule = ""
	Adam Rule = "adam"
	Muon Rule = "muon"
)

// Adam's constants.
const (
	AdamBeta2   = 0.999
	AdamEpsilon = 1e-8
)

// An Optimizer is what updates the weights after each training step's backward pass.
type Optimizer struct {
	Rule     Rule    `json:"rule,omitempty"`
	Momentum float32 `json:"momentum"`
	Decay    float32 `json:"decay,omitempty"`
}

// UnmarshalJSON also reads the form of version 1 models and studies, which has the flag "adam" in place of a rule.
func (o *Optimizer) UnmarshalJSON(text []byte) error {
	type fields Optimizer // has no methods, so that decoding it does not come back here
	var stored struct {
		fields
		Adam bool `json:"adam"`
	}
	err := json.Unmarshal(text, &stored)
	if stored.Adam {
		stored.Rule = Adam
	}
	*o = Optimizer(stored.fields)
	return err
}

// Moments returns how many values of state the optimiser keeps for each weight.
func (o Optimizer) Moments() int {
	if o.Rule == SGD {
		return 1
	}
	return 2
}

// Unbias returns Adam's Unbias1 and Unbias2 for a step, counted from 1.
func (o Optimizer) Unbias(step int) (float32, float32) {
	unbias := func(beta float64) float32 { return float32(1 / (1 - math.Pow(beta, float64(step)))) }
	return unbias(float64(o.Momentum)), unbias(AdamBeta2)
}

// Update applies SGD or Adam to some parameters.
type Update struct {
	Work
	Optimizer
	Params []*Param
}

// Operands implements Step.
func (*Update) Operands() (reads, writes []View) { return nil, nil }

// optimise appends the optimiser's steps to a training program.
func (l *lowering) optimise(steps []Step, o Optimizer) ([]Step, error) {
	update := &Update{Work: Work{Layer: "optimiser"}, Optimizer: o}
	var banks []*Param
	read := readers(l.layers)
	for _, n := range l.layers {
		for _, p := range l.params[n] {
			switch {
			case !p.Tensor.Trained:
			case o.Rule != Muon:
				update.Params = append(update.Params, p)
			case suitsMuon(n, read):
				banks = append(banks, p)
			default:
				p.Rate *= adamShare(n, p)
				update.Params = append(update.Params, p)
			}
		}
	}
	switch o.Rule {
	case SGD, Adam:
	case Muon:
		update.Rule = Adam
	default:
		return nil, fmt.Errorf("unknown optimiser %q; use %s or %s, or none for SGD", o.Rule, Muon, Adam)
	}
	return append(append(steps, update), l.muon(banks)...), nil
}

// adamShare returns Adam's rate for a tensor, as a share of Muon's.
// Batch norm's shifts gain from moving fast, and a depthwise kernel's few weights are large.
func adamShare(n *arch.Node, p *Param) float32 {
	if p.Tensor.Role == arch.Shift || n.Op == arch.Depthwise {
		return 0.3
	}
	return 0.05
}
