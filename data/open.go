package data

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nasgpu/nasgpu/internal/phrase"
)

// Open loads and splits a data set, given its name or path.
// A name that a folder in the working directory shares needs [BuiltIn] or ./ before it.
func Open(ctx context.Context, nameOrPath string, o Options) (*Set, error) {
	set, err := Inspect(ctx, nameOrPath, o)
	if err != nil {
		return nil, err
	}
	if err := set.Usable(); err != nil {
		return nil, fmt.Errorf("%s: %w", nameOrPath, err)
	}
	return set, nil
}

// Inspect is Open, but also returns a set that is too small to fill every split.
func Inspect(ctx context.Context, nameOrPath string, o Options) (*Set, error) {
	s, err := load(ctx, nameOrPath, o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", nameOrPath, err)
	}
	set, err := s.split(strings.TrimPrefix(nameOrPath, BuiltIn), o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", nameOrPath, err)
	}
	return set, nil
}

// New splits examples that a program holds in memory. It leaves them unchanged.
func New(ctx context.Context, name string, shape Shape, classes []string, e Examples, o Options) (*Set, error) {
	if err := errors.Join(o.check(), checkSize(e.Len(), shape)); err != nil {
		return nil, err
	}
	if shape.C > MaxChannels || e.Len() == 0 || len(e.Pixels) != e.Len()*shape.Size() {
		return nil, fmt.Errorf("%d bytes are not %d images of %v", len(e.Pixels), e.Len(), shape)
	}
	a := array{len: e.Len(), shape: shape, number: byteNumber, open: inMemory(e.Pixels)}
	a.parts = []part{{name, 0, a.len}}
	for i, label := range e.Labels {
		if label < 0 || int(label) >= len(classes) {
			return nil, fmt.Errorf("example %d has label %d, but there are %d classes", i, label, len(classes))
		}
		a.classes = append(a.classes, classes[label])
	}
	s, err := fromArrays(ctx, [roles]array{a}, o)
	if err != nil {
		return nil, err
	}
	s.number()
	set, err := s.split(name, o)
	if err != nil {
		return nil, err
	}
	return set, set.Usable()
}

// A TestSet is examples to score a model on, fitted to its input and labelled by its classes.
type TestSet struct {
	Examples
	Which string // says which part of the data they are, to follow "scored on"
	Findings
}

// OpenTest loads the examples to score a model on, given its classes and its training data's origin:
// the data's own test split; else the examples held out in training, if this is that data or
// one of o.Earlier; else all of it.
func OpenTest(ctx context.Context, nameOrPath string, trained Origin, classes []string, o Options) (*TestSet, error) {
	o.Shape, o.Earlier, o.preferTest = trained.Shape, append([]Origin{trained}, o.Earlier...), true
	inherited := o
	inherited.Label, inherited.Group = cmp.Or(o.Label, trained.Label), cmp.Or(o.Group, trained.Group)
	s, err := load(ctx, nameOrPath, inherited)
	if err != nil && (inherited.Label != o.Label || inherited.Group != o.Group) { // This data is laid out otherwise.
		s, err = load(ctx, nameOrPath, o)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", nameOrPath, err)
	}
	t := new(TestSet)
	switch own := o.recall(s.hash()) != nil; {
	case o.Seen != nil && (trained.Updated || len(o.Seen.Tested) == 0 || !own && !s.has(testRole)):
		items := s.unseen(o.Seen, own)
		if len(items) == 0 {
			return nil, fmt.Errorf("%s: the model has learnt from every one of these images, so they cannot score it",
				nameOrPath)
		}
		t.Examples, t.Which = s.ofItems(items), "those that the model has not learnt from"
	case s.has(testRole):
		t.Examples, t.Which = s.ofRole(testRole), "the data's test split"
	case own:
		o.Seen = nil
		set, err := s.split(nameOrPath, o)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", nameOrPath, err)
		}
		t.Examples, t.Which = set.Test, "the examples that were held out when the model was trained"
	default:
		t.Examples, t.Which = s.ofRole(trainRole), "all of the data, even any that the model learnt from, "+
			"as it has no test split and is not exactly the training data"
	}
	t.Findings = s.Findings
	labels := matchLabels(s.classes, classes)
	for i, label := range t.Labels {
		if t.Labels[i] = labels[label]; t.Labels[i] < 0 {
			return nil, fmt.Errorf("%s: the model has no class %q; it knows %s",
				nameOrPath, s.classes[label], phrase.Some(classes))
		}
	}
	return t, nil
}

// matchLabels returns each name's place among classes, or that of its only other spelling there, or -1.
func matchLabels(names, classes []string) []int32 {
	exact, alike := map[string][]int32{}, map[string][]int32{}
	for i, class := range classes {
		exact[class], alike[foldClass(class)] = []int32{int32(i)}, append(alike[foldClass(class)], int32(i))
	}
	labels := slices.Repeat([]int32{-1}, len(names))
	for i, name := range names {
		found := exact[name]
		if found == nil {
			found = alike[foldClass(name)]
		}
		if len(found) == 1 {
			labels[i] = found[0]
		}
	}
	return labels
}

// ofRole returns the examples of one role, and spoils the others.
func (s *source) ofRole(r role) Examples {
	var items []int
	for i, end := s.span(r); i < end; i++ {
		items = append(items, i)
	}
	return s.ofItems(items)
}

func (s *source) ofItems(items []int) Examples {
	e, slots := s.examples(items)
	e.Pixels = s.canvases[0].arrange(slots)
	s.noteOutliers()
	return e
}

// load reads and labels the data as it was given, under the rules of the options or of the model that it is for.
func load(ctx context.Context, nameOrPath string, o Options) (*source, error) {
	o.oldLayout = o.Version == 1
	if len(o.Earlier) > 0 && o.Shape == o.Earlier[0].Shape {
		o.Version, o.encoding = o.Earlier[0].Version, &o.Earlier[0].Encoding
	}
	if err := o.check(); err != nil {
		return nil, err
	}
	s, err := loadLayout(ctx, nameOrPath, o)
	if o.Version == 1 && !o.oldLayout &&
		(err != nil || s.relaid) { // It may be the very data that version 1 read otherwise.
		o.oldLayout = true
		if old, err := loadLayout(ctx, nameOrPath, o); err == nil && (old.testOnly || o.recall(old.hash()) != nil) {
			return old, nil
		}
	}
	return s, err
}

func loadLayout(ctx context.Context, nameOrPath string, o Options) (*source, error) {
	s, err := read(ctx, nameOrPath, o)
	if err != nil {
		return nil, err
	}
	if len(s.items) == 0 {
		return nil, errors.New("there are no examples in it")
	}
	if o.Group != "" && !slices.ContainsFunc(s.items, func(it item) bool { return it.group != "" }) && !o.oldLayout {
		return nil, fmt.Errorf("--group %q puts no image in a group; it needs a column of a table, or paths to match",
			o.Group)
	}
	s.number()
	first, last := s.items[0].role, s.items[len(s.items)-1].role
	switch {
	case s.testOnly:
		s.recast(valRole, testRole)
	case first == last: // a lone split is unsplit data, whatever it is called
		s.recast(first, trainRole)
	case !s.has(trainRole):
		s.recast(valRole, trainRole)
		s.note("there is no training split, so the validation split serves as one")
	case !s.has(testRole):
		s.recast(valRole, testRole)
		s.note("there is no test split, so the validation split serves as one")
	}
	return s, nil
}
