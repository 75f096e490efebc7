package data

import (
	"cmp"
	"image"
	"image/draw"

	"github.com/kovidgoyal/imaging"
)

// DefaultSide bounds the longer side of images whose size the user leaves open.
const DefaultSide = 64

// side returns the bound on the longer side of so many images.
func (o Options) side(images int) int {
	if o.Side == nil {
		return DefaultSide
	}
	return o.Side(images)
}

// defaultShape fills what want leaves open from the shape of the data, with its longer side at most side.
func defaultShape(want, own Shape, side int) Shape {
	if long := max(own.H, own.W); long > side {
		own.H, own.W = max(1, (own.H*side+long/2)/long), max(1, (own.W*side+long/2)/long)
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
