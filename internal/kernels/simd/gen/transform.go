package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A quad is four vectors: the cosine and sine terms of one column, then those of its twin.
type quad [4]reg.Physical

// A walk is a position in a simd.Quads.
type walk struct {
	low, high, twin reg.Register
	field           string
}

// The offsets in simd.Quads.
const (
	quadsMate = 8 * (1 + iota)
	quadsTwin
	quadsStep
	quadsMateStep
	quadsVector
	quadsNext
)

func (w walk) cells() [4]operand.Mem {
	return [4]operand.Mem{at(w.low), at(w.high), indexed(w.low, w.twin, 1), indexed(w.high, w.twin, 1)}
}

func (a *asm) walk(field string, start reg.Register) walk {
	w := walk{low: a.get(start), high: a.get(start), field: field}
	a.ADDQ(a.field(field).Offset(quadsMate), w.high)
	return w
}

func (a *asm) withTwin(w walk) walk {
	w.twin = a.get(a.field(w.field).Offset(quadsTwin))
	return w
}

func (a *asm) nextQuad(w walk) {
	a.ADDQ(a.field(w.field).Offset(quadsStep), w.low)
	a.ADDQ(a.field(w.field).Offset(quadsMateStep), w.high)
}

// An end reads or writes a quad. It may use the two spare registers, and returns where the quad now is.
type end func(a *asm, w walk, q quad, spare [2]reg.Physical) quad

// transform has the four passes of a Transform, which differ only in how they read and write.
func transform(f *family) {
	floats := func(e end) end {
		return func(a *asm, w walk, q quad, spare [2]reg.Physical) quad {
			a.asFloat(func() { q = e(a, w, q, spare) })
			return q
		}
	}
	f.kernel("analyseRows", "Transform", all, func(a *asm) { a.analysis(readFolded, writePlain) })
	f.kernel("analyseColumns", "Transform", all, func(a *asm) { a.analysis(floats(readFolded), writeSpectrum) })
	f.kernel("synthesiseColumns", "Transform", all, func(a *asm) { a.synthesis(readSpectrum, floats(writeUnfolded)) })
	f.kernel("synthesiseRows", "Transform", all, func(a *asm) { a.synthesis(readPlain, writeUnfolded) })
}

func (a *asm) analysis(read, write end) { a.pass(read, write, (*asm).analyseRadix2) }

func (a *asm) synthesis(read, write end) { a.pass(read, write, (*asm).synthesiseRadix2) }

// A sequence emits the transform of one sequence of one vector of channels.
type sequence func(a *asm, from, to reg.Register, read, write end)

func (a *asm) pass(read, write end, radix2 sequence) {
	each := func(transform sequence) {
		from, to, vectors := a.get(a.field("From")), a.get(a.field("To")), a.AllocLocal(8)
		a.repeat(a.local("Count"), 1, func() {
			a.MOVQ(a.get(a.field("Vectors")), vectors)
			a.repeat(vectors, 1, func() {
				a.prefetch()
				transform(a, from, to, read, write)
				a.ADDQ(a.field("From").Offset(quadsVector), from)
				a.ADDQ(a.field("To").Offset(quadsVector), to)
			})
			a.ADDQ(a.field("From").Offset(quadsNext), from)
			a.ADDQ(a.field("To").Offset(quadsNext), to)
		})
	}
	if a.lanes == 16 {
		a.either("Radix2", func() { each((*asm).byTable) }, func() { each(radix2) })
	} else {
		each((*asm).byTable)
	}
}

// byTable is the sequence that multiplies by the whole table.
func (a *asm) byTable(from, to reg.Register, read, write end) {
	sizes := []int{2, 1}
	if a.lanes == 16 {
		sizes = []int{6, 5, 4, 3, 2, 1}
	}
	table, out := a.get(a.field("Table")), a.walk("To", to)
	a.blocks(a.get(a.field("Out")), sizes, func(height int) {
		t, in, row := tile{a, height, 4}, a.withTwin(a.walk("From", from)), a.get(table)
		t.clear()
		t.repeat(t.get(t.field("In")), 1, func() {
			t.project(read(a, in, t.spareQuad(0), t.sparePair(4)), 0, height, row, 8)
			t.nextQuad(in)
			t.step("tableRow", row)
		})
		t.writeQuads(write, out, 1)
		a.advance(8*height, table)
	})
}

