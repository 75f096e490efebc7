package raster

import (
	"bytes"
	"image"
	"image/draw"
)

// FromImage returns an image's values, reduced towards a side as in [Decoder.Decode].
func FromImage(img image.Image, side int) *Raster {
	if planes, ok := img.(*image.YCbCr); ok && planes.Rect.Min == (image.Point{}) {
		return fromYCbCr(planes, nil, jpegRange, side)
	}
	return scanImage(img).raster(side)
}

func scanImage(img image.Image) scan {
	size := img.Bounds().Size()
	switch m := img.(type) {
	case *image.Gray:
		return scanPixels(size, stripes(m.Pix, m.Stride), 1, Bits8, NoAlpha)
	case *image.Gray16:
		return scanPixels(size, stripes(m.Pix, m.Stride), 1, Bits16, NoAlpha)
	case *image.RGBA:
		return scanPixels(size, stripes(m.Pix, m.Stride), 4, Bits8, alphaOf(m, Premultiplied))
	case *image.RGBA64:
		return scanPixels(size, stripes(m.Pix, m.Stride), 4, Bits16, alphaOf(m, Premultiplied))
	case *image.NRGBA64:
		return scanPixels(size, stripes(m.Pix, m.Stride), 4, Bits16, alphaOf(m, Straight))
	case *image.NRGBA:
		if alphaUnused(m) {
			return scanPixels(size, stripes(m.Pix, m.Stride), 4, Bits8, NoAlpha)
		}
		return scanPixels(size, stripes(m.Pix, m.Stride), 4, Bits8, alphaOf(m, Straight))
	}
	line := image.NewRGBA(image.Rect(0, 0, size.X, 1))
	return scanPixels(size, func(y int) []byte {
		draw.Draw(line, line.Rect, img, img.Bounds().Min.Add(image.Pt(0, y)), draw.Src)
		return line.Pix
	}, 4, Bits8, alphaOf(img, Premultiplied))
}

func stripes(pixels []byte, stride int) func(y int) []byte {
	return func(y int) []byte { return pixels[y*stride:] }
}

func alphaOf(img image.Image, kind Alpha) Alpha {
	if m, ok := img.(interface{ Opaque() bool }); ok && m.Opaque() {
		return NoAlpha
	}
	return kind
}

// alphaUnused reports whether a picture is wholly clear and yet has colours, as programs leave it that ignore alpha.
func alphaUnused(m *image.NRGBA) (coloured bool) {
	for y := range m.Rect.Dy() {
		for p := m.Pix[y*m.Stride:][:4*m.Rect.Dx()]; len(p) > 0; p = p[4:] {
			if p[3] != 0 {
				return false
			}
			coloured = coloured || !bytes.Equal(p[:3], m.Pix[:3])
		}
	}
	return coloured
}

// scanPixels reads rows as package image stores them, with 1 or 4 channels. Without alpha, the fourth is dropped.
func scanPixels(size image.Point, row func(y int) []byte, stored int, depth Depth, alpha Alpha) scan {
	s := scan{h: size.Y, w: size.X, c: stored, depth: depth, alpha: alpha}
	if stored == 4 && alpha == NoAlpha {
		s.c = 3
	}
	number, values := Number{Kind: 'u', Width: 1}, make([]float32, s.w*stored)
	if depth == Bits16 {
		number = Number{Kind: 'u', Width: 2, BigEndian: true}
	}
	s.row = func(y int) []float32 {
		if depth == Bits8 && s.c == 3 {
			for from, to := row(y)[:4*s.w], values; len(from) >= 4; from, to = from[4:], to[3:] {
				to[0], to[1], to[2] = byteValue[from[0]], byteValue[from[1]], byteValue[from[2]]
			}
			return values[:3*s.w]
		}
		number.Decode(values, row(y))
		for x := 0; s.c < stored && x < s.w; x++ {
			copy(values[3*x:], values[4*x:4*x+3])
		}
		return values[:s.w*s.c]
	}
	return s
}
