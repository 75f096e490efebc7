package data

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nasgpu/nasgpu/data/internal/store"
	"github.com/nasgpu/nasgpu/internal/parallel"
)

// A fileLoad decodes a source's items, each of which is an image file.
type fileLoad struct {
	*source
	files   *store.Store
	options Options
	reader  pictureReader
	kept    []*picture // of the sample, to be decoded only once
}

// decodeFiles fits the source's items, and leaves out those that cannot be read.
func (s *source) decodeFiles(ctx context.Context, files *store.Store, o Options) error {
	s.where.folder = files.Name
	slices.SortStableFunc(s.items, func(a, b item) int { return int(a.role - b.role) })
	s.matchClasses()
	if last := s.items[len(s.items)-1].role; o.preferTest && last != s.items[0].role {
		s.items, s.testOnly = slices.DeleteFunc(s.items, func(it item) bool { return it.role != last }), true
	}
	s.named = true
	l := fileLoad{s, files, o, newPictureReader(o.version(), o.Shape, o.Cache), make([]*picture, len(s.items))}
	sample, err := l.sample(ctx)
	if err != nil {
		return err
	}
	form := s.chooseForm(sample, true, o)
	l.reader.shape = Shape{H: form.shape.H, W: form.shape.W, C: o.Shape.C}
	if o.Version == 1 || reductionSide(form.shape) != reductionSide(o.Shape) {
		clear(l.kept)
	}
	errs, err := l.fit(ctx, form)
	if errors.Is(err, errColour) {
		form.shape.C, form.guessedGrey = form.shape.C+2, false
		errs, err = l.fit(ctx, form)
	}
	if err != nil {
		return err
	}
	for i, err := range errs {
		if err != nil {
			s.Unreadable = append(s.Unreadable, fmt.Sprintf("%s: %v", files.Locate(s.items[i].path), err))
		}
	}
	if s.items = slices.DeleteFunc(s.items, func(it item) bool { return errs[it.slot] != nil }); len(s.items) == 0 {
		return fmt.Errorf("none of its %d images can be read; the first is %s", len(errs), s.Unreadable[0])
	}
	return nil
}

func (l fileLoad) read(ctx context.Context, i int) (picture, error) {
	if p := l.kept[i]; p != nil {
		l.kept[i] = nil
		return *p, nil
	}
	if open := l.items[i].open; open != nil {
		return l.reader.read(ctx, open)
	}
	return l.reader.read(ctx, func() (*store.File, error) { return l.files.Open(l.items[i].path) })
}

// sample decodes files from all over the source.
func (l fileLoad) sample(ctx context.Context) ([]imageTraits, error) {
	const most, keptBytes = 200, 256 << 20
	n := min(most, len(l.items))
	if l.options.encoding != nil { // Nothing is left to choose.
		n = 0
	}
	sample, room := make([]imageTraits, n), atomic.Int64{}
	room.Store(min(keptBytes, roomForImages()/4))
	err := parallel.Until(ctx, n, func(k int) {
		i := k * len(l.items) / n
		if p, err := l.read(ctx, i); err == nil { // Any error will be met again, and named then.
			sample[k] = traitsOf(p.Raster)
			if room.Add(-4*int64(len(p.Values))) > 0 {
				l.kept[i] = &p
			}
		}
	})
	if sample = slices.DeleteFunc(sample, func(t imageTraits) bool { return t.bands == 0 }); len(sample) == 0 {
		sample = []imageTraits{{bands: 3}}
		sample[0].size.X, sample[0].size.Y = DefaultSide, DefaultSide
	}
	return sample, err
}

// fit fills a slot for each item, and returns why each could not be read.
func (l fileLoad) fit(ctx context.Context, form form) (errs []error, err error) {
	if l.fitter, err = newFitter(len(l.items), form, l.options); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var mu sync.Mutex
	var done int64
	errs = make([]error, len(l.items))
	_ = parallel.Until(ctx, len(l.items), func(i int) {
		p, err := l.read(ctx, i)
		l.items[i].slot = i
		if err == nil {
			err = l.put(&l.items[i], p)
		}
		errs[i] = err
		if errors.Is(err, errColour) {
			cancel(err)
		}
		collectGarbage(i, len(l.items))
		mu.Lock()
		defer mu.Unlock()
		done++
		l.options.progress("decoding images", done, int64(len(l.items)))
	})
	if cause := context.Cause(ctx); errors.Is(cause, errColour) {
		return nil, cause
	}
	return errs, ctx.Err()
}

// collectGarbage does so now and then, at image i of n.
// The decoders' garbage would otherwise grow as large as the pixels.
func collectGarbage(i, n int) {
	if (i+1)%max(1024, n/64) == 0 {
		runtime.GC()
	}
}
