package pann

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/data/table"
	"github.com/nasgpu/nasgpu/internal/container"
	"github.com/nasgpu/nasgpu/internal/phrase"
)

// formatVersion is that of the files that Save writes. Version 2 added transforms, dates and
// hold-outs that keep equal rows together; a file of version 1 has none of them. Version 3 added the checksum,
// and version 4 the hashes of the rows or images that the model has seen.
const formatVersion = 4

// A Model is a network with what it takes to apply it to files.
type Model struct {
	Network *Network `json:"network"`
	Classes []string `json:"classes,omitempty"` // nil for real values
	// One of Table and Images says what the inputs are. With neither, the model only takes Examples.
	Table  *Schema      `json:"table,omitempty"`
	Images *data.Origin `json:"images,omitempty"`
	// MoreImages are the other sets of images that training went on with.
	MoreImages []data.Origin `json:"more_images,omitempty"`
	Seen       *data.Record  `json:"seen,omitempty"` // of the images; nil if it is not known
}

// Save writes the model as one safetensors file, whole or not at all.
func (m *Model) Save(path string) error {
	if err := m.check(); err != nil {
		return fmt.Errorf("saving %s: %w", path, err)
	}
	n := m.Network
	if n.weights == nil {
		return fmt.Errorf("saving %s: %w", path, errUntrained)
	}
	weights := container.Tensor{Dims: []int{n.slots(), len(n.Inputs), n.Outputs}, Values: n.weights}
	file := container.File{Kind: container.PANN, Version: formatVersion, Header: m,
		Tensors: map[string]container.Tensor{"weights": weights}}
	return file.Save(path)
}

// Load reads a model that Save wrote.
func Load(path string) (*Model, error) {
	m := &Model{}
	file := container.File{Kind: container.PANN, Version: formatVersion, Header: m}
	if err := file.Load(path); err != nil {
		return nil, err
	}
	err := m.check()
	n := m.Network
	if err == nil {
		if n.weights, err = file.Values("weights", n.slots(), len(n.Inputs), n.Outputs); err == nil && !n.finite() {
			err = errors.New("its weights are not finite")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return m, nil
}

// check makes sure that the parts fit, since the kernels trust them.
func (m *Model) check() error {
	n := m.Network
	if n == nil || len(n.Inputs) == 0 || n.Outputs < 1 {
		return errors.New("it has no network")
	}
	switch {
	case slices.ContainsFunc(n.Inputs, func(in Input) bool { return in.Intervals < 1 || in.Intervals > MaxIntervals }):
		return fmt.Errorf("an input does not have 1 to %d intervals", MaxIntervals)
	case slices.ContainsFunc(n.Transforms, func(t Transform) bool { return !t.validFor(n.Inputs) }):
		return errors.New("a transform does not suit its inputs")
	case n.Scales != nil && (len(n.Scales) != n.Outputs || m.Classes != nil),
		n.Scales == nil && len(m.Classes) != n.Outputs:
		return fmt.Errorf("it has %d outputs for %d classes and %d real values", n.Outputs, len(m.Classes), len(n.Scales))
	case m.Images != nil &&
		(m.Images.Shape.Size() != len(n.Inputs) || m.Images.Shape.H < 1 || m.Images.Shape.W < 1 || n.Scales != nil):
		return fmt.Errorf("its network does not suit images of %v", m.Images.Shape)
	case m.Table != nil && (len(m.Table.Inputs) != len(n.Inputs) || len(m.Table.Labels) != max(len(n.Scales), 1)):
		return errors.New("its network does not suit its columns")
	}
	return errors.Join(n.Settings.Check(), n.checkSize())
}

// SentinelNotes says which values of a table's columns the trained model takes for missing ones.
func (m *Model) SentinelNotes() (notes []string) {
	if m.Table == nil {
		return nil
	}
	for _, t := range m.Network.Transforms {
		column := m.Table.Inputs[t.Input]
		var values []string
		for _, v := range t.Sentinels {
			switch {
			case math.Abs(v) == math.MaxFloat64:
				values = append(values, fmt.Sprint(math.Inf(int(math.Copysign(1, v)))))
			case column.Kind == table.Date:
				values = append(values, time.Unix(int64(v), 0).UTC().Format(time.DateOnly))
			default:
				values = append(values, fmt.Sprint(v))
			}
		}
		if values != nil {
			notes = append(notes, fmt.Sprintf("in %v, values that recur far from the rest count as missing: %s",
				column, phrase.Some(values)))
		}
	}
	return notes
}

// UpdateOptions returns base as it must be to train a model of images further: images are fitted
// as its own were, and none that it has learnt from is held out for testing.
func (m *Model) UpdateOptions(base data.Options) data.Options {
	base.Shape, base.Earlier = m.Images.Shape, append([]data.Origin{*m.Images}, m.MoreImages...)
	base.Seen, base.TrainsOnVal = m.Seen, true
	return base
}

// Intake returns the origin of a model of images as [data.OpenTest] takes it, beside MoreImages and Seen.
func (m *Model) Intake() data.Origin {
	origin := *m.Images
	origin.Updated = origin.Updated || len(m.MoreImages) > 0
	return origin
}

// FromSet returns a set's images to train and test the model on, and records them and the set's origin.
// Cross-validation draws its own folds, so the validation split is trained on too.
func (m *Model) FromSet(set *data.Set) (train, test *Examples) {
	origin := set.Origin
	if m.Images == nil {
		m.Images = &origin
	} else if !origin.Equal(*m.Images) && !slices.ContainsFunc(m.MoreImages, origin.Equal) {
		m.MoreImages = append(m.MoreImages, origin)
	}
	if m.Seen != nil || len(m.MoreImages) == 0 { // Otherwise it has learnt from images that are not known.
		m.Seen = set.Record(rowRange(set.Train.Len() + set.Val.Len())).After(m.Seen)
	}
	return m.FromImages(data.Join(set.Train, set.Val), set.Shape, set.Classes),
		m.FromImages(set.Test, set.Shape, set.Classes)
}

// FromImages returns images of a shape as examples for the model, whose pixels it shares.
// Their labels index classes; any that the model lacks are added to its Classes.
func (m *Model) FromImages(images data.Examples, shape data.Shape, classes []string) *Examples {
	index := make([]int32, len(classes))
	for i, name := range classes {
		if !slices.Contains(m.Classes, name) {
			m.Classes = append(m.Classes, name)
		}
		index[i] = int32(slices.Index(m.Classes, name))
	}
	return &Examples{Inputs: shape.Size(), Bytes: images.Pixels, Outputs: len(m.Classes),
		Labels: pick(index, 1, images.Labels)}
}
