package raster

import (
	"encoding/binary"
	"math"

	"codeberg.org/sbinet/npyio/npy/float16"
)

// A Number is a binary form of numbers, as NumPy and TIFF files have them.
type Number struct {
	Kind      byte // NumPy's letter: b for truth values, i, u or f
	Width     int  // in bytes: 1, 2, 4 or 8
	BigEndian bool
}

// noData is less than the huge numbers with which maps mark missing pixels, and more than any measurement.
const noData = 1e30

// Measured returns v, or 0 if v stands for a missing value.
func Measured(v float64) float32 {
	if math.Abs(v) < noData { // false for NaN
		return float32(v)
	}
	return 0
}

// Decode fills dst from the start of raw. Missing and infinite values become 0.
func (n Number) Decode(dst []float32, raw []byte) {
	if n.Width == 1 && n.Kind != 'i' {
		widen(dst, raw[:len(dst)])
		return
	}
	for i := range dst {
		dst[i] = Measured(n.Value(raw[i*n.Width:]))
	}
}

// Value returns the number at the start of raw.
func (n Number) Value(raw []byte) float64 {
	switch {
	case n.Kind == 'i':
		return float64(n.Signed(raw))
	case n.Kind != 'f':
		return float64(n.Bits(raw))
	case n.Width == 2:
		return float64(float16.Float16Frombits(uint16(n.Bits(raw))).Float32())
	case n.Width == 4:
		return float64(math.Float32frombits(uint32(n.Bits(raw))))
	}
	return math.Float64frombits(n.Bits(raw))
}

// Signed returns the start of raw as a signed whole number.
func (n Number) Signed(raw []byte) int64 {
	unused := 64 - 8*n.Width
	return int64(n.Bits(raw)<<unused) >> unused
}

// Bits returns the start of raw as an unsigned whole number.
func (n Number) Bits(raw []byte) (bits uint64) {
	switch {
	case n.BigEndian:
		for _, b := range raw[:n.Width] {
			bits = bits<<8 | uint64(b)
		}
		return bits
	case n.Width == 1:
		return uint64(raw[0])
	case n.Width == 2:
		return uint64(binary.LittleEndian.Uint16(raw))
	case n.Width == 4:
		return uint64(binary.LittleEndian.Uint32(raw))
	}
	return binary.LittleEndian.Uint64(raw)
}

// setBits is the inverse of Bits.
func (n Number) setBits(raw []byte, bits uint64) {
	for i := range n.Width {
		if n.BigEndian {
			raw[n.Width-1-i] = byte(bits >> (8 * i))
		} else {
			raw[i] = byte(bits >> (8 * i))
		}
	}
}

// Depth returns the depth of pictures in this form.
func (n Number) Depth() Depth {
	switch {
	case n.Kind == 'f' || n.Kind == 'b':
		return Floats
	case n.Kind == 'u' && n.Width == 1:
		return Bits8
	}
	return Integers
}
