package main

import "github.com/mmcloughlin/avo/reg"

// norm's kernels go down one vector of channels at a time, with those channels' constants in registers.
func norm(f *family) {
	smooth := newSiLU(f)
	f.kernel("moments", "Norm", all, func(a *asm) {
		a.down([]string{"X"}, true, func(n normVectors, rows []cursor, _ reg.Register) {
			a.VSUBPS(n.mean, n.x, n.x)
			n.accumulate(a, n.x)
		}, "Mean")
	})
	f.kernel("normalise", "Norm", all, func(a *asm) {
		a.down([]string{"X", "Y"}, false, func(n normVectors, rows []cursor, i reg.Register) {
			a.VFMADD213PS(n.shift, n.scale, n.x)
			a.either("SiLU", func() {
				a.VMAXPS(n.x, n.floor, n.x) // gives the first operand if either is NaN
				a.either("Capped", func() {}, func() { a.VMINPS(n.x, n.cap, n.x) })
			}, func() {
				smooth.sigmoid(a, n.x, a.vec(11), a.vec(12), a.vec(13))
				a.VMULPS(a.vec(11), n.x, n.x)
			})
			a.store(n.x, a.element(rows[1], i))
		}, "Scale", "Shift")
	})
	f.kernel("gradientSums", "Norm", all, func(a *asm) {
		a.down([]string{"X", "DY"}, true, func(n normVectors, rows []cursor, i reg.Register) {
			n.accumulate(a, n.gradient(a, smooth, rows[1], i))
		}, "Mean", "Scale", "Shift")
	})
	f.kernel("gradient", "Norm", all, func(a *asm) {
		a.down([]string{"X", "DY", "Y", "Add"}, false, func(n normVectors, rows []cursor, i reg.Register) {
			g := n.gradient(a, smooth, rows[1], i)
			a.VFMADD213PS(n.offset, n.scale, g)
			a.VFMADD231PS(n.x, n.slope, g)
			a.unlessZero("Add", func() { a.addFrom(a.element(rows[3], i), g, n.x) })
			a.store(g, a.element(rows[2], i))
		}, "Mean", "Scale", "Shift", "Slope", "Offset")
	})
}

type normVectors struct {
	x, dy, y, sum, weighted, floor, mean, scale, shift, slope, offset, cap reg.Physical
}

// gradient returns DY times the activation's slope, and takes the mean from x.
func (n normVectors) gradient(a *asm, smooth silu, dy cursor, i reg.Register) reg.Physical {
	a.load(a.element(dy, i), n.dy)
	a.VMOVAPS(n.x, n.y)
	a.VFMADD213PS(n.shift, n.scale, n.y)
	a.either("SiLU", func() {
		a.either("Capped", func() {}, func() { a.zeroUnlessBelow(n.dy, n.y, n.cap, a.vec(11)) })
		a.above(n.y, n.floor, n.dy)
	}, func() {
		smooth.slope(a, n.y, a.vec(11), a.vec(12), a.vec(13))
		a.VMULPS(a.vec(11), n.dy, n.y)
	})
	a.VSUBPS(n.mean, n.x, n.x)
	return n.y
}

// accumulate multiplies and adds apart, because a chain of additions is the faster one.
func (n normVectors) accumulate(a *asm, v reg.Physical) {
	a.VADDPS(v, n.sum, n.sum)
	a.VMULPS(v, n.x, v)
	a.VADDPS(v, n.weighted, n.weighted)
}

// down emits the loops around body, which finds a vector of the first operand in x.
func (a *asm) down(operands []string, sums bool, body func(normVectors, []cursor, reg.Register), constants ...string) {
	v := a.vec
	n := normVectors{v(0), v(1), v(2), v(3), v(4), a.scalar("Floor", 5), v(6), v(7), v(8),
		v(9), v(10), a.constant(six, 14)}
	named := map[string]reg.Physical{"Mean": n.mean, "Scale": n.scale, "Shift": n.shift,
		"Slope": n.slope, "Offset": n.offset}
	var ahead []reg.Register // These prefetch the next block in the order of its addresses.
	for _, field := range operands {
		next := a.get(a.field(field).Offset(8))
		a.IMULQ(a.field("Rows"), next)
		a.step(field, next)
		ahead = append(ahead, next)
	}
	a.eachVector("Channels", func(i reg.Register) {
		for _, field := range constants {
			a.VMOVUPS(indexed(a.get(a.field(field)), i, 4), named[field])
		}
		a.zero(n.sum)
		a.zero(n.weighted)
		var rows []cursor
		for _, field := range operands {
			rows = append(rows, a.cursor(field))
		}
		a.repeat(a.get(a.field("Rows")), 1, func() {
			for _, next := range ahead {
				a.PREFETCHT1(at(next))
			}
			a.advance(a.elements(), ahead...)
			a.load(a.element(rows[0], i), n.x)
			body(n, rows, i)
			a.nextRow(rows...)
		})
		if sums {
			for j, field := range []string{"Sum", "Weighted"} {
				total := indexed(a.get(a.field(field)), i, 4)
				a.VADDPS(total, v(3+j), n.x)
				a.VMOVUPS(n.x, total)
			}
		}
	})
}
