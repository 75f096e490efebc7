package simd

import "math"

// sigmoid is the twin of the assembly's, which takes exp from a polynomial. That is good to a few parts
// in a million, or to one in ten thousand with bfloat16.
func sigmoid(x float32) float32 { return float32(1 / (1 + math.Exp(-float64(x)))) }

// siluSlope returns the derivative of SiLU, x*sigmoid(x).
func siluSlope(x float32) float32 {
	s := sigmoid(x)
	return s * (1 + x*(1-s))
}
