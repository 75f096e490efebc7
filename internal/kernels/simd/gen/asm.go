package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A variant is an instruction set with a format for feature maps.
type variant struct {
	Suffix, Value    string // of its functions, and of simd.Kernels
	lanes, registers int
	bf16             bool
}

var (
	avx2       = variant{"AVX2", "Kernels{AVX2, false}", 8, 16, false}
	avx512     = variant{"AVX512", "Kernels{AVX512, false}", 16, 32, false}
	avx512BF16 = variant{"BF16", "Kernels{AVX512, true}", 16, 32, true}

	floats = []variant{avx2, avx512}
	all    = []variant{avx2, avx512, avx512BF16}
)

// An asm emits one function, whose only argument points to a struct.
// avo allocates general registers; vector registers are numbered by hand.
type asm struct {
	*build.Context
	variant
	args   string
	base   reg.Register
	labels int
	stream bool // storeWords bypasses the cache
}

func begin(c *build.Context, name, args string, v variant) *asm {
	c.Function(name + v.Suffix)
	c.Attributes(attr.NOSPLIT)
	c.SignatureExpr("func(a *struct{})")
	return &asm{Context: c, variant: v, args: args, base: c.Load(c.Param("a"), c.GP64())}
}

// field addresses a field of the argument, by the offset that the compiler puts in go_asm.h.
func (a *asm) field(name string) operand.Mem {
	return operand.Mem{Symbol: operand.Symbol{Name: a.args + "_" + name}, Base: a.base}
}

// get copies eight bytes to a new register.
func (a *asm) get(from operand.Op) reg.GPVirtual {
	r := a.GP64()
	a.MOVQ(from, r)
	return r
}

// vec returns vector register i at the variant's width.
func (a *asm) vec(i int) reg.Physical {
	if a.lanes == 8 {
		return reg.Vector.Lookup(reg.Index(i), reg.S256)
	}
	return reg.Vector.Lookup(reg.Index(i), reg.S512)
}

func (a *asm) zero(v reg.Physical) { a.VXORPS(v, v, v) }

// bytes is the size of a vector of float32.
func (a *asm) bytes() int { return 4 * a.lanes }

func (a *asm) label(name string) operand.LabelRef {
	a.labels++
	return operand.LabelRef(fmt.Sprintf("%s%d", name, a.labels))
}

func (a *asm) mark(l operand.LabelRef) { a.Label(string(l)) }

// repeat emits a loop that takes step from count each time round, until none is left.
// It runs at least once.
func (a *asm) repeat(count operand.Op, step int, body func()) {
	top := a.label("loop")
	a.mark(top)
	body()
	a.SUBQ(imm(step), count)
	a.JG(top)
}

// scalar fills vector register i with a four-byte field.
func (a *asm) scalar(field string, i int) reg.Physical {
	a.VBROADCASTSS(a.field(field), a.vec(i))
	return a.vec(i)
}

func (a *asm) advance(bytes int, pointers ...reg.Register) {
	for _, p := range pointers {
		a.ADDQ(imm(bytes), p)
	}
}

// unlessZero emits body, to be skipped when the eight-byte field is zero.
func (a *asm) unlessZero(field string, body func()) {
	skip := a.label("skip")
	a.CMPQ(a.field(field), operand.U8(0))
	a.JEQ(skip)
	body()
	a.mark(skip)
}

// either emits two branches on a field of type bool.
func (a *asm) either(field string, unset, set func()) {
	other, done := a.label("set"), a.label("done")
	a.CMPB(a.field(field), operand.U8(0))
	a.JNE(other)
	unset()
	a.JMP(done)
	a.mark(other)
	set()
	a.mark(done)
}

// blocks emits loops that use up count in blocks of the given sizes, largest first.
func (a *asm) blocks(count operand.Op, sizes []int, body func(size int)) {
	for _, size := range sizes {
		top, next := a.label("block"), a.label("smaller")
		a.mark(top)
		a.CMPQ(count, imm(size))
		a.JLT(next)
		body(size)
		a.SUBQ(imm(size), count)
		a.JMP(top)
		a.mark(next)
	}
}

// local copies a field to the stack, for a counter that does not merit a register.
func (a *asm) local(field string) operand.Mem {
	m := a.AllocLocal(8)
	a.MOVQ(a.get(a.field(field)), m)
	return m
}

func imm(n int) operand.Constant { return operand.I32(n) }

func at(base reg.Register) operand.Mem { return operand.Mem{Base: base} }

func indexed(base, index reg.Register, scale uint8) operand.Mem {
	return operand.Mem{Base: base, Index: index, Scale: scale}
}
