package data

import (
	"context"
	"crypto/sha256"
	"image"
	"math"
	"path"
	"strings"

	"github.com/nasgpu/nasgpu/data/internal/raster"
	"github.com/nasgpu/nasgpu/data/internal/store"
)

type digest = [sha256.Size]byte

// A picture is a decoded image.
type picture struct {
	*raster.Raster
	digest digest // of the image as stored, before any decoding or fitting that could vary between machines
}

// isImage reports whether a name is that of a picture. Some of the kinds cannot
// be decoded; they are listed so that such files are named, not passed over.
func isImage(name string) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif", ".pbm", ".pgm", ".ppm",
		".heic", ".heif", ".avif", ".jxl":
		return true
	}
	return false
}

// An opener opens one file.
type opener = func() (*store.File, error)

// startsLikeImage judges a file by its first bytes.
func startsLikeImage(open opener) bool {
	f, err := open()
	if err != nil {
		return false
	}
	defer f.Close()
	return raster.Sniff(f.Start(raster.SniffLength))
}

// reductionSide returns the side towards which large pictures are reduced before they are fitted to a shape.
// It is the same for all shapes up to 224x224, so that one cached copy serves them all.
func reductionSide(shape Shape) int {
	const step = 448
	return step * max(1, int(math.Ceil(2*math.Sqrt(float64(shape.H*shape.W))/step)))
}

// A pictureReader decodes files for one shape, whose sides may still be open. It serves any number of goroutines.
type pictureReader struct {
	decoder raster.Decoder
	version int
	shape   Shape
	cache   *pictureCache
}

func newPictureReader(version int, shape Shape, cache string) pictureReader {
	return pictureReader{raster.NewDecoder(), version, shape, openPictureCache(cache)}
}

func (r pictureReader) read(ctx context.Context, open opener) (p picture, err error) {
	f, err := open()
	if err != nil {
		return p, err
	}
	defer f.Close()
	side, key := reductionSide(r.shape), ""
	if r.version != 1 {
		key = cacheKey(f, side)
	}
	if p, found := r.cache.get(key); found {
		return p, nil
	}
	content, err := f.Bytes(maxFileBytes)
	if err != nil {
		return p, raster.CutShort(err)
	}
	p.digest = sha256.Sum256(content)
	if r.version == 1 {
		err = r.decoder.Image(ctx, content, func(img image.Image, format string, orientation int) {
			p.Raster = rasterVersion1(uprightVersion1(img, format, orientation), r.shape)
			p.Turned = p.Full != img.Bounds().Size()
		})
		return p, err
	}
	if p.Raster, err = r.decoder.Decode(ctx, content, side); err == nil && p.Reduced() {
		r.cache.put(key, p)
	}
	return p, err
}
