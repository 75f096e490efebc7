package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// greaterOrNaN is a predicate of VCMPPS.
const greaterOrNaN = 6

// macro emits one of the instructions of bf16_amd64.h.
func (a *asm) macro(name string, registers ...reg.Physical) {
	text := name + "("
	for i, r := range registers {
		if i > 0 {
			text += ", "
		}
		text += fmt.Sprint(r.PhysicalIndex())
	}
	a.Instruction(&ir.Instruction{Opcode: text + ")"})
}

// elements is the size of a vector of a feature map's elements.
func (a *asm) elements() int {
	if a.bf16 {
		return 2 * a.lanes
	}
	return a.bytes()
}

// load reads a vector of elements as float32.
func (a *asm) load(from operand.Mem, v reg.Physical) {
	if !a.bf16 {
		a.VMOVUPS(from, v)
		return
	}
	a.VPMOVZXWD(from, v)
	a.VPSLLD(operand.U8(16), v, v)
}

// store writes v as elements, and may change it.
func (a *asm) store(v reg.Physical, to operand.Mem) {
	if !a.bf16 {
		a.VMOVUPS(v, to)
		return
	}
	a.macro("VCVTNEPS2BF16", v, v)
	a.VMOVUPS(reg.Vector.Lookup(v.PhysicalIndex(), reg.S256), to)
}

// addFrom adds a vector of elements to v.
func (a *asm) addFrom(from operand.Mem, v, spare reg.Physical) {
	if !a.bf16 {
		a.VADDPS(from, v, v)
		return
	}
	a.load(from, spare)
	a.VADDPS(spare, v, v)
}

// eitherFormat emits body for elements and, where that differs, for float32; the field Float chooses.
func (a *asm) eitherFormat(body func()) {
	if !a.bf16 {
		body()
		return
	}
	a.either("Float", body, func() { a.asFloat(body) })
}

// asFloat emits body with float32 for elements.
func (a *asm) asFloat(body func()) {
	was := a.bf16
	a.bf16 = false
	body()
	a.bf16 = was
}

// loadOrder fills v with the permutation that storePairs needs.
func (a *asm) loadOrder(v reg.Physical) {
	a.VMOVUPS(operand.NewDataAddr(operand.Symbol{Name: "·pairOrder"}, 0), v)
}

// storePairs writes words whose halves are low and high as bfloat16. It changes low.
func (a *asm) storePairs(low, high, order reg.Physical, to operand.Mem) {
	a.macro("VCVTNE2PS2BF16", low, high, low)
	a.VPERMW(low, order, low)
	a.storeWords(low, to)
}

// constant fills vector register i with a word.
func (a *asm) constant(word uint32, i int) reg.Physical {
	r, v := a.GP32(), a.vec(i)
	a.MOVL(operand.U32(word), r)
	if a.lanes == 8 {
		low := reg.Vector.Lookup(v.PhysicalIndex(), reg.S128)
		a.VMOVD(r, low)
		a.VPBROADCASTD(low, v)
	} else {
		a.VPBROADCASTD(r, v)
	}
	return v
}

// above sets x to v in the lanes in which x > y or either is NaN, and to 0 in the rest.
func (a *asm) above(x, y, v reg.Physical) {
	if a.lanes == 8 {
		a.VCMPPS(operand.U8(greaterOrNaN), y, x, x)
		a.VANDPS(v, x, x)
		return
	}
	a.VCMPPS(operand.U8(greaterOrNaN), y, x, reg.K1)
	a.VMOVAPS_Z(v, reg.K1, x)
}

// six is simd.Cap as a float32's bits.
const six = 0x40c00000

// zeroUnlessBelow zeroes v in the lanes in which x >= limit.
func (a *asm) zeroUnlessBelow(v, x, limit, spare reg.Physical) {
	a.VMOVAPS(limit, spare)
	a.above(spare, x, v)
	a.VMOVAPS(spare, v)
}

// A strip addresses up to twelve evenly spaced rows with few registers.
type strip struct {
	bases           []reg.Register // of every fourth row
	stride, stride3 reg.Register
}

func (a *asm) strides(stride operand.Mem) strip {
	s := strip{stride: a.get(stride), stride3: a.GP64()}
	a.LEAQ(indexed(s.stride, s.stride, 2), s.stride3)
	return s
}

// from returns the strip of the rows from first, which becomes its own.
func (s strip) from(a *asm, first reg.Register, rows int) strip {
	s.bases = []reg.Register{first}
	for len(s.bases)*4 < rows {
		next := a.GP64()
		a.LEAQ(indexed(s.bases[len(s.bases)-1], s.stride, 4), next)
		s.bases = append(s.bases, next)
	}
	return s
}

func (s strip) row(i int) operand.Mem {
	b := s.bases[i/4]
	return [...]operand.Mem{at(b), indexed(b, s.stride, 1), indexed(b, s.stride, 2), indexed(b, s.stride3, 1)}[i%4]
}

// step adds a field to each pointer.
func (a *asm) step(field string, pointers ...reg.Register) {
	for _, p := range pointers {
		a.ADDQ(a.field(field), p)
	}
}

// skip adds n times a field to a pointer.
func (a *asm) skip(field string, n int, pointer reg.Register) {
	r := a.GP64()
	a.IMUL3Q(imm(n), a.field(field), r)
	a.ADDQ(r, pointer)
}

// heights returns the sizes of block that cover any number of rows, from the tallest down.
func heights(tallest int) []int {
	sizes := []int{tallest}
	for _, h := range []int{8, 4, 2, 1} {
		if h < tallest {
			sizes = append(sizes, h)
		}
	}
	return sizes
}

// A cursor walks the rows of a field of type simd.Rows.
type cursor struct {
	reg.Register
	field string
}

func (a *asm) cursor(field string) cursor { return cursor{a.get(a.field(field)), field} }

func (a *asm) nextRow(cursors ...cursor) {
	for _, c := range cursors {
		a.ADDQ(a.field(c.field).Offset(8), c.Register)
	}
}

// element addresses the element of c's row that a register counts.
func (a *asm) element(c cursor, i reg.Register) operand.Mem {
	return indexed(c.Register, i, uint8(a.elements()/a.lanes))
}

// eachVector emits a loop in which a register counts up to a field, a vector at a time.
func (a *asm) eachVector(field string, body func(i reg.Register)) {
	i, top := a.GP64(), a.label("vector")
	a.XORQ(i, i)
	a.mark(top)
	body(i)
	a.ADDQ(imm(a.lanes), i)
	a.CMPQ(i, a.field(field))
	a.JLT(top)
}
