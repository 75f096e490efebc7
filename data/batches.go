package data

import (
	"context"
	"errors"
	"image"
	"io/fs"
	"iter"

	"github.com/nasgpu/nasgpu/data/parallel"
)

// A batch holds so many files, or as many as give so many bytes of pixels.
const batchFiles, batchBytes = 1024, 64 << 20

// A Batch is some image files, fitted to one shape.
type Batch struct {
	Paths  []string
	Pixels []byte // (image, row, column, channel); black for a file that could not be read
	// Errs[i], if not nil, says why Paths[i] could not be read or listed, without naming it.
	Errs []error
}

// Batches decodes, on all cores and in bounded memory, each path that is a file and the image files at any depth
// under each that is a folder, by name and without hidden ones. A path that is an .npy or .npz file gives its
// images as FILE[0] or FILE:ARRAY[0] onwards, holding one array at a time. The only error is ctx's, which ends the sequence.
func Batches(ctx context.Context, shape Shape, paths ...string) iter.Seq2[Batch, error] {
	return func(yield func(Batch, error) bool) {
		limit := min(batchFiles, max(1, batchBytes/shape.Size()))
		var next Batch
		flush := func() bool {
			b := next
			next = Batch{}
			err := b.decode(ctx, shape)
			return yield(b, err) && err == nil
		}
		rows := rowReader{shape, limit, func(b Batch) error {
			if len(next.Paths) > 0 && !flush() || !yield(b, nil) {
				return fs.SkipAll
			}
			return nil
		}}
		for _, root := range paths {
			more := walk(root, nil, func(path string, err error) bool {
				if err == nil && path == root && isNumPy(path) {
					if err = rows.file(ctx, path); err == nil || errors.Is(err, fs.SkipAll) {
						return err == nil
					}
				}
				if err != nil || path == root || isImage(path) {
					next.Paths, next.Errs = append(next.Paths, path), append(next.Errs, err)
				}
				return len(next.Paths) < limit || flush()
			})
			if !more {
				return
			}
		}
		if len(next.Paths) > 0 {
			flush()
		}
	}
}

func (b *Batch) decode(ctx context.Context, shape Shape) error {
	b.Pixels = make([]byte, len(b.Paths)*shape.Size())
	d := newDecoder()
	return parallel.Until(ctx, len(b.Paths), func(i int) {
		if b.Errs[i] == nil {
			b.Errs[i] = d.decode(ctx, b.Paths[i], func(img image.Image, _ []byte) { Fit(b.Pixels[i*shape.Size():], img, shape) })
		}
	})
}
