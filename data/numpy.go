package data

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/nasgpu/nasgpu/data/phrase"
)

func readNPZ(ctx context.Context, file string, o Options) (s *source, err error) {
	err = withNPZ(file, func(dir fs.FS, names []string) error {
		s, err = readNumPy(ctx, dir, names, o)
		return err
	})
	return s, err
}

// withNPZ gives use an .npz file's members, and the names of those that are not hidden.
func withNPZ(file string, use func(dir fs.FS, names []string) error) error {
	archive, err := zip.OpenReader(file)
	if errors.Is(err, zip.ErrFormat) {
		return errors.New("not an .npz file, or one that is cut short")
	} else if err != nil {
		return withoutPath(err)
	}
	defer archive.Close()
	var names []string
	for _, member := range archive.File {
		if member.UncompressedSize64/maxInflation > member.CompressedSize64 {
			return fmt.Errorf("%s: %w", member.Name, errCutShort)
		}
		if !hidden(path.Base(member.Name)) {
			names = append(names, member.Name)
		}
	}
	return use(archive, names)
}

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
func readNumPy(ctx context.Context, dir fs.FS, files []string, o Options) (*source, error) {
	var images, labels [roles][]string
	var unused []string
	for _, name := range files {
		switch r, isImages, isLabels := arrayUse(path.Base(name)); {
		case !strings.EqualFold(path.Ext(name), ".npy"):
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
			return nil, fmt.Errorf("%s needs one array of images and one of labels, such as x_%[1]s and y_%[1]s, but has %s", r, phrase.Some(both))
		}
		var err error
		if arrays[r], err = numpyArray(dir, images[r][0], labels[r][0]); err != nil {
			return nil, err
		}
		found = true
	}
	if !found {
		return nil, fmt.Errorf("no arrays are named like x_train and y_train, train_images and train_labels, or x and y; it has %s", phrase.Some(files))
	}
	s, err := fromArrays(ctx, arrays, o)
	if err == nil && len(unused) > 0 {
		s.note("these arrays are not used: %s", phrase.Some(unused))
	}
	return s, err
}

func numpyArray(dir fs.FS, images, labels string) (array, error) {
	a, n, err := numpyImages(dir, images)
	if err != nil {
		return a, err
	}
	err = withNPY(dir, labels, func(f *npyFile) (err error) {
		if len(f.dims) == 0 || len(f.dims) > 2 || f.dims[0] != n {
			return fmt.Errorf("an array of shape %v is not labels for the %d images of %s", f.dims, n, images)
		}
		a.names, err = f.labels()
		return err
	})
	return a, err
}

// numpyImages returns an array of n images without their labels.
func numpyImages(dir fs.FS, images string) (a array, n int, err error) {
	var planar bool
	err = withNPY(dir, images, func(f *npyFile) error {
		if a.shape, planar = imageShape(f.dims); a.shape == (Shape{}) || f.isText() {
			return fmt.Errorf("an array of shape %v is not images: give numbers as N x H x W, N x H x W x C or N x C x H x W, with 1, 3 or 4 channels", f.dims)
		}
		n = f.dims[0]
		return checkSize(n, a.shape)
	})
	a.fill = func(dst []byte) error {
		if err := readPixels(dir, images, dst); err != nil || !planar {
			return err
		}
		planes := make([]byte, a.shape.Size())
		for pixels := range slices.Chunk(dst, len(planes)) {
			copy(planes, pixels)
			transpose(pixels, planes, a.shape.C)
		}
		return nil
	}
	return a, n, err
}

// imageShape reads an array's dimensions as images, channels first if planar. It returns the zero Shape if they are not.
func imageShape(dims []int) (shape Shape, planar bool) {
	channels := func(c int) bool { return c == 1 || c == 3 || c == 4 }
	switch {
	case len(dims) == 2:
		if side := int(math.Sqrt(float64(dims[1]))); side*side == dims[1] && side > 4 {
			return Shape{side, side, 1}, false
		}
	case len(dims) == 3:
		return Shape{dims[1], dims[2], 1}, false
	case len(dims) == 4 && channels(dims[3]):
		return Shape{dims[1], dims[2], dims[3]}, false
	case len(dims) == 4 && channels(dims[1]):
		return Shape{dims[2], dims[3], dims[1]}, true
	}
	return Shape{}, false
}

// readPixels reads an array as bytes in row-major order. Truth values and fractions are scaled from 0 to 1.
func readPixels(dir fs.FS, name string, dst []byte) error {
	return withNPY(dir, name, func(f *npyFile) error {
		if f.kind == 'u' && f.width == 1 && !f.fortran {
			return readAll(f.r, dst)
		}
		low, high, scale := math.Inf(1), math.Inf(-1), 1.0
		if err := f.each(func(_ int, value []byte) {
			v := f.number(value)
			low, high = min(low, v), max(high, v)
		}); err != nil {
			return err
		}
		const slack = 1.5 // interpolation and rounding overshoot 1 a little
		if high < slack && (f.kind == 'f' || f.kind == 'b') {
			scale = 255
		}
		if !(low*scale > -0.5 && high < 255.5) {
			return fmt.Errorf("its values run from %g to %g; save pixels from 0 to 255 or 0 to 1, without normalising them", low, high)
		}
		return withNPY(dir, name, func(f *npyFile) error {
			return f.each(func(i int, value []byte) { dst[f.rowMajor(i)] = byte(min(f.number(value)*scale+0.5, 255)) })
		})
	})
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
		case columns == 1 && (f.kind != 'f' || f.number(value)-math.Round(f.number(value)) == 0):
			names[row] = f.text(value)
		case columns > 1 && !f.isText() && f.number(value) == 0:
		case columns > 1 && !f.isText() && f.number(value) == 1 && names[row] == "":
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
