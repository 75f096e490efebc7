package data

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"image/draw"
	"io/fs"
	"os"

	"github.com/kovidgoyal/imaging"
)

// defaultSide bounds the longer side of images whose size the user leaves open.
const defaultSide = 64

// defaultShape fills what want leaves open from the shape of the data.
func defaultShape(want, own Shape) Shape {
	if long := max(own.H, own.W); long > defaultSide {
		own.H, own.W = max(1, (own.H*defaultSide+long/2)/long), max(1, (own.W*defaultSide+long/2)/long)
	}
	return Shape{cmp.Or(want.H, own.H), cmp.Or(want.W, own.W), cmp.Or(want.C, own.C)}
}

// Fit writes img to the start of dst as training does: resized to shape by an antialiased
// bilinear filter without cropping, laid over white, and turned grey if shape has one channel.
func Fit(dst []byte, img image.Image, shape Shape) {
	if size := img.Bounds().Size(); size.X != shape.W || size.Y != shape.H {
		img = imaging.Resize(img, shape.W, shape.H, imaging.Linear)
	}
	rgba := image.NewRGBA(image.Rect(0, 0, shape.W, shape.H))
	draw.Draw(rgba, rgba.Rect, img, img.Bounds().Min, draw.Src)
	for i := range shape.H * shape.W {
		p := rgba.Pix[4*i:][:4]
		white := 255 - p[3]
		r, g, b := p[0]+white, p[1]+white, p[2]+white
		if shape.C == 1 {
			dst[i] = byte((19595*uint32(r) + 38470*uint32(g) + 7471*uint32(b) + 1<<15) >> 16) // ITU-R BT.601
		} else {
			dst[3*i], dst[3*i+1], dst[3*i+2] = r, g, b
		}
	}
}

// ToImage presents one example's pixels as an image, which may share their memory.
func ToImage(pixels []byte, shape Shape) image.Image {
	bounds := image.Rect(0, 0, shape.W, shape.H)
	if shape.C == 1 {
		return &image.Gray{Pix: pixels, Stride: shape.W, Rect: bounds}
	}
	img := image.NewNRGBA(bounds)
	for i := range shape.H * shape.W {
		img.Pix[4*i+3] = 255
		copy(img.Pix[4*i:], pixels[i*shape.C:][:shape.C])
	}
	return img
}

// ReadImages decodes image files on all cores and fits them to shape. Where errs[i] is not nil,
// it says why paths[i] could not be read, without naming it, and that image is left black.
func ReadImages(ctx context.Context, paths []string, shape Shape) (pixels []byte, errs []error, err error) {
	pixels, errs = make([]byte, len(paths)*shape.Size()), make([]error, len(paths))
	err = parallel(ctx, len(paths), func(i int) {
		_, errs[i] = readImage(pixels[i*shape.Size():], paths[i], shape)
	})
	return pixels, errs, err
}

// readImage fits an image file to dst and returns the file's bytes.
func readImage(dst []byte, path string, shape Shape) ([]byte, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	img, err := decode(file)
	if err != nil {
		return nil, err
	}
	Fit(dst, img, shape)
	return file, nil
}

// decode returns an image file's picture, upright.
func decode(file []byte) (image.Image, error) {
	config, _, err := image.DecodeConfig(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	if config.Width*config.Height > MaxPixels {
		return nil, fmt.Errorf("%dx%d is over the limit of %d million pixels", config.Width, config.Height, MaxPixels/1000000)
	}
	return imaging.Decode(bytes.NewReader(file), imaging.Backends(imaging.GO_IMAGE))
}

func withoutPath(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}
