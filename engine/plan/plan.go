// Package plan lowers a network's Gorgonia graph to a list of fused steps, and lays
// out their memory in one arena before any of it is allocated.
package plan

import (
	"fmt"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/internal/engine/graph"
)

// Alignment is the boundary, in bytes, on which every buffer starts.
const Alignment = 256

// MaxBatch is the most images that one step may take.
const MaxBatch = 1 << 15

// A Target tells the planner what a device needs.
type Target interface {
	Layout() Layout
	// Needs is asked once per step, in order, before buffers have offsets.
	Needs(s Step) (Needs, error)
}

// Layout is how a device stores feature maps.
type Layout struct {
	ElementBytes int
	Channels     int // channel counts are padded to a multiple of this
	// ImageChannels replaces Channels for the image, where only convolutions and dense layers read it.
	ImageChannels int
	// Overlap is how many steps a buffer rests before reuse, so that steps can run side by side.
	Overlap int
	// Fuses lets a device run neighbouring steps as one. Pointwise, Norm and NormGrad then write over
	// an operand that no later step reads, and maps between a convolution and its pooling are Relayed.
	Fuses bool
}

// Needs gives the sizes, in bytes, of a step's Work.
type Needs struct {
	Scratch, Keep, Fixed int
	// Replaces says of a Conv or Pool that its gradient step reads Keep and not X.
	Replaces bool
}

// Options says which programs to plan.
type Options struct {
	Batch        int       // of training; 0 for a plan that only predicts
	PredictBatch int       // 0 for a plan that only trains
	Mean, Std    []float32 // of each channel of the raw pixels
	Smoothing    float32   // the share of each label spread evenly over all classes
	ClassWeights []float32 // multiply the loss of each class's examples; nil for all ones
	Optimizer    Optimizer
}

// A Plan is a network made ready for one device.
type Plan struct {
	Options
	Network *arch.Network
	Params  *Params
	// Train and Predict each start with a Feed and hold one Output. Train ends with the optimiser. They share the arena.
	Train, Predict []Step
	Arena          int // bytes; its contents are undefined when a program starts
}

// New plans a network for a target.
func New(net *arch.Network, t Target, o Options) (*Plan, error) {
	layers, err := net.Resolve()
	if err != nil {
		return nil, err
	}
	if min(o.Batch, o.PredictBatch) < 0 || max(o.Batch, o.PredictBatch) > MaxBatch {
		return nil, fmt.Errorf("a batch must hold 1 to %d images", MaxBatch)
	}
	if len(o.Mean) != net.Input.C || len(o.Std) != net.Input.C {
		return nil, fmt.Errorf("normalising needs a mean and a deviation for each of %d channels", net.Input.C)
	}
	if o.ClassWeights != nil && len(o.ClassWeights) != net.Classes {
		return nil, fmt.Errorf("there are %d class weights for %d classes", len(o.ClassWeights), net.Classes)
	}
	l := lowering{layers: rewrite(layers), layout: t.Layout()}
	if l.channels, err = assignChannels(l.layers, l.layout); err != nil {
		return nil, err
	}
	p := &Plan{Options: o, Network: net, Params: l.layOutParams()}
	program := func(batch int, training bool) ([]Step, error) {
		if batch == 0 {
			return nil, nil
		}
		g, err := graph.Build(l.layers, graph.Options{Batch: batch, Training: training})
		if err != nil {
			return nil, err
		}
		steps, err := l.lower(g)
		if err == nil && training {
			steps, err = l.optimise(steps, o.Optimizer)
		}
		if err != nil {
			return nil, err
		}
		bytes, err := layOutArena(steps, t)
		p.Arena = max(p.Arena, bytes)
		return steps, err
	}
	if p.Train, err = program(o.Batch, true); err != nil {
		return nil, err
	}
	if p.Predict, err = program(o.PredictBatch, false); err != nil {
		return nil, err
	}
	return p, nil
}

// Bytes returns the memory of the arena and the float32 regions.
func (p *Plan) Bytes() int64 {
	values := p.Params.Len
	if p.Batch > 0 {
		values += 2 * p.Params.Trained
		if p.Optimizer.Moments() == 2 {
			values += p.Params.Trained
		}
	}
	return int64(p.Arena) + 4*int64(values)
}
