package data

import (
	"fmt"
	"image"
	"image/draw"
	"math"

	"github.com/kovidgoyal/imaging"

	"github.com/nasgpu/nasgpu/data/internal/raster"
)

// This file holds the rules by which models, checkpoints and studies of version 1 took their pixels.
// They kept the top 8 bits of a file's first picture, laid it over white, and scaled each array by its own range.

func fitVersion1(dst []byte, img image.Image, shape Shape) {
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

// rasterVersion1 returns an upright picture that is already fitted: in colour, unless the shape asks for grey.
func rasterVersion1(img image.Image, shape Shape) *raster.Raster {
	if shape.C != 1 {
		shape.C = 3
	}
	if shape.H == 0 { // Only its size is wanted.
		shape.H, shape.W = 1, 1
	}
	pixels := make([]byte, shape.Size())
	fitVersion1(pixels, img, shape)
	r := raster.FromBytes(pixels, shape.H, shape.W, shape.C)
	r.Full = img.Bounds().Size()
	return r
}

// uprightVersion1 prepares what a decoder returns.
func uprightVersion1(img image.Image, format string, orientation int) image.Image {
	if format == "webp" {
		img = fullRange(img)
	}
	turns := [...]func(image.Image) image.Image{
		2: imaging.FlipH, 3: imaging.Rotate180, 4: imaging.FlipV,
		5: imaging.Transpose, 6: imaging.Rotate270, 7: imaging.Transverse, 8: imaging.Rotate90,
	}
	if orientation < 2 || orientation >= len(turns) {
		return img
	}
	return turns[orientation](img)
}

// fullRange stretches a lossy WebP picture's samples from video's range.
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

// shrunkVersion1 bounds the longer side.
func shrunkVersion1(s Shape, side int) Shape {
	if long := max(s.H, s.W); long > side {
		s.H, s.W = max(1, (s.H*side+long/2)/long), max(1, (s.W*side+long/2)/long)
	}
	return s
}

// factorVersion1 returns what takes an array's values to bytes: 255 for truth values and fractions, else 1.
func (a array) factorVersion1() (float64, error) {
	if a.shape.C == 2 || a.shape.C > 4 {
		return 0, fmt.Errorf("its images have %d channels, where 1, 3 or 4 are wanted", a.shape.C)
	} else if a.number.Depth() == raster.Bits8 {
		return 1, nil
	}
	low, high, factor := math.Inf(1), math.Inf(-1), 1.0
	err := a.blocks(a.len, func(_ int, block []byte) error {
		for at := 0; at < len(block); at += a.number.Width {
			v := a.number.Value(block[at:])
			low, high = min(low, v), max(high, v)
		}
		return nil
	})
	const slack = 1.5 // interpolation and rounding overshoot 1 a little
	if high < slack && a.number.Depth() == raster.Floats {
		factor = 255
	}
	if err == nil && !(low*factor > -0.5 && high < 255.5) {
		err = fmt.Errorf("its values run from %g to %g, where 0 to 255 or 0 to 1 are wanted", low, high)
	}
	return factor, err
}

// imageVersion1 returns one image of an array, and its bytes. Four channels are RGBA.
func (a array) imageVersion1(stored []byte) (image.Image, []byte) {
	pixels := make([]byte, a.shape.Size())
	for i := range pixels {
		pixels[i] = byte(min(a.number.Value(stored[i*a.number.Width:])*a.factor+0.5, 255))
	}
	if a.shape.C == 4 {
		return &image.NRGBA{Pix: pixels, Stride: 4 * a.shape.W, Rect: image.Rect(0, 0, a.shape.W, a.shape.H)}, pixels
	}
	return ToImage(pixels, a.shape), pixels
}
