package data

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"path/filepath"

	"github.com/nasgpu/nasgpu/data/internal/store"
	"github.com/nasgpu/nasgpu/internal/parallel"
)

// A batch holds so many files, or as many as give so many bytes of pixels.
const batchFiles, batchBytes = 1024, 64 << 20

// A Batch is some images, fitted to one shape.
type Batch struct {
	Paths  []string
	Pixels []byte // (image, row, column, channel); of no meaning for an image with an error
	// Errs[i], if not nil, says why Paths[i] could not be read or listed, without naming it.
	Errs []error
}

// A Reader fits unlabelled images as a model's own were.
type Reader struct {
	Origin Origin
	Cache  string // as in Options
	// Skipped, if set, hears of each file or folder inside a folder or archive that is hidden or is no image.
	Skipped func(path string)
}

// Batches is Reader.Batches for ordinary 8-bit images of a shape.
func Batches(ctx context.Context, shape Shape, paths ...string) iter.Seq2[Batch, error] {
	return Reader{Origin: Origin{Shape: shape}}.Batches(ctx, paths...)
}

// Batches decodes, on all cores and in bounded memory, each path that is an image file, and the images at any depth
// in each that is a folder or an archive. A path that is a NumPy or Parquet file or a table of pixels gives its images
// as FILE[0] or FILE:ARRAY[0] onwards. The only error is ctx's, which ends the sequence.
func (r Reader) Batches(ctx context.Context, paths ...string) iter.Seq2[Batch, error] {
	return func(yield func(Batch, error) bool) {
		b := &batcher{
			Reader: r, ctx: ctx, yield: yield, reader: newPictureReader(r.Origin.Version, r.Origin.Shape, r.Cache),
			limit: min(batchFiles, max(1, batchBytes/r.Origin.Shape.Size())),
		}
		for _, root := range paths {
			store.Walk(root, func(path string, err error) bool {
				open := func() (*store.File, error) { return store.OpenFile(path) }
				switch {
				case errors.Is(err, store.ErrHidden):
					b.skip(path)
				case err != nil:
					b.add(path, nil, err)
				case path == root:
					b.named(path, open)
				default:
					b.found(path, open)
				}
				return !b.ended
			})
		}
		b.flush()
	}
}

// A batcher collects files until they fill a batch.
type batcher struct {
	Reader
	ctx    context.Context
	yield  func(Batch, error) bool
	reader pictureReader
	limit  int // on the images in a batch
	next   Batch
	opens  []opener
	ended  bool
}

func (b *batcher) skip(path string) {
	if b.Skipped != nil {
		b.Skipped(path)
	}
}

// named takes a file that the user has named.
func (b *batcher) named(path string, open opener) {
	name := filepath.Base(path)
	var err error
	switch alone := store.Files(filepath.Dir(path), name); {
	case isNPY(name) || isNPZ(name) || isTable(name):
		err = b.rows(alone, name, path)
	case isParquet(name):
		err = b.shard(alone, name, path)
	case store.IsArchive(name):
		err = withArchive(b.ctx, alone, name, b.archive)
	default:
		b.add(path, open, nil)
	}
	if err != nil && !errors.Is(err, fs.SkipAll) {
		b.add(path, nil, store.WithoutName(err, name))
	}
}

// found takes a file in a folder or archive.
func (b *batcher) found(path string, open opener) {
	if isImage(path) || startsLikeImage(open) {
		b.add(path, open, nil)
	} else {
		b.skip(path)
	}
}

func (b *batcher) archive(files *store.Store) error {
	for _, path := range files.Hidden {
		b.skip(files.Locate(path))
	}
	for _, path := range files.Paths {
		b.found(files.Locate(path), func() (*store.File, error) { return files.Open(path) })
	}
	b.flush() // while it is open
	return nil
}

func (b *batcher) shard(alone *store.Store, name, path string) error {
	spool := new(store.Spool)
	defer spool.Close()
	return withShard(alone, name, func(sh shard) error {
		items, err := sh.images(b.ctx, spool, path)
		for _, it := range items {
			b.add(it.path, it.open, nil)
		}
		b.flush()
		return err
	})
}

func (b *batcher) add(path string, open opener, err error) {
	b.next.Paths, b.next.Errs, b.opens = append(b.next.Paths, path), append(b.next.Errs, err), append(b.opens, open)
	if len(b.opens) >= b.limit {
		b.flush()
	}
}

func (b *batcher) flush() {
	batch, opens, size := b.next, b.opens, b.Origin.Shape.Size()
	b.next, b.opens = (Batch{}), nil
	if len(opens) == 0 || b.ended {
		return
	}
	batch.Pixels = make([]byte, len(opens)*size)
	b.send(batch, parallel.Until(b.ctx, len(opens), func(i int) {
		if batch.Errs[i] != nil {
			return
		}
		p, err := b.reader.read(b.ctx, opens[i])
		batch.Errs[i] = err
		if err == nil {
			batch.Errs[i] = b.Origin.fitRaster(batch.Pixels[i*size:], p.Raster)
		}
	}))
}

func (b *batcher) send(batch Batch, err error) {
	b.ended = b.ended || !b.yield(batch, err) || err != nil
}
