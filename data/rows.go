package data

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nasgpu/nasgpu/data/parallel"
)

// isNumPy reports whether a name is that of a file of arrays.
func isNumPy(name string) bool {
	return strings.EqualFold(filepath.Ext(name), ".npy") || strings.EqualFold(filepath.Ext(name), ".npz")
}

// A rowReader turns the images in NumPy files into batches.
type rowReader struct {
	shape Shape
	limit int // on the images in a batch
	yield func(Batch) error
}

// file reads an .npy file, or each array of images in an .npz file.
func (r rowReader) file(ctx context.Context, file string) error {
	if strings.EqualFold(filepath.Ext(file), ".npy") {
		err := r.array(ctx, os.DirFS(filepath.Dir(file)), filepath.Base(file), file)
		if cause := errors.Unwrap(err); cause != nil { // without the file's name
			return cause
		}
		return err
	}
	return withNPZ(file, func(dir fs.FS, names []string) error {
		names = slices.DeleteFunc(names, func(name string) bool {
			_, images, labels := arrayUse(path.Base(name))
			return labels || !images && len(names) > 1
		})
		if len(names) == 0 {
			return errors.New("none of its arrays is named like x, x_test or images")
		}
		for _, name := range names {
			if err := r.array(ctx, dir, name, file+":"+strings.TrimSuffix(name, ".npy")); err != nil {
				return err
			}
		}
		return nil
	})
}

// array yields an array's images under the names title[0], title[1] and so on.
func (r rowReader) array(ctx context.Context, dir fs.FS, name, title string) error {
	err := withNPY(dir, name, func(f *npyFile) error {
		if d := f.dims; len(d) == 2 && d[0] == d[1] || len(d) == 3 && (d[2] <= 4 && d[2] != r.shape.W || d[0] == 3 && r.shape.C == 3) {
			return fmt.Errorf("an array of shape %v could be one image or several; save it as N x H x W x C", d)
		}
		return nil
	})
	if err != nil {
		return err
	}
	a, n, err := numpyImages(dir, name)
	if err != nil {
		return err
	}
	stored := make([]byte, n*a.shape.Size())
	if err := a.fill(stored); err != nil {
		return err
	}
	for first := 0; first < n; first += r.limit {
		rows := min(r.limit, n-first)
		b := Batch{Paths: make([]string, rows), Pixels: make([]byte, rows*r.shape.Size()), Errs: make([]error, rows)}
		err := parallel.Until(ctx, rows, func(i int) {
			b.Paths[i] = fmt.Sprintf("%s[%d]", title, first+i)
			Fit(b.Pixels[i*r.shape.Size():], ToImage(stored[(first+i)*a.shape.Size():][:a.shape.Size()], a.shape), r.shape)
		})
		if err == nil {
			err = r.yield(b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
