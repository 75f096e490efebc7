package data

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
)

// Sample names the built-in data set: 6,000 + 1,000 digits of MNIST, by Yann LeCun,
// Corinna Cortes and Christopher Burges (CC BY-SA 3.0).
const Sample = "mnist-sample"

//go:embed sample/*.gz
var sample embed.FS

// Open loads and splits a data set, given its name or path.
func Open(ctx context.Context, nameOrPath string, o Options) (*Set, error) {
	s, err := load(ctx, nameOrPath, o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", nameOrPath, err)
	}
	set, err := s.split(nameOrPath, o)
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
	if shape.C != 1 && shape.C != 3 || len(e.Pixels) != e.Len()*shape.Size() {
		return nil, fmt.Errorf("%d bytes are not %d grey or colour images of %v", len(e.Pixels), e.Len(), shape)
	}
	a := array{shape: shape, pixels: slices.Clone(e.Pixels)}
	for i, label := range e.Labels {
		if label < 0 || int(label) >= len(classes) {
			return nil, fmt.Errorf("example %d has label %d, but there are %d classes", i, label, len(classes))
		}
		a.names = append(a.names, classes[label])
	}
	s, err := fromArrays(ctx, [roles]array{a}, o.Shape)
	if err != nil {
		return nil, err
	}
	s.number()
	return s.split(name, o)
}

// A TestSet is examples to score a model on, fitted to its input and labelled by its classes.
type TestSet struct {
	Examples
	Which string // says which part of the data they are, to follow "scored on"
	Findings
}

// OpenTest loads the examples to score a model on, given its classes and its training data's origin:
// the data's own test split; else the examples held out in training, if this is that data; else all of it.
func OpenTest(ctx context.Context, nameOrPath string, trained Origin, classes []string, o Options) (*TestSet, error) {
	if trained.Version > originVersion {
		return nil, fmt.Errorf("the model's data was prepared by a newer nasgpu (version %d of the rules, not %d); upgrade", trained.Version, originVersion)
	}
	same := trained.Options()
	same.Cache, same.Mirror, same.Progress = o.Cache, o.Mirror, o.Progress
	s, err := load(ctx, nameOrPath, same)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", nameOrPath, err)
	}
	t := &TestSet{Findings: s.Findings}
	switch {
	case s.piles[testRole].Len() > 0:
		t.Examples, t.Which = s.piles[testRole].Examples, "the data's test split"
	case s.hash() == trained.Hash:
		set, err := s.split(nameOrPath, same)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", nameOrPath, err)
		}
		t.Examples, t.Which = set.Test, "the examples that were held out when the model was trained"
	default:
		t.Examples, t.Which = s.piles[trainRole].Examples, "all of the data, which has no test split and differs from the model's training data"
	}
	labels := make(map[string]int32, len(classes))
	for i, name := range classes {
		labels[name] = int32(i)
	}
	for i, label := range t.Labels {
		var known bool
		if t.Labels[i], known = labels[s.classes[label]]; !known {
			return nil, fmt.Errorf("%s: the model has no class %q; it knows %s", nameOrPath, s.classes[label], some(classes))
		}
	}
	return t, nil
}

// load reads and labels the data as it was given.
func load(ctx context.Context, nameOrPath string, o Options) (*source, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	s, err := read(ctx, nameOrPath, o)
	if err != nil {
		return nil, err
	}
	s.number()
	if len(s.classes) == 0 {
		return nil, errors.New("there are no examples in it")
	}
	if s.piles[testRole].Len() == 0 && s.piles[valRole].Len() > 0 {
		s.piles[testRole], s.piles[valRole] = s.piles[valRole], pile{}
		s.note("there is no test split, so the validation split serves as one")
	}
	return s, nil
}

func read(ctx context.Context, nameOrPath string, o Options) (*source, error) {
	files := os.DirFS(nameOrPath)
	if nameOrPath == Sample {
		files, _ = fs.Sub(sample, "sample")
	}
	arrays, err := readIDX(files)
	if err != nil {
		return nil, err
	}
	return fromArrays(ctx, arrays, o.Shape)
}
