package data

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/draw"
	"io"
	"os"
	"syscall"

	"github.com/kovidgoyal/imaging" // also registers the decoders of every format that is read
	"github.com/kovidgoyal/imaging/prism/meta/autometa"
	"golang.org/x/sync/semaphore"
)

// maxFileBytes is more than any image of MaxPixels needs.
const maxFileBytes = 9 * MaxPixels

// A decoder keeps the pictures that all cores hold at once within MaxPixels.
type decoder struct{ room *semaphore.Weighted }

func newDecoder() decoder { return decoder{semaphore.NewWeighted(MaxPixels)} }

// decode gives use a file's bytes and its first picture, upright. Colour profiles are ignored, as in Pillow.
func (d decoder) decode(ctx context.Context, path string, use func(img image.Image, file []byte)) (err error) {
	defer func() {
		if fault := recover(); fault != nil { // the decoders are not all proof against damaged files
			err = fmt.Errorf("the image is damaged (%v)", fault)
		}
	}()
	file, err := readFile(path)
	if err != nil {
		return withoutPath(err)
	}
	config, format, err := image.DecodeConfig(bytes.NewReader(file))
	switch {
	case len(file) == 0:
		return errors.New("the file is empty")
	case errors.Is(err, image.ErrFormat):
		return errors.New("not a JPEG, PNG, WebP, BMP, TIFF or GIF image")
	case err != nil:
		return cutShort(err)
	case min(config.Width, config.Height) < 1:
		return errors.New("the image has no pixels")
	case config.Width > MaxPixels/config.Height:
		return fmt.Errorf("%dx%d is over the limit of %d million pixels", config.Height, config.Width, MaxPixels/1000000)
	}
	area := int64(config.Width * config.Height)
	if err := d.room.Acquire(ctx, area); err != nil {
		return err
	}
	defer d.room.Release(area)
	img, _, err := image.Decode(bytes.NewReader(file))
	switch {
	case err != nil && format == "webp" && bytes.Contains(file, []byte("ANMF")):
		return errors.New("an animated WebP; save one frame of it")
	case err != nil:
		return cutShort(err)
	case format == "webp":
		img = fullRange(img)
	}
	use(upright(img, orientation(exifOf(file, format))), file)
	return nil
}

// readFile is os.ReadFile with a limit and half the system calls, which are most of the cost of a small image.
func readFile(path string) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // or package os would set and clear that flag
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("not a regular file")
	case info.Size() > maxFileBytes:
		return nil, fmt.Errorf("the file is over the limit of %d MiB", maxFileBytes>>20)
	}
	file := make([]byte, info.Size())
	_, err = io.ReadFull(f, file)
	return file, err
}

// fullRange corrects a lossy WebP picture. Its samples have video's range of 16 to 235 (colour: 240),
// but the decoder presents them as JPEG's, which would wash the picture out.
func fullRange(img image.Image) image.Image {
	planes, ok := img.(*image.YCbCr)
	if withAlpha, hasAlpha := img.(*image.NYCbCrA); hasAlpha {
		planes = &withAlpha.YCbCr
	} else if !ok {
		return img
	}
	stretch := func(samples []byte, from, to, span float64) {
		for i, v := range samples {
			samples[i] = byte(min(max((float64(v)-from)*255/span+to+0.5, 0), 255))
		}
	}
	stretch(planes.Y, 16, 0, 219)
	stretch(planes.Cb, 128, 128, 224)
	stretch(planes.Cr, 128, 128, 224)
	rgba := image.NewRGBA(img.Bounds()) // imaging misreads NYCbCrA
	draw.Draw(rgba, rgba.Rect, img, rgba.Rect.Min, draw.Src)
	return rgba
}

// exifOf returns a file's EXIF block, which is laid out as a TIFF file.
func exifOf(file []byte, format string) []byte {
	switch format {
	case "tiff":
		return file
	case "jpeg", "png", "webp":
		if meta, _, err := autometa.Load(bytes.NewReader(file)); err == nil && meta != nil {
			return bytes.TrimPrefix(meta.ExifData(), []byte("Exif\x00\x00"))
		}
	}
	return nil
}

// orientation returns EXIF's orientation tag, or 0. It reads nothing else, because
// cameras and editors often leave damage that makes a full parser refuse the picture.
func orientation(exif []byte) int {
	const tag, headerSize, entrySize = 0x0112, 8, 12
	if len(exif) < headerSize {
		return 0
	}
	order := binary.ByteOrder(binary.LittleEndian)
	if exif[0] == 'M' {
		order = binary.BigEndian
	}
	at := int(order.Uint32(exif[4:]))
	if at+2 > len(exif) {
		return 0
	}
	entries := exif[at+2:]
	for n := order.Uint16(exif[at:]); n > 0 && len(entries) >= entrySize; n, entries = n-1, entries[entrySize:] {
		if order.Uint16(entries) == tag {
			return int(order.Uint16(entries[8:]))
		}
	}
	return 0
}

func upright(img image.Image, orientation int) image.Image {
	turns := [...]func(image.Image) image.Image{
		2: imaging.FlipH, 3: imaging.Rotate180, 4: imaging.FlipV,
		5: imaging.Transpose, 6: imaging.Rotate270, 7: imaging.Transverse, 8: imaging.Rotate90,
	}
	if orientation < 2 || orientation >= len(turns) {
		return img
	}
	return turns[orientation](img)
}
