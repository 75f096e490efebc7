package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A silu emits the sigmoid and SiLU's slope.
// Its constants are whole vectors in memory, since AVX2 has no registers to spare.
type silu struct {
	one, minusLog2E, lowest, highest, rounder operand.Mem
	series, rough                             []operand.Mem // of 2^f, from the highest power of f down
}

// These interpolate 2^f at the Chebyshev nodes of -1/2 to 1/2, to within 1.1e-7 and 1.1e-4.
var exp2Rough = []float32{0.0558382829, 0.242639479, 0.693136734, 0.999924557}
var exp2Series = []float32{1.33908634e-3, 9.67603192e-3, 5.55035711e-2, 0.240221075, 0.693147188, 1.00000008}

func newSiLU(f *family) silu {
	count := 0
	vector := func(value float32) operand.Mem {
		count++
		m := f.StaticGlobal(fmt.Sprint("silu", count))
		f.DataAttributes(attr.RODATA | attr.NOPTR)
		bits := uint64(math.Float32bits(value))
		for range avx512.lanes / 2 {
			f.AppendDatum(operand.U64(bits<<32 | bits))
		}
		return m
	}
	// Adding rounder leaves the nearest whole number in the low bits. The limits keep 2^t and its inverse normal.
	s := silu{
		one: vector(1), minusLog2E: vector(-math.Log2E),
		lowest: vector(-64), highest: vector(64), rounder: vector(3 << 22),
	}
	for _, c := range exp2Series {
		s.series = append(s.series, vector(c))
	}
	for _, c := range exp2Rough {
		s.rough = append(s.rough, vector(c))
	}
	return s
}

// sigmoid sets out to 1/(1+2^t), where t = -x*log2(e).
// A NaN in x gives a number, and so must reach the result another way.
func (s silu) sigmoid(a *asm, x, out, fraction, whole reg.Physical) {
	a.VMULPS(s.minusLog2E, x, fraction)
	if a.bf16 { // Its eight bits need less, and AVX-512 has instructions that round, scale and invert.
		a.VRNDSCALEPS(operand.U8(0), fraction, whole)
		a.VSUBPS(whole, fraction, fraction)
		a.polynomial(s.rough, fraction, out)
		a.VSCALEFPS(whole, out, out)
		a.VADDPS(s.one, out, out)
		a.VRCP14PS(out, out)
		return
	}
	a.VMAXPS(s.lowest, fraction, fraction)
	a.VMINPS(s.highest, fraction, fraction)
	a.VADDPS(s.rounder, fraction, whole)
	a.VSUBPS(s.rounder, whole, out)
	a.VSUBPS(out, fraction, fraction)
	a.polynomial(s.series, fraction, out)
	a.VPSLLD(operand.U8(23), whole, whole) // into the exponent
	a.VPADDD(whole, out, out)
	a.VMOVUPS(s.one, whole)
	a.VADDPS(whole, out, out)
	a.VDIVPS(out, whole, out)
}

func (a *asm) polynomial(coefficients []operand.Mem, x, out reg.Physical) {
	a.VMOVUPS(coefficients[0], out)
	for _, c := range coefficients[1:] {
		a.VFMADD213PS(c, x, out)
	}
}

// slope sets out to the derivative of SiLU at x: sigmoid * (1 + x*(1-sigmoid)).
func (s silu) slope(a *asm, x, out, spare, other reg.Physical) {
	s.sigmoid(a, x, out, spare, other)
	a.VMOVUPS(s.one, other)
	a.VSUBPS(out, other, spare)
	a.VFMADD213PS(other, x, spare)
	a.VMULPS(spare, out, out)
}
