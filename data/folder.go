package data

import (
	"context"
	"crypto/sha256"
	"fmt"
	"image"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/nasgpu/nasgpu/data/parallel"
)

// readImageFolder decodes a folder per class, or such folders inside one per split.
func readImageFolder(ctx context.Context, dir string, o Options) (*source, error) {
	s := new(source)
	entries, err := s.survey(dir)
	if err != nil {
		return nil, err
	}
	if last := entries[len(entries)-1].role; o.preferTest && last != entries[0].role {
		entries, s.testOnly = slices.DeleteFunc(entries, func(e entry) bool { return e.role != last }), true
	}
	d := newDecoder()
	own, side := Shape{C: 3}, o.side(len(entries))
	if o.Shape.H == 0 {
		own = s.typicalShape(ctx, d, dir, entries, side)
	}
	s.shape = defaultShape(o.Shape, own, side)
	if err := checkSize(len(entries), s.shape); err != nil {
		return nil, err
	}

	size := s.shape.Size()
	pixels, digests, errs := make([]byte, len(entries)*size), make([]digest, len(entries)), make([]error, len(entries))
	var mu sync.Mutex
	var done int64
	err = parallel.Until(ctx, len(entries), func(i int) {
		errs[i] = d.decode(ctx, filepath.Join(dir, entries[i].path), func(img image.Image, file []byte) {
			Fit(pixels[i*size:], img, s.shape)
			digests[i] = sha256.Sum256(file)
		})
		if (i+1)%max(1024, len(entries)/128) == 0 {
			runtime.GC() // or the decoders' garbage would grow as large as the pixels
		}
		mu.Lock()
		defer mu.Unlock()
		done++
		o.progress("decoding images", done, int64(len(entries)))
	})
	if err != nil {
		return nil, err
	}
	s.Pixels, s.digests = pixels[:0], digests[:0]
	for i, e := range entries {
		if errs[i] != nil {
			s.Unreadable = append(s.Unreadable, fmt.Sprintf("%s: %v", filepath.Join(dir, e.path), errs[i]))
			continue
		}
		s.Pixels, s.digests = append(s.Pixels, pixels[i*size:][:size]...), append(s.digests, digests[i])
		s.Files, s.names, s.roles = append(s.Files, e.path), append(s.names, e.class), append(s.roles, e.role)
	}
	if len(s.names) == 0 {
		return nil, fmt.Errorf("none of its %d images can be read; the first is %s", len(entries), s.Unreadable[0])
	}
	if o.Shape.C == 0 {
		s.dropColourIfGrey()
	}
	return s, nil
}

// typicalShape looks at a sample of the files. If they are all of one size, it returns
// that size upright, and otherwise a square of their median area.
func (s *source) typicalShape(ctx context.Context, d decoder, dir string, entries []entry, longest int) Shape {
	const most = 200
	shape := Shape{longest, longest, 3}
	var sizes []image.Point
	var sampled string
	for i, n := 0, min(most, len(entries)); i < n; i++ {
		path := filepath.Join(dir, entries[i*len(entries)/n].path)
		if size, ok := storedSize(path); ok {
			sizes, sampled = append(sizes, size), path
		}
	}
	if len(sizes) == 0 {
		return shape
	}
	slices.SortFunc(sizes, func(a, b image.Point) int { return a.X*a.Y - b.X*b.Y })
	median := sizes[len(sizes)/2]
	if len(slices.Compact(sizes)) > 1 {
		side := min(longest, int(math.Round(math.Sqrt(float64(median.X*median.Y)))))
		s.note("the images vary in size and are resized to %dx%d", side, side)
		return Shape{side, side, 3}
	}
	// If this fails, the file is named with the other unreadable ones.
	_ = d.decode(ctx, sampled, func(img image.Image, _ []byte) { median = img.Bounds().Size() })
	shape.H, shape.W = median.Y, median.X
	if fitted := defaultShape(Shape{}, shape, longest); fitted != shape {
		s.note("the images are resized from %dx%d to %dx%d", shape.H, shape.W, fitted.H, fitted.W)
	}
	return shape
}

// storedSize reads the size from an image file's header.
func storedSize(path string) (image.Point, bool) {
	f, err := os.Open(path)
	if err != nil {
		return image.Point{}, false
	}
	defer f.Close()
	config, _, err := image.DecodeConfig(f)
	w, h := config.Width, config.Height
	return image.Pt(w, h), err == nil && min(w, h) > 0 && w <= MaxPixels/h
}

// dropColourIfGrey keeps one channel of three if they are equal everywhere.
func (s *source) dropColourIfGrey() {
	for p := s.Pixels; len(p) > 0; p = p[3:] {
		if p[0] != p[1] || p[0] != p[2] {
			return
		}
	}
	grey := make([]byte, len(s.Pixels)/3)
	for i := range grey {
		grey[i] = s.Pixels[3*i]
	}
	s.Pixels, s.shape.C = grey, 1
}
