// Package data loads labelled images as bytes and splits them for training.
//
// [Open] takes a data set's name or a path: a folder per class, NumPy arrays, IDX
// files or CIFAR-10's binary batches. A split depends only on the content and a
// seed, and exact duplicates never lie on both sides of one. A model stores the
// set's [Origin], from which [OpenTest] finds the same held-out examples again.
package data

import (
	"fmt"

	"github.com/nasgpu/nasgpu/data/phrase"
)

// A Shape is an image's height, width and channels (1 or 3). It converts to arch.Shape.
type Shape struct {
	H int `json:"h"`
	W int `json:"w"`
	C int `json:"c"`
}

// Size is the number of bytes in one image.
func (s Shape) Size() int { return s.H * s.W * s.C }

func (s Shape) String() string { return fmt.Sprintf("%dx%dx%d", s.H, s.W, s.C) }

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

// An Origin records which data a set holds and how it was fitted and split.
// Equal origins mean the same examples in the same splits, wherever the files lie.
type Origin struct {
	Version int    `json:"version"` // of the rules for fitting and splitting
	Hash    string `json:"hash"`    // of the images, their class names and the splits they came in
	Shape   Shape  `json:"shape"`
	Seed    uint64 `json:"seed"`
	// Val and Test are the numbers of examples that were to be held out of
	// training; 0 where the data came with that split.
	Val  int `json:"val"`
	Test int `json:"test"`
}

const originVersion = 1

// Options returns the options that open the same data with the same splits.
func (o Origin) Options() Options {
	return Options{Shape: o.Shape, Seed: o.Seed, Val: o.Val, Test: o.Test}
}

// A Set is a data set, split three ways.
type Set struct {
	Name    string   // the name or path that was opened
	Classes []string // as given; in numeric order if all are numbers, else alphabetical
	Shape   Shape
	// Train and Val are in a seeded random order, so their first n are a fair sample.
	Train, Val, Test Examples `json:"-"`
	Origin           Origin
	Findings

	all Examples // the array in which the three splits lie
}

// Usable returns an error if a split is empty, as only Inspect can leave it.
func (s *Set) Usable() error {
	if min(s.Train.Len(), s.Val.Len(), s.Test.Len()) > 0 {
		return nil
	}
	return fmt.Errorf("too few distinct images: there are %d to train on, %d to validate on and %d to test on (%d are duplicates%s); "+
		"give each class at least three, or hold out fewer", s.Train.Len(), s.Val.Len(), s.Test.Len(), len(s.Duplicates), s.unreadableHint())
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
	Notes      []string // choices made and anything else passed over, a sentence each
}

// unreadableHint is a clause for errors that unreadable files may have caused.
func (f Findings) unreadableHint() string {
	if len(f.Unreadable) == 0 {
		return ""
	}
	return "; unreadable: " + phrase.Some(f.Unreadable)
}

// A Duplicate is an image whose fitted pixels repeat another's.
type Duplicate struct {
	// Image and Of are files, or places in arrays such as train[17].
	Image    string `json:"image"`
	Of       string `json:"of"`
	Conflict bool   `json:"conflict"` // their labels differ
	Dropped  bool   `json:"dropped"`  // it is left out, because Of came in a later split
}

// Options adjust how data is opened. The zero value gives the defaults.
type Options struct {
	// Shape is what images are fitted to. Zero sides keep the data's own size, scaled down to at most 64;
	// zero channels mean 1 if every image is grey, else 3.
	Shape Shape
	// Side, if set, replaces that 64 by a bound that suits so many images.
	Side func(images int) int
	// Val and Test are the numbers of examples to hold out where the data lacks that split.
	// The default is a tenth, at least 1,000 and at most 5,000 (Test: 10,000), but never over a fifth.
	Val, Test int
	// ValShare, if not zero, lowers Val to this share of the examples outside the test split.
	ValShare float64
	Seed     uint64 // of the splits
	// Earlier lists data that a model has learnt from. Data with the same content is split as it was
	// then, whatever the fields above say, so that no example that was trained on is ever tested on.
	Earlier []Origin

	Cache  string // folder for downloads; by default nasgpu in the user's cache folder
	Mirror string // URL of a folder that holds NAME/FILE, to download from instead
	// Progress, if set, hears how many files have been decoded or bytes downloaded. Calls do not overlap.
	Progress func(task string, done, total int64)

	preferTest bool // only the test split is needed, if there is one
}

func (o Options) progress(task string, done, total int64) {
	if o.Progress != nil {
		o.Progress(task, done, total)
	}
}
