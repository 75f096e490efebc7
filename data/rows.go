package data

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/nasgpu/nasgpu/data/internal/store"
)

// rows yields the images of an .npy file, a table of pixels, or each array of images in an .npz file.
func (b *batcher) rows(alone *store.Store, name, title string) error {
	if isNPY(name) {
		return b.numpy(alone, name, title)
	} else if isTable(name) {
		return b.table(alone, name, title)
	}
	return withArchive(b.ctx, alone, name, func(files *store.Store) error {
		names := only(files.Paths, func(name string) bool {
			_, images, labels := arrayUse(path.Base(name))
			return images || !labels && len(files.Paths) == 1
		})
		if len(names) == 0 {
			return errors.New("none of its arrays is named like x, x_test or images")
		}
		for _, name := range names {
			if err := b.numpy(files, name, title+":"+strings.TrimSuffix(name, ".npy")); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *batcher) numpy(files *store.Store, name, title string) error {
	shape := b.Origin.Shape
	err := withNPY(files, name, func(f *npyFile) error {
		d := f.dims
		mayBeOne := len(d) == 3 && (d[2] <= max(4, shape.C) && d[2] != shape.W || d[0] == shape.C && shape.C > 1)
		if len(d) == 2 && d[0] == d[1] || mayBeOne {
			return fmt.Errorf("an array of shape %v could be one image or several; save it as N x H x W x C", d)
		}
		return nil
	})
	if err != nil {
		return err
	}
	a, err := numpyImages(files, name, shape.C)
	if err != nil {
		return err
	}
	return b.array(a, title)
}

func (b *batcher) table(alone *store.Store, name, title string) error {
	t, err := openTable(alone, name)
	if err != nil {
		return err
	}
	pixels := findPixels(t)
	if pixels == nil {
		return errors.New("neither an image nor a table of pixels")
	}
	a, images, err := pixelTable{name, t, pixels}.rows()
	if err != nil {
		return err
	}
	a.len, a.open = len(images), inMemory(images...)
	return b.array(a, title)
}

// array yields an array's images under the names title[0], title[1] and so on.
func (b *batcher) array(a array, title string) (err error) {
	b.flush()
	if b.Origin.Version == 1 {
		if a.factor, err = a.factorVersion1(); err != nil {
			return err
		}
	}
	size := b.Origin.Shape.Size()
	return a.open(func(values io.Reader) error {
		for first := 0; first < a.len; first += b.limit {
			part := a
			part.len = min(b.limit, a.len-first)
			part.open = func(use func(io.Reader) error) error {
				return use(io.LimitReader(values, int64(part.len*a.shape.Size()*a.number.Width)))
			}
			batch := Batch{make([]string, part.len), make([]byte, part.len*size), make([]error, part.len)}
			err := part.pictures(b.ctx, part.len, b.Origin.Shape, func(i int, p picture) error {
				batch.Paths[i] = fmt.Sprintf("%s[%d]", title, first+i)
				batch.Errs[i] = b.Origin.fitRaster(batch.Pixels[i*size:], p.Raster)
				return nil
			})
			if err != nil && b.ctx.Err() == nil {
				return err
			}
			b.send(batch, b.ctx.Err())
			if b.ended {
				return fs.SkipAll
			}
		}
		return atEnd(values)
	})
}
