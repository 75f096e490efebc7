package data

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/nasgpu/nasgpu/data/parallel"
)

// An array is labelled images that are stored at one shape, of 1, 3 or 4 (RGBA) channels.
type array struct {
	shape Shape
	names []string
	fill  func(dst []byte) error // reads all the pixels
}

func copyOf(pixels []byte) func([]byte) error {
	return func(dst []byte) error {
		copy(dst, pixels)
		return nil
	}
}

// fromArrays reads each role's array and fits it as the options say.
func fromArrays(ctx context.Context, arrays [roles]array, o Options) (*source, error) {
	s, images := new(source), 0
	for _, a := range arrays {
		images += len(a.names)
	}
	for r, a := range arrays {
		if len(a.names) == 0 {
			continue
		}
		if s.names == nil {
			s.shape = defaultShape(o.Shape, Shape{a.shape.H, a.shape.W, min(a.shape.C, 3)}, o.side(images))
		}
		if a.shape != s.shape {
			s.note("the %s images are fitted from %v to %v", role(r), a.shape, s.shape)
		}
		s.names = append(s.names, a.names...)
		s.roles = append(s.roles, slices.Repeat([]role{role(r)}, len(a.names))...)
	}
	if s.names == nil {
		return s, nil
	}
	if err := checkSize(len(s.names), s.shape); err != nil {
		return nil, err
	}
	s.Pixels, s.digests = make([]byte, len(s.names)*s.shape.Size()), make([]digest, len(s.names))
	for r, a := range arrays {
		from, to := s.span(role(r))
		if from == to {
			continue
		}
		fitted := s.Pixels[from*s.shape.Size() : to*s.shape.Size()]
		stored := fitted
		if a.shape != s.shape {
			stored = make([]byte, (to-from)*a.shape.Size())
		}
		if err := a.fill(stored); err != nil {
			return nil, err
		}
		err := parallel.Until(ctx, to-from, func(i int) {
			pixels := stored[i*a.shape.Size():][:a.shape.Size()]
			s.digests[from+i] = sha256.Sum256(pixels)
			if a.shape != s.shape {
				Fit(fitted[i*s.shape.Size():], ToImage(pixels, a.shape), s.shape)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

// withFile gives use a file and its size, and names the file in any error.
func withFile(dir fs.FS, name string, use func(r *bufio.Reader, size int64) error) error {
	f, err := dir.Open(name)
	if err != nil {
		return fmt.Errorf("%s: %w", name, withoutPath(err))
	}
	defer f.Close()
	info, err := f.Stat()
	if err == nil {
		err = use(bufio.NewReaderSize(f, 1<<16), info.Size())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

var errCutShort = errors.New("the file is cut short; copy or download it again")

// readAll fills dst with exactly what remains of r.
func readAll(r io.Reader, dst []byte) error {
	if _, err := io.ReadFull(r, dst); err != nil {
		return cutShort(err)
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
		return cutShort(err)
	}
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutShort
	}
	return err
}
