package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	pannLine   = 64 // bytes of a PANNVector
	pannChains = 4  // independent sums, to hide the latency of adding
)

func pann(f *family) {
	f.kernel("pannSum", "PANNRow", floats, func(a *asm) { pannSum(a) })
	f.kernel("pannLearn", "PANNRow", floats, func(a *asm) {
		row := pannSum(a)
		gain, target, w := a.scalar("Gain", 14), a.get(a.field("Target")), a.vec(15)
		a.eachPart(func(part, offset int) {
			a.VMOVUPS(at(target).Offset(offset), w)
			a.VSUBPS(a.vec(part), w, w)
			a.VMULPS(gain, w, a.vec(part))
		})
		// Going backwards meets first the weights that are still in the nearest cache,
		// and with loads grouped before stores fewer of them wait on a store.
		a.unrolled(a.get(a.field("Slots").Offset(8)), func(n int) {
			a.advance(-n, row.slots)
			a.advance(-n*pannLine, row.weights)
			cells := make([]operand.Mem, n)
			for i := range cells {
				cells[i] = row.selected(a, n-1-i)
			}
			a.eachPart(func(part, offset int) {
				for i, cell := range cells {
					a.VADDPS(cell.Offset(offset), a.vec(part), a.vec(2+i))
				}
				for i, cell := range cells {
					a.VMOVUPS(a.vec(2+i), cell.Offset(offset))
				}
			})
		})
	})
	f.kernel("pannWiden", "byteRanges", floats, func(a *asm) {
		low, high, row := a.get(a.field("Low")), a.get(a.field("High")), a.get(a.field("Row"))
		a.repeat(a.get(a.field("Row").Offset(8)), a.bytes(), func() {
			a.VMOVUPS(at(row), a.vec(0))
			a.VPMINUB(at(low), a.vec(0), a.vec(1))
			a.VPMAXUB(at(high), a.vec(0), a.vec(0))
			a.VMOVUPS(a.vec(1), at(low))
			a.VMOVUPS(a.vec(0), at(high))
			a.advance(a.bytes(), low, high, row)
		})
	})
	f.kernel("pannGather", "PANNSelection", floats, func(a *asm) {
		weights := a.get(a.field("Weights"))
		a.chainedSum(func() {
			a.eachCell(func(chain int, cell reg.Register, c reg.Physical) {
				a.eachPart(func(part, offset int) {
					a.VFMADD231PS(at(weights).Idx(cell, 1).Offset(offset), c, a.vec(2*chain+part))
				})
			})
		})
	})
	f.kernel("pannScatter", "PANNSelection", floats, func(a *asm) {
		weights, into, change := a.get(a.field("Weights")), a.get(a.field("Into")), a.vec(4)
		a.eachPart(func(part, offset int) {
			a.VMOVUPS(a.field("Add").Offset(offset), a.vec(part))
			a.VMOVUPS(a.field("Scale").Offset(offset), a.vec(2+part))
		})
		a.eachCell(func(_ int, cell reg.Register, c reg.Physical) {
			a.eachPart(func(part, offset int) {
				a.VMOVUPS(at(weights).Idx(cell, 1).Offset(offset), change)
				a.VFMADD213PS(a.vec(part), a.vec(2+part), change)
				a.VFMADD213PS(at(into).Idx(cell, 1).Offset(offset), c, change)
				a.VMOVUPS(change, at(into).Idx(cell, 1).Offset(offset))
			})
		})
	})
}

// A pannCursor points at one input of a row: at its slot, and at its weights in slot 0.
type pannCursor struct{ slots, weights, stride reg.GPVirtual }

// selected addresses the weights that the i-th input from the cursor selects.
func (c pannCursor) selected(a *asm, i int) operand.Mem {
	r := a.GP64()
	a.MOVBQZX(at(c.slots).Offset(i), r)
	a.IMULQ(c.stride, r)
	return at(c.weights).Idx(r, 1).Offset(i * pannLine)
}

// pannSum leaves a row's sum in Sum and the first registers, and returns a cursor past its last input.
func pannSum(a *asm) pannCursor {
	inputs := a.field("Slots").Offset(8)
	next := a.get(a.field("Next"))
	a.repeat(a.get(inputs), pannLine, func() {
		a.PREFETCHT0(at(next))
		a.advance(pannLine, next)
	})
	row := pannCursor{a.get(a.field("Slots")), a.get(a.field("Weights")), a.get(inputs)}
	a.SHLQ(operand.U8(6), row.stride)
	a.chainedSum(func() {
		a.unrolled(a.get(inputs), func(n int) {
			for i := range n {
				cell := row.selected(a, i)
				a.eachPart(func(part, offset int) { a.VADDPS(cell.Offset(offset), a.vec(2*i+part), a.vec(2*i+part)) })
			}
			a.advance(n, row.slots)
			a.advance(n*pannLine, row.weights)
		})
	})
	return row
}

// eachPart calls do for each register that a PANNVector takes, with its offset in bytes.
func (a *asm) eachPart(do func(part, offset int)) {
	for part := range pannLine / a.bytes() {
		do(part, part*a.bytes())
	}
}

// chainedSum lets add work on registers 2*chain+part, then totals the chains in the first registers and in Sum.
func (a *asm) chainedSum(add func()) {
	a.eachPart(func(part, _ int) {
		for chain := range pannChains {
			a.zero(a.vec(2*chain + part))
		}
	})
	add()
	a.eachPart(func(part, offset int) {
		for half := pannChains / 2; half > 0; half /= 2 {
			for chain := range half {
				a.VADDPS(a.vec(2*(chain+half)+part), a.vec(2*chain+part), a.vec(2*chain+part))
			}
		}
		a.VMOVUPS(a.vec(part), a.field("Sum").Offset(offset))
	})
}

// eachCell loops over a selection, giving each cell's offset in bytes and its coefficient.
func (a *asm) eachCell(do func(chain int, cell reg.Register, c reg.Physical)) {
	cells, coefficients := a.get(a.field("Cells")), a.get(a.field("Coefficients"))
	a.unrolled(a.get(a.field("Cells").Offset(8)), func(n int) {
		for i := range n {
			cell := a.GP64()
			a.MOVLQSX(at(cells).Offset(4*i), cell)
			a.SHLQ(operand.U8(6), cell)
			a.VBROADCASTSS(at(coefficients).Offset(4*i), a.vec(15))
			do(i, cell, a.vec(15))
		}
		a.advance(4*n, cells, coefficients)
	})
}

// unrolled uses up count with body(pannChains) while it can, then with body(1).
func (a *asm) unrolled(count reg.Register, body func(n int)) {
	for _, n := range []int{pannChains, 1} {
		top, done := a.label("loop"), a.label("done")
		a.CMPQ(count, imm(n))
		a.JL(done)
		a.mark(top)
		body(n)
		a.SUBQ(imm(n), count)
		a.CMPQ(count, imm(n))
		a.JGE(top)
		a.mark(done)
	}
}
