// Package data loads labelled images as bytes and splits them for training.
//
// [Open] takes a data set's name or a path: a folder or archive of images, labelled
// by their folders or by a table, or NumPy, Parquet, IDX or CIFAR files. A split depends only
// on the content and a seed, and duplicates never lie on both sides of one.
// A model stores the
// set's [Origin], from which [OpenTest] finds the same held-out examples again.
package data

import (
	"fmt"
	"slices"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/internal/phrase"
)

// A Shape is an image's height, width and channels.
type Shape = arch.Shape

// Examples are labelled images of one shape.
type Examples struct {
	Pixels []byte   // (image, row, column, channel)
	Labels []int32  // indexes into the class names
	Files  []string // each image's path inside the data's folder; nil for arrays
}

// Len is the number of examples.
func (e Examples) Len() int { return len(e.Labels) }

// Image returns the pixels of example i.
func (e Examples) Image(i int) []byte { return e.Slice(i, i+1).Pixels }

// Slice returns examples from to to-1 without copying them.
func (e Examples) Slice(from, to int) Examples {
	if from == to {
		return Examples{}
	}
	size := len(e.Pixels) / e.Len()
	s := Examples{Pixels: e.Pixels[from*size : to*size : to*size], Labels: e.Labels[from:to:to]}
	if e.Files != nil {
		s.Files = e.Files[from:to:to]
	}
	return s
}

// Join returns a copy of the parts, end to end.
func Join(parts ...Examples) (all Examples) {
	for _, e := range parts {
		all = Examples{append(all.Pixels, e.Pixels...), append(all.Labels, e.Labels...), append(all.Files, e.Files...)}
	}
	return all
}

// A Set is a data set, split three ways.
type Set struct {
	Name    string   // the name or path that was opened
	Classes []string // as given; in numeric order if all are numbers, else alphabetical
	Shape   Shape
	// Train and Val are in a seeded random order, so their first n are a fair sample.
	Train, Val, Test Examples `json:"-"`
	// Groups numbers the training and then the validation examples. Those with one number
	// are neighbours, and belong together: none is a fair test of a model that learnt another.
	Groups   []int32
	GivenVal int     // how many of Val came as the data's own validation split
	Smaller  []Shape // further sizes that At offers, the largest first
	Origin   Origin
	Findings

	ids          []uint64 // of its images, as in a Record
	learntBefore IDs
	where        locations
	all          Examples // the array in which the three splits lie
	smaller      [][]byte // its pixels at the Smaller sizes
}

// Usable returns an error if a split is empty, as only Inspect can leave it.
func (s *Set) Usable() error {
	if min(s.Train.Len(), s.Val.Len(), s.Test.Len()) > 0 {
		return nil
	}
	return fmt.Errorf("too few distinct images: there are %d to train on, %d to validate on and %d to test on "+
		"(%d are duplicates%s); give each class at least three that are in no group together, or hold out fewer",
		s.Train.Len(), s.Val.Len(), s.Test.Len(), len(s.Duplicates)+len(s.NearDuplicates), s.unreadableHint())
}

// All returns Train, Val and Test end to end. It copies them only if the caller has replaced one.
func (s *Set) All() Examples {
	rest := s.all.Pixels
	for _, e := range []Examples{s.Train, s.Val, s.Test} {
		if len(e.Pixels) == 0 || len(rest) < len(e.Pixels) || &rest[0] != &e.Pixels[0] {
			return Join(s.Train, s.Val, s.Test)
		}
		rest = rest[len(e.Pixels):]
	}
	return s.all.Slice(0, s.Train.Len()+s.Val.Len()+s.Test.Len())
}

// At returns the set at its own shape or one of the Smaller, or else nil. Each size is fitted straight from the files.
func (s *Set) At(shape Shape) *Set {
	i := slices.Index(s.Smaller, shape)
	if shape == s.Shape {
		return s
	} else if i < 0 {
		return nil
	}
	small, all := *s, s.all
	small.Shape, small.Origin.Shape, small.Smaller, small.smaller = shape, shape, nil, nil
	all.Pixels = s.smaller[i]
	small.divide(all, s.Train.Len(), s.Val.Len())
	return &small
}

// divide cuts all into the three splits.
func (s *Set) divide(all Examples, train, val int) {
	s.all, s.Train, s.Val, s.Test = all, all.Slice(0, train), all.Slice(train, train+val), all.Slice(train+val, all.Len())
}

// Counts returns how many of the examples each class has.
func (s *Set) Counts(e Examples) []int {
	counts := make([]int, len(s.Classes))
	for _, label := range e.Labels {
		counts[label]++
	}
	return counts
}

// Findings are what a user should hear about the data before relying on it.
type Findings struct {
	Unreadable []string // "path: cause" for each file that was left out
	Duplicates []Duplicate
	// NearDuplicates are altered copies and neighbouring video frames. None is dropped.
	NearDuplicates []Duplicate
	// LeakedVal and LeakedTest count the images in the data's own splits that belong with a training image.
	LeakedVal, LeakedTest int
	Notes                 []string // choices made and anything else passed over, a sentence each
}

// unreadableHint is a clause for errors that unreadable files may have caused.
func (f Findings) unreadableHint() string {
	if len(f.Unreadable) == 0 {
		return ""
	}
	return "; unreadable: " + phrase.Some(f.Unreadable)
}

// A Duplicate is an image whose pixels repeat another's.
type Duplicate struct {
	// Image and Of are files, or places in arrays such as train[17].
	Image    string `json:"image"`
	Of       string `json:"of"`
	Conflict bool   `json:"conflict"` // their labels differ
	Dropped  bool   `json:"dropped"`  // it is left out, because Of came in a later split
}
