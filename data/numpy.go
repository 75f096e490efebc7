package data

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/nasgpu/nasgpu/data/internal/store"
	"github.com/nasgpu/nasgpu/internal/phrase"
)

// joined matches the words that names such as xtrain and trainY run together.
var joined = regexp.MustCompile(`^([xy]?)(train|val|valid|test)([xy]?)$`)

// arrayUse recognises x_train, Y_test, val_images, labels, arr_0 and the like.
func arrayUse(name string) (r role, images, labels bool) {
	for _, word := range words(strings.ReplaceAll(name, "arr_", "arr")) {
		if m := joined.FindStringSubmatch(word); m != nil {
			r, _ = roleWord(m[2])
			word = m[1] + m[3]
		} else if split, ok := roleWord(word); ok {
			r = split
		}
		switch word {
		case "x", "image", "images", "img", "imgs", "data", "features", "inputs", "arr0":
			images, labels = true, false
		case "y", "label", "labels", "target", "targets", "arr1":
			images, labels = false, true
		case "names", "arr2":
			return r, false, false
		}
	}
	return r, images, labels
}

// readNumPy reads the arrays among a folder's or archive's files.
func readNumPy(ctx context.Context, dir *store.Store, files []string, o Options) (*source, error) {
	var images, labels [roles][]string
	var unused []string
	for _, name := range files {
		switch r, isImages, isLabels := arrayUse(path.Base(name)); {
		case !isNPY(name):
		case isImages:
			images[r] = append(images[r], name)
		case isLabels:
			labels[r] = append(labels[r], name)
		default:
			unused = append(unused, name)
		}
	}
	var arrays [roles]array
	found := false
	for r := range roles {
		both := slices.Concat(images[r], labels[r])
		if len(labels[r]) == 0 && (r != trainRole || len(both) == 0) { // such as a competition's unlabelled x_test
			unused = append(unused, both...)
			continue
		}
		if len(images[r]) != 1 || len(labels[r]) != 1 {
			return nil, fmt.Errorf("%s needs one array of images and one of labels, such as x_%[1]s and y_%[1]s, but has %s",
				r, phrase.Some(both))
		}
		var err error
		if arrays[r], err = numpyArray(dir, images[r][0], labels[r][0], o.Shape.C); err != nil {
			return nil, err
		}
		found = true
	}
	if !found {
		return nil, fmt.Errorf("no arrays are named like x_train and y_train, train_images and train_labels, "+
			"or x and y; it has %s", phrase.Some(files))
	}
	s, err := fromArrays(ctx, arrays, o)
	if err == nil && len(unused) > 0 {
		s.note("these arrays are not used: %s", phrase.Some(unused))
	}
	return s, err
}

func numpyArray(dir *store.Store, images, labels string, channels int) (array, error) {
	a, err := numpyImages(dir, images, channels)
	if err != nil {
		return a, err
	}
	title := dir.Locate(images)
	if isNPZ(dir.Name) {
		title = dir.Name + ":" + strings.TrimSuffix(images, ".npy")
	}
	a.parts = []part{{title, 0, a.len}}
	err = withNPY(dir, labels, func(f *npyFile) (err error) {
		if len(f.dims) == 0 || len(f.dims) > 2 || f.dims[0] != a.len {
			return fmt.Errorf("an array of shape %v is not labels for the %d images of %s", f.dims, a.len, images)
		}
		a.classes, err = f.labels()
		return err
	})
	return a, err
}

// numpyImages returns an array of images without their labels. The channels, if known, settle a doubtful shape.
func numpyImages(dir *store.Store, name string, channels int) (a array, err error) {
	err = withNPY(dir, name, func(f *npyFile) error {
		if a.shape, a.planar = imageShape(f.dims, channels); a.shape == (Shape{}) || f.isText() {
			return fmt.Errorf("an array of shape %v is not images: give numbers as N x H x W, N x H x W x C "+
				"or N x C x H x W, with up to %d channels", f.dims, MaxChannels)
		}
		a.len, a.number = f.dims[0], f.Number
		return checkSize(a.len, a.shape)
	})
	a.open = func(use func(io.Reader) error) error {
		return withNPY(dir, name, func(f *npyFile) error {
			if !f.fortran {
				return use(f.r)
			}
			if err := checkMemory("its values", int64(f.len*f.Width)); err != nil {
				return err
			}
			values := make([]byte, f.len*f.Width)
			if err := f.each(func(i int, value []byte) { copy(values[f.rowMajor(i)*f.Width:], value) }); err != nil {
				return err
			}
			return use(bytes.NewReader(values))
		})
	}
	return a, err
}

// imageShape reads an array's dimensions as images, channels first if planar. It returns the zero Shape if they are
// not.
func imageShape(dims []int, channels int) (shape Shape, planar bool) {
	switch len(dims) {
	case 2:
		if shape = flatShape(dims[1], 5); shape.C == 1 {
			return shape, false
		}
	case 3:
		return Shape{H: dims[1], W: dims[2], C: 1}, false
	case 4:
		if planar = channelsFirst(dims[1], dims[2], dims[3], channels); planar {
			shape = Shape{H: dims[2], W: dims[3], C: dims[1]}
		} else {
			shape = Shape{H: dims[1], W: dims[2], C: dims[3]}
		}
		if shape.C <= MaxChannels {
			return shape, planar
		}
	}
	return Shape{}, false
}

// channelsFirst takes for the channels the end that has the number wanted, or a usual one,
// or that is the odd one out beside a square, or else the smaller.
func channelsFirst(first, middle, last, wanted int) bool {
	for _, likely := range []func(n, otherEnd int) bool{
		func(n, _ int) bool { return n == wanted },
		func(n, _ int) bool { return n == 1 || n == 3 || n == 4 },
		func(n, otherEnd int) bool { return otherEnd == middle && n <= MaxChannels },
	} {
		if likely(last, first) || likely(first, last) {
			return !likely(last, first)
		}
	}
	return first < last
}

// rowMajor returns the place in row-major order of the value stored at i.
func (f *npyFile) rowMajor(i int) (at int) {
	if !f.fortran {
		return i
	}
	for _, n := range f.dims {
		at, i = at*n+i%n, i/n
	}
	return at
}

// labels reads one label per row: its only value, or the place of the 1 in a one-hot row.
func (f *npyFile) labels() ([]string, error) {
	names := make([]string, f.dims[0])
	columns, bad := f.len/max(1, len(names)), -1
	err := f.each(func(i int, value []byte) {
		row, column := f.rowMajor(i)/columns, f.rowMajor(i)%columns
		switch {
		case columns == 1 && (f.Kind != 'f' || f.Value(value)-math.Round(f.Value(value)) == 0):
			names[row] = f.text(value)
		case columns > 1 && !f.isText() && f.Value(value) == 0:
		case columns > 1 && !f.isText() && f.Value(value) == 1 && names[row] == "":
			names[row] = fmt.Sprint(column)
		case bad < 0:
			bad = row
		}
	})
	if bad < 0 {
		bad = slices.Index(names, "")
	}
	if err == nil && bad >= 0 {
		err = fmt.Errorf("row %d is not one class: a label is a whole number, a name or a one-hot row", bad)
	}
	return names, err
}