func (t tile) quad(row int) quad {
	return quad{t.sum(row, 0), t.sum(row, 1), t.sum(row, 2), t.sum(row, 3)}
}

func (t tile) spareQuad(i int) quad {
	return quad{t.spare(i), t.spare(i + 1), t.spare(i + 2), t.spare(i + 3)}
}

func (t tile) sparePair(i int) [2]reg.Physical { return [2]reg.Physical{t.spare(i), t.spare(i + 1)} }

// project adds q to some rows of the tile, each weighted by a cosine and a sine. It uses spare registers 6 and 7.
func (t tile) project(q quad, first, rows int, table reg.Register, tableStep int) {
	for row := range rows {
		for part := range 2 {
			weight := t.spare(6 + part)
			t.VBROADCASTSS(at(table).Offset(row*tableStep+4*part), weight)
			t.VFMADD231PS(weight, q[part], t.sum(first+row, part))
			t.VFMADD231PS(weight, q[2+part], t.sum(first+row, 2+part))
		}
	}
}

// writeQuads writes the tile's rows along a walk, so many quads apart.
func (t tile) writeQuads(write end, out walk, apart int) {
	if t.bf16 {
		t.loadOrder(t.vec(30))
	}
	out = t.withTwin(out)
	for row := range t.height {
		write(t.asm, out, t.quad(row), t.sparePair(0))
		for range apart {
			t.nextQuad(out)
		}
	}
}

// butterflies turns each column's two vectors into their sum and difference.
func (a *asm) butterflies(q quad, spare [2]reg.Physical) quad {
	for i := range 2 {
		a.VADDPS(q[2*i+1], q[2*i], spare[i])
		a.VSUBPS(q[2*i+1], q[2*i], q[2*i+1])
	}
	return quad{spare[0], q[1], spare[1], q[3]}
}

func readPlain(a *asm, w walk, q quad, _ [2]reg.Physical) quad {
	for i, cell := range w.cells() {
		a.VMOVUPS(cell, q[i])
	}
	return q
}

func writePlain(a *asm, w walk, q quad, _ [2]reg.Physical) quad {
	for i, cell := range w.cells() {
		a.VMOVUPS(q[i], cell)
	}
	return q
}

func readFolded(a *asm, w walk, q quad, spare [2]reg.Physical) quad {
	for i, cell := range w.cells() {
		a.load(cell, q[i])
	}
	return a.butterflies(q, spare)
}

func writeUnfolded(a *asm, w walk, q quad, spare [2]reg.Physical) quad {
	free := q[0]
	q = a.butterflies(q, spare)
	a.unlessZero("Add", func() { // every load comes before any store, because cells can coincide
		shift := a.get(a.field("Add"))
		a.SUBQ(a.field("To"), shift)
		for i, cell := range w.cells() {
			if i == 2 {
				a.ADDQ(w.twin, shift)
			}
			a.addFrom(indexed(cell.Base, shift, 1), q[i], free)
		}
	})
	for i, cell := range w.cells() {
		a.store(q[i], cell)
	}
	return q
}

func writeSpectrum(a *asm, w walk, q quad, spare [2]reg.Physical) quad {
	cc, cs, sc, ss := q[0], q[1], q[2], q[3]
	a.VSUBPS(ss, cc, spare[0])
	a.VADDPS(cs, sc, spare[1])
	a.VADDPS(ss, cc, cc)
	a.VSUBPS(cs, sc, sc)
	a.eitherStore(func() {
		a.storeComplex(spare[0], spare[1], w.low, w.twin)
		a.storeComplex(cc, sc, w.high, w.twin)
	})
	return q
}

func readSpectrum(a *asm, w walk, q quad, spare [2]reg.Physical) quad {
	if a.bf16 {
		for i, from := range []reg.Register{w.low, w.high} {
			a.VMOVUPS(at(from), q[i])
			a.VANDPS(operand.NewDataAddr(operand.Symbol{Name: "·highHalves"}, 0), q[i], q[2+i])
			a.VPSLLD(operand.U8(16), q[i], q[i])
		}
	} else {
		readPlain(a, w, q, spare)
	}
	re, mateRe, im, mateIm := q[0], q[1], q[2], q[3]
	a.VADDPS(mateRe, re, spare[0])
	a.VSUBPS(mateIm, im, spare[1])
	a.VADDPS(mateIm, im, im)
	a.VSUBPS(re, mateRe, mateRe)
	return quad{spare[0], spare[1], im, mateRe}
}
