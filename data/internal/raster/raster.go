// Package raster decodes picture files into numbers, at their full depth and with all their channels, and resizes them.
package raster

import "image"

// Limits on one picture.
const (
	MaxPixels   = 1 << 28
	MaxChannels = 32
)

// A Depth is the kind of number that a picture was stored as.
type Depth string

// The depths. In the first two, white is the largest number. The others have no fixed range.
const (
	Bits8    Depth = ""
	Bits16   Depth = "16-bit"
	Integers Depth = "integer"
	Floats   Depth = "float"
)

// An Alpha says whether a picture's last channel is its opacity, and how that bears on the others.
type Alpha uint8

// The kinds of alpha.
const (
	NoAlpha Alpha = iota
	Straight
	Premultiplied
)

// A Raster is a decoded picture.
type Raster struct {
	H, W, C int
	Values  []float32 // (row, column, channel), as stored; all are finite
	Depth   Depth
	Alpha   Alpha
	Full    image.Point // its upright size before any reduction
	Paged   bool        // its channels come from several pages
	Turned  bool        // the file holds it on its side
}

// FromBytes returns the raster of 8-bit pixels.
func FromBytes(pixels []byte, h, w, c int) *Raster {
	r := &Raster{H: h, W: w, C: c, Values: make([]float32, len(pixels)), Full: image.Pt(w, h)}
	widen(r.Values, pixels)
	return r
}

// byteValue[b] is float32(b). Looking it up is faster than converting.
var byteValue = func() (values [256]float32) {
	for b := range values {
		values[b] = float32(b)
	}
	return values
}()

func widen(dst []float32, pixels []byte) {
	dst = dst[:len(pixels)]
	for i, v := range pixels {
		dst[i] = byteValue[v]
	}
}

// ToBytes rounds values to the nearest of 0 to 255.
func ToBytes(dst []byte, values []float32) {
	dst = dst[:len(values)]
	for i, v := range values {
		dst[i] = toByte(v)
	}
}

func toByte(v float32) byte {
	switch {
	case v >= 255:
		return 255
	case v > 0:
		return byte(v + 0.5)
	}
	return 0
}

// Reduced reports whether the raster has fewer pixels than its file.
func (r *Raster) Reduced() bool { return r.H*r.W < r.Full.X*r.Full.Y }

// Bands returns the number of channels besides any opacity.
func (r *Raster) Bands() int {
	if r.Alpha != NoAlpha {
		return r.C - 1
	}
	return r.C
}

// Grey reports whether the picture has one band, or three equal ones.
func (r *Raster) Grey() bool {
	if r.Bands() != 3 {
		return r.Bands() == 1
	}
	for p := r.Values; len(p) > 0; p = p[r.C:] {
		if p[0] != p[1] || p[0] != p[2] {
			return false
		}
	}
	return true
}

// Premultiply takes the last channel for an opacity from 0 to opaque, and multiplies the others by it.
func (r *Raster) Premultiply(opaque float32) {
	if r.Alpha != Premultiplied {
		premultiply(r.Values, r.C, opaque)
		r.Alpha = Premultiplied
	}
}

func premultiply(values []float32, channels int, opaque float32) {
	for p := values; len(p) > 0; p = p[channels:] {
		cover := min(p[channels-1]/opaque, 1)
		for c := range channels - 1 {
			p[c] *= cover
		}
	}
}

// orient turns the picture upright, given its EXIF orientation.
func (r *Raster) orient(orientation int) {
	if orientation < 2 || orientation > 8 {
		return
	}
	start, down, across := 0, r.W*r.C, r.C // of the upright picture, in the stored values
	if orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8 {
		start, across = (r.W-1)*across, -across
	}
	if orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7 {
		start, down = start+(r.H-1)*down, -down
	}
	if r.Turned = orientation >= 5; r.Turned {
		down, across = across, down
		r.H, r.W, r.Full = r.W, r.H, image.Pt(r.Full.Y, r.Full.X)
	}
	upright := make([]float32, 0, len(r.Values))
	for y := range r.H {
		for x := range r.W {
			upright = append(upright, r.Values[start+y*down+x*across:][:r.C]...)
		}
	}
	r.Values = upright
}
