package data

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"image"
	"io"

	"github.com/nasgpu/nasgpu/data/internal/raster"
	"github.com/nasgpu/nasgpu/internal/parallel"
)

// An array is images that are stored one after another, at one shape.
type array struct {
	name    string // of a table, for errors
	parts   []part // where its images lie
	len     int
	shape   Shape
	number  raster.Number
	planar  bool     // each image is stored channel by channel
	factor  float64  // if not 0, it is read as in version 1: see factorVersion1
	classes []string // of each image, if it is labelled
	// open gives use the values. It may be called several times.
	open func(use func(io.Reader) error) error
}

var byteNumber = raster.Number{Kind: 'u', Width: 1}

// inMemory returns an array's open for values that are at hand.
func inMemory(parts ...[]byte) func(func(io.Reader) error) error {
	return func(use func(io.Reader) error) error {
		readers := make([]io.Reader, len(parts))
		for i, part := range parts {
			readers[i] = bytes.NewReader(part)
		}
		return use(io.MultiReader(readers...))
	}
}

// blocks gives use the first n images, a few megabytes at a time, as (image, row, column, channel).
func (a array) blocks(n int, use func(first int, block []byte) error) error {
	const blockBytes = 4 << 20
	size := a.shape.Size() * a.number.Width
	if err := checkMemory("its images", int64(5*size)); err != nil {
		return err
	}
	return a.open(func(r io.Reader) error {
		block, planes := make([]byte, min(n, max(1, blockBytes/size))*size), make([]byte, size)
		for first := 0; first < n; first += len(block) / size {
			block = block[:min(len(block), (n-first)*size)]
			if _, err := io.ReadFull(r, block); err != nil {
				return raster.CutShort(err)
			}
			for at := 0; a.planar && at < len(block); at += size {
				copy(planes, block[at:])
				transpose(block[at:], planes, a.shape.C, a.number.Width)
			}
			if err := use(first, block); err != nil {
				return err
			}
		}
		if n < a.len {
			return nil
		}
		return atEnd(r)
	})
}

// transpose writes to dst the columns of src, a matrix with the given number of rows, of values of a width.
func transpose(dst, src []byte, rows, width int) {
	columns := len(src) / rows / width
	for row := range rows {
		for b := range width {
			from, to := src[row*columns*width+b:], dst[row*width+b:]
			for column := range columns {
				to[column*rows*width] = from[column*width]
			}
		}
	}
}

// pictures gives use each of the first n images, on all cores, and returns the first error.
// Under version 1 they are fitted to the shape.
func (a array) pictures(ctx context.Context, n int, shape Shape, use func(i int, p picture) error) error {
	size := a.shape.Size() * a.number.Width
	return a.blocks(n, func(first int, block []byte) error {
		errs := make([]error, len(block)/size)
		err := parallel.Until(ctx, len(errs), func(i int) {
			stored, p := block[i*size:][:size], picture{}
			if a.factor != 0 {
				var img image.Image
				img, stored = a.imageVersion1(stored)
				p.Raster = rasterVersion1(img, shape)
			} else {
				p.Raster = &raster.Raster{H: a.shape.H, W: a.shape.W, C: a.shape.C, Depth: a.number.Depth()}
				p.Full, p.Values = image.Pt(p.W, p.H), make([]float32, a.shape.Size())
				a.number.Decode(p.Values, stored)
			}
			p.digest = sha256.Sum256(stored)
			errs[i] = use(first+i, p)
			collectGarbage(first+i, n)
		})
		for i := 0; i < len(errs) && err == nil; i++ {
			if errs[i] != nil {
				err = fmt.Errorf("image %d: %w", first+i, errs[i])
			}
		}
		return err
	})
}

// fromArrays reads each role's array and fits it as the options say.
func fromArrays(ctx context.Context, arrays [roles]array, o Options) (*source, error) {
	s := new(source)
	for r, a := range arrays {
		if o.Version == 1 && a.len > 0 {
			var err error
			if arrays[r].factor, err = a.factorVersion1(); err != nil {
				return nil, err
			}
		}
		s.where.parts = append(s.where.parts, a.parts...)
		for _, class := range a.classes {
			s.items = append(s.items, item{role: role(r), class: class, slot: len(s.items)})
		}
	}
	if len(s.items) == 0 {
		return s, nil
	}
	const sampled = 200
	first := arrays[s.items[0].role]
	sample := make([]imageTraits, min(first.len, sampled))
	err := first.pictures(ctx, len(sample), Shape{}, func(i int, p picture) error {
		sample[i] = traitsOf(p.Raster)
		return nil
	})
	if err != nil {
		return nil, err
	}
	form := s.chooseForm(sample, first.shape.C == 1, o)
	form.guessedGrey = false
	if s.fitter, err = newFitter(len(s.items), form, o); err != nil {
		return nil, err
	}
	for r, a := range arrays {
		from, to := s.span(role(r))
		if from == to {
			continue
		}
		if a.shape != first.shape {
			s.note("the %s images are fitted from %v to %v", role(r), a.shape, form.shape)
		}
		err := a.pictures(ctx, a.len, form.shape, func(i int, p picture) error {
			return s.put(&s.items[from+i], p)
		})
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

// readAll fills dst with exactly what remains of r.
func readAll(r io.Reader, dst []byte) error {
	if _, err := io.ReadFull(r, dst); err != nil {
		return raster.CutShort(err)
	}
	return atEnd(r)
}

// atEnd checks that nothing remains of r, which makes a decompressor verify its checksum.
func atEnd(r io.Reader) error {
	switch _, err := io.ReadFull(r, make([]byte, 1)); {
	case err == nil:
		return errors.New("the file is longer than its header says")
	case errors.Is(err, io.EOF):
		return nil
	default:
		return raster.CutShort(err)
	}
}
