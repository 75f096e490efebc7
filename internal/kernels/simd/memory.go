package simd

import (
	"math"
	"unsafe"
)

// Rows addresses evenly spaced rows. Here and in every kernel's argument, distances are in bytes
// and the caller answers for the memory being there. The zero Rows is an absent operand.
type Rows struct {
	At     unsafe.Pointer
	Stride int
}

// Row returns the address of row i.
func (r Rows) Row(i int) unsafe.Pointer { return unsafe.Add(r.At, i*r.Stride) }

// From returns the rows from i on.
func (r Rows) From(i int) Rows { return Rows{Offset(r.At, i*r.Stride), r.Stride} }

// Offset moves a pointer that may be nil, which stays so.
func Offset(p unsafe.Pointer, bytes int) unsafe.Pointer {
	if p == nil {
		return nil
	}
	return unsafe.Add(p, bytes)
}

// ElementBytes returns the size of an element of a feature map.
func (k Kernels) ElementBytes() int {
	if k.BF16 {
		return 2
	}
	return 4
}

// Load returns element i at p.
func (k Kernels) Load(p unsafe.Pointer, i int) float32 {
	if k.BF16 {
		return math.Float32frombits(uint32(*(*uint16)(unsafe.Add(p, 2*i))) << 16)
	}
	return *(*float32)(unsafe.Add(p, 4*i))
}

// Store sets element i at p, rounding to the nearest even.
func (k Kernels) Store(p unsafe.Pointer, i int, v float32) {
	if !k.BF16 {
		*(*float32)(unsafe.Add(p, 4*i)) = v
		return
	}
	bits := math.Float32bits(v)
	if math.IsNaN(float64(v)) {
		bits = 0x7fc00000
	}
	*(*uint16)(unsafe.Add(p, 2*i)) = uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

// storeSum sets element i at p to v plus element i at add, if there is one.
func (k Kernels) storeSum(p, add unsafe.Pointer, i int, v float32) {
	if add != nil {
		v += k.Load(add, i)
	}
	k.Store(p, i, v)
}

// format returns the kernels whose elements are float32 if float is set, and otherwise k.
func (k Kernels) format(float bool) Kernels { return Kernels{k.ISA, k.BF16 && !float} }

// fitting returns the twins if n is not a whole number of vectors, and otherwise k.
func (k Kernels) fitting(n int) Kernels {
	if n&(k.ISA.Lanes()-1) != 0 {
		k.ISA = Portable
	}
	return k
}

// A block is what the twins of the products and transforms work on at a time.
type block [8]float32

// loadComplex returns complex number i at p. With float32 the imaginary parts lie imag bytes
// after the real ones; with bfloat16 each number is a word, the real part first.
func (k Kernels) loadComplex(p unsafe.Pointer, imag, i int) (re, im float32) {
	if k.BF16 {
		return k.Load(p, 2*i), k.Load(p, 2*i+1)
	}
	return k.Load(p, i), k.Load(unsafe.Add(p, imag), i)
}

func (k Kernels) storeComplex(p unsafe.Pointer, imag, i int, re, im float32) {
	if k.BF16 {
		k.Store(p, 2*i, re)
		k.Store(p, 2*i+1, im)
		return
	}
	k.Store(p, i, re)
	k.Store(unsafe.Add(p, imag), i, im)
}
