package engine

import "math"

// A Pick is one example of a batch: an image, sampled at the network's input size and perhaps altered.
// With only Index set it is the whole image.
//
// Each pixel is interpolated between the four stored ones around the place that Warp gives it, and normalised.
// Then it is multiplied by 1+Contrast, Brightness is added, and inside Hole it is set to 0.
type Pick struct {
	Index int32
	Warp
	Contrast, Brightness float32
	Hole                 Hole
	// Reflect continues the image by its mirror image about its outermost pixels. Without it, what lies outside is 0.
	Reflect bool
}

// A Warp is an affine displacement. The example's pixel at (y, x), counted from its centre, shows the place
//
//	(y + YY*y + YX*x + DY, x + XY*y + XX*x + DX)
//
// of the image, resized to the example's size. So XX = -2 mirrors it, and the zero Warp leaves it alone.
type Warp struct{ YY, YX, XY, XX, DY, DX float32 }

// A Hole is the example's rows from Top to Bottom-1 and its columns from Left to Right-1. It may reach outside.
type Hole struct{ Top, Left, Bottom, Right int16 }

// Limits on a Warp, which keep every place inside an int32.
const (
	maxStretch = 16
	maxShift   = 1 << 13
)

// valid is false for NaN.
func (w Warp) valid() bool {
	abs := func(v float32) float64 { return math.Abs(float64(v)) }
	return max(abs(w.YY), abs(w.YX), abs(w.XY), abs(w.XX)) <= maxStretch && max(abs(w.DY), abs(w.DX)) <= maxShift
}
