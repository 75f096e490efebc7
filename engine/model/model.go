// Package model saves, loads, runs and exports trained image classifiers.
//
// A model is one safetensors file that holds its architecture, weights, preprocessing
// and class names, and says what it was trained on. No device affects the file.
package model

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/pretrained"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/internal/container"
)

// version is the format of image models that this program writes. Version 4 added the checksum.
const version = 4

// A Model is a trained image classifier.
type Model struct {
	Network *arch.Network `json:"architecture"`
	Labels  []string      `json:"labels"` // class names, in the order of the network's outputs
	// An image is fitted to Network.Input by Origin.Fit; channel c then becomes (pixel - Mean[c]) / Std[c].
	Mean []float32 `json:"mean"`
	Std  []float32 `json:"std"`
	// Views, if there are any, are rearrangements of the image whose logits a prediction averages.
	Views []train.View `json:"views,omitempty"`
	// Calibration is applied to the mean logits.
	Calibration train.Calibration `json:"calibration,omitzero"`
	Origin      data.Origin       `json:"data"`
	Training    Training          `json:"training"`
	Seen        *data.Record      `json:"seen,omitempty"` // nil if it is not known
	Weights     arch.Values       `json:"-"`
}

// Training records how a model was made. Nothing in prediction depends on it.
type Training struct {
	Recipe       train.Recipe `json:"recipe"`
	Seed         uint64       `json:"seed"`
	Device       string       `json:"device,omitempty"`
	ValExamples  int          `json:"val_examples,omitempty"` // that ValAccuracy was measured on, if known
	ValAccuracy  float64      `json:"val_accuracy,omitempty"` // of this model, on images that it has not learnt from
	TestAccuracy float64      `json:"test_accuracy,omitempty"`
	// Pretrained says whose weights it first started from, if any, and under which licence.
	Pretrained *pretrained.Provenance `json:"pretrained,omitempty"`
}

// New returns the model of a network whose weights were trained on d.
func New(net *arch.Network, weights arch.Values, d *train.Data, t Training) *Model {
	return &Model{Network: net, Labels: d.Set.Classes, Mean: d.Mean, Std: d.Std,
		Origin: d.Set.Origin, Training: t, Weights: weights}
}

// SetViews makes predictions average over n of the views that the model's training
// has prepared it for, or over all if there are fewer. It returns how many that is.
func (m *Model) SetViews(n int) int {
	m.Views = m.Training.Recipe.Views(m.Network.Input, max(n, 1))
	if len(m.Views) > 1 {
		return len(m.Views)
	}
	m.Views = nil
	return 1
}

// Intake returns the origin of the model's data, by which other images are fitted to its input.
func (m *Model) Intake() data.Origin {
	origin := m.Origin
	origin.Shape = m.Network.Input // A program may have made the model without an origin.
	return origin
}

// Cost returns the model's parameters, and the multiply-adds of one prediction with all its views.
func (m *Model) Cost() (params, macs int64) {
	nodes, _ := m.Network.Resolve() // A network that does not resolve costs nothing.
	params, macs = nodes.Cost()
	return params, macs * int64(max(len(m.Views), 1))
}

// Load reads the model at path, which may be the folder of a study.
func Load(path string) (*Model, error) {
	b, err := container.Read(path)
	if err != nil {
		return nil, err
	}
	m, err := Decode(b)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// Decode reads a model from the bytes of its file.
func Decode(b []byte) (*Model, error) {
	m := &Model{Weights: arch.Values{}}
	f := container.File{Kind: container.Image, Version: version, Header: m}
	if err := f.Decode(b); err != nil {
		return nil, err
	}
	nodes, err := m.resolve()
	if err != nil {
		return nil, err
	}
	if f.Version == 1 { // even if a program saved it without an origin
		m.Origin.Version = 1
	}
	for _, t := range nodes.Tensors() {
		if m.Weights[t.Name], err = f.Values(t.Name, t.Dims...); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(m.Weights[t.Name],
			func(v float32) bool { return !(math.Abs(float64(v)) <= math.MaxFloat32) }) {
			return nil, fmt.Errorf("damaged: tensor %q holds values that are not finite", t.Name)
		}
	}
	return m, nil
}

// Save writes the model to path, which never holds a part of one.
func (m *Model) Save(path string) error {
	f, err := m.file()
	if err != nil {
		return fmt.Errorf("saving %s: %w", path, err)
	}
	return f.Save(path)
}

// Encode returns the bytes that Save writes.
func (m *Model) Encode() ([]byte, error) {
	f, err := m.file()
	if err != nil {
		return nil, err
	}
	return f.Encode()
}

func (m *Model) file() (*container.File, error) {
	nodes, err := m.check()
	f := &container.File{Kind: container.Image, Version: version, Header: m, Tensors: map[string]container.Tensor{}}
	for _, t := range nodes.Tensors() {
		f.Tensors[t.Name] = container.Tensor{Dims: t.Dims, Values: m.Weights[t.Name]}
	}
	return f, err
}

// resolve checks all but the weights.
func (m *Model) resolve() (arch.Nodes, error) {
	net := m.Network
	switch {
	case net == nil:
		return nil, errors.New("the model has no architecture")
	case net.Version > arch.Version:
		return nil, fmt.Errorf("its architecture has version %d, but this nasgpu reads up to %d; upgrade nasgpu",
			net.Version, arch.Version)
	case len(m.Labels) != net.Classes:
		return nil, fmt.Errorf("the model has %d labels for %d classes", len(m.Labels), net.Classes)
	case net.Input.C < 1 || net.Input.C > data.MaxChannels:
		return nil, fmt.Errorf("the model takes %d channels, where images have 1 to %d", net.Input.C, data.MaxChannels)
	case m.Origin.Encoding.Check(net.Input.C) != nil:
		return nil, m.Origin.Encoding.Check(net.Input.C)
	case len(m.Mean) != net.Input.C || len(m.Std) != net.Input.C || slices.Min(m.Std) <= 0:
		return nil, fmt.Errorf("the model needs a mean and a positive deviation for each of %d channels", net.Input.C)
	case m.Calibration.Check(net.Classes) != nil:
		return nil, m.Calibration.Check(net.Classes)
	case len(m.Views) > train.MaxViews ||
		slices.ContainsFunc(m.Views, func(v train.View) bool { return !v.Fits(net.Input) }):
		return nil, fmt.Errorf("the model's views are more than %d, or do not fit its input", train.MaxViews)
	}
	return net.Resolve()
}

// check is resolve for a model with all its weights.
func (m *Model) check() (arch.Nodes, error) {
	nodes, err := m.resolve()
	for _, t := range nodes.Tensors() {
		if n := len(m.Weights[t.Name]); n != t.Len() {
			return nil, fmt.Errorf("tensor %q has %d values, but the network needs %d", t.Name, n, t.Len())
		}
	}
	return nodes, err
}
