package raster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"io"

	_ "github.com/kovidgoyal/imaging" // registers the decoders of every format that is read
	"golang.org/x/image/tiff"
	"golang.org/x/sync/semaphore"
)

// ErrCutShort is the error of any file that ends too soon.
var ErrCutShort = errors.New("the file is cut short; copy or download it again")

// CutShort turns an early end of file into ErrCutShort.
func CutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return ErrCutShort
	}
	return err
}

// SniffLength is how many of a file's first bytes Sniff needs.
const SniffLength = 132

// Sniff reports whether a file starts like a picture, even one of a kind that cannot be decoded.
func Sniff(start []byte) bool {
	for _, magic := range []string{"\xff\xd8\xff", "\x89PNG", "GIF87a", "GIF89a", "P4\n", "P5\n", "P6\n"} {
		if has(start, 0, magic) {
			return true
		}
	}
	isBMP := has(start, 0, "BM") && has(start, 6, "\x00\x00\x00\x00")
	return isBMP || has(start, 8, "WEBP") || isTIFF(start) || undecodable(start) != ""
}

func has(file []byte, at int, magic string) bool {
	return len(file) >= at+len(magic) && string(file[at:at+len(magic)]) == magic
}

// undecodable names the kinds of picture that are recognised but not read.
func undecodable(file []byte) string {
	switch {
	case has(file, 4, "ftypavi"):
		return "AVIF"
	case has(file, 4, "ftyphei"), has(file, 4, "ftypmif1"):
		return "HEIC"
	case has(file, 0, "\xff\x0a"), has(file, 4, "JXL "):
		return "JPEG XL"
	case has(file, 4, "jP  "), has(file, 0, "\xff\x4f\xff\x51"):
		return "JPEG 2000"
	case has(file, 128, "DICM"):
		return "DICOM"
	}
	return ""
}

// A Decoder keeps the pictures that all cores hold at once within MaxPixels.
type Decoder struct{ room *semaphore.Weighted }

// NewDecoder returns a decoder for any number of goroutines.
func NewDecoder() Decoder { return Decoder{semaphore.NewWeighted(MaxPixels)} }

// Decode returns a file's picture, upright. Colour profiles are ignored, as in Pillow.
// A picture with at least four times the area of a square of this side is reduced towards that by averaging.
func (d Decoder) Decode(ctx context.Context, file []byte, side int) (r *Raster, err error) {
	if isTIFF(file) {
		return d.decodeTIFF(ctx, file, side)
	}
	err = d.Image(ctx, file, func(img image.Image, format string, orientation int) {
		switch m := img.(type) {
		case *image.NYCbCrA:
			r = fromYCbCr(&m.YCbCr, &image.Gray{Pix: m.A, Stride: m.AStride, Rect: m.Rect}, videoRange, side)
		case *image.YCbCr:
			r = fromYCbCr(m, nil, map[string]signalRange{"jpeg": jpegRange, "webp": videoRange}[format], side)
		default:
			r = FromImage(img, side)
		}
		r.orient(orientation)
	})
	return r, err
}

// Image gives use a file's first picture as Go's own decoders return it, with its EXIF orientation.
func (d Decoder) Image(
	ctx context.Context,
	file []byte,
	use func(img image.Image, format string, orientation int),
) error {
	config, format, err := decodeConfig(file)
	switch kind := undecodable(file); {
	case len(file) == 0:
		return errors.New("the file is empty")
	case errors.Is(err, image.ErrFormat) && kind != "":
		return fmt.Errorf("%s images are not read; convert it to PNG or TIFF, as ImageMagick's mogrify can", kind)
	case errors.Is(err, image.ErrFormat):
		return errors.New("not a JPEG, PNG, WebP, BMP, TIFF or GIF image")
	case err != nil:
		return CutShort(err)
	}
	return d.within(ctx, config.Height, config.Width, func() (err error) {
		var img image.Image
		if format == "tiff" {
			img, err = tiff.Decode(bytes.NewReader(file))
		} else {
			img, _, err = image.Decode(bytes.NewReader(file))
		}
		if err != nil && format == "webp" && bytes.Contains(file, []byte("ANMF")) {
			return errors.New("an animated WebP; save one frame of it")
		} else if err == nil {
			use(img, format, orientation(exifOf(file, format)))
		}
		return CutShort(err)
	})
}

func decodeConfig(file []byte) (config image.Config, format string, err error) {
	defer recoverAsError(&err)
	if isTIFF(file) { // Two libraries register the format.
		config, err = tiff.DecodeConfig(bytes.NewReader(file))
		return config, "tiff", err
	}
	return image.DecodeConfig(bytes.NewReader(file))
}

// within calls decode when there is room for a picture of this size.
func (d Decoder) within(ctx context.Context, h, w int, decode func() error) (err error) {
	switch {
	case min(h, w) < 1:
		return errors.New("the image has no pixels")
	case w > MaxPixels/h:
		return fmt.Errorf("%dx%d is over the limit of %d million pixels", h, w, MaxPixels/1000000)
	}
	if err := d.room.Acquire(ctx, int64(h*w)); err != nil {
		return err
	}
	defer d.room.Release(int64(h * w))
	defer recoverAsError(&err)
	return decode()
}

// recoverAsError turns a panic into an error, as the decoders are not all proof against damaged files.
func recoverAsError(err *error) {
	if fault := recover(); fault != nil {
		*err = fmt.Errorf("the image is damaged (%v)", fault)
	}
}
