package model

import (
	"slices"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
)

// UpdateOptions returns base as it must be to train the model further: images are fitted
// as its own were, and none that it has learnt from is held out.
func (m *Model) UpdateOptions(base data.Options) data.Options {
	origin := m.Intake()
	base.Shape, base.Side, base.Smaller = origin.Shape, nil, nil
	base.Earlier, base.Seen = []data.Origin{origin}, m.Seen
	return base
}

// Adapted returns the model for other images and classes. A class that it knows keeps its weights.
func (m *Model) Adapted(input arch.Shape, classes []string) (*Model, error) {
	net, start, err := m.StartingPoint().Adapt(m.Network, m.Labels, input, classes)
	if err != nil {
		return nil, err
	}
	adapted := *m
	adapted.Network, adapted.Labels = net, classes
	adapted.Weights, adapted.Mean, adapted.Std = start.Weights, start.Mean, start.Std
	adapted.Seen, adapted.Calibration = nil, train.Calibration{}
	return &adapted, nil
}

// StartingPoint returns the model's weights as a job takes them.
func (m *Model) StartingPoint() *train.StartingPoint {
	return &train.StartingPoint{Weights: m.Weights, Mean: m.Mean, Std: m.Std}
}

// Forgets returns the model's classes that are not among some others.
func (m *Model) Forgets(classes []string) []string {
	kept := map[string]bool{}
	for _, class := range classes {
		kept[class] = true
	}
	return slices.DeleteFunc(slices.Clone(m.Labels), func(label string) bool { return kept[label] })
}

// UpdateRecipe returns the recipe that goes on from a training by r: shorter, and at a rate that keeps what was learnt.
func UpdateRecipe(r train.Recipe) train.Recipe {
	const shorter, slower = 6, 5
	r.Epochs, r.Steps, r.Rate = max(r.Epochs/shorter, 1), 0, r.Rate/slower
	if r.Schedule != train.OneCycle {
		r.Schedule = train.Linear
	}
	return r
}
