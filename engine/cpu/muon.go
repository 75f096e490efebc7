package cpu

import (
	"math"
	"unsafe"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

const muonKind = "Muon"

// runs returns how many tasks stream through a matrix.
func runs(v plan.View) int { return ints.CeilDiv(v.N*v.C, taskValues) }

// eachRun appends a phase that streams through the values of a matrix.
func (c *compiler) eachRun(v plan.View, do func(worker, run, first, n int)) {
	c.add(muonKind, exactly(runs(v)), func(worker, i int) {
		first, n := piece(v.N*v.C, taskValues, i)
		do(worker, i, first, n)
	})
}

// element returns the address of a matrix's value i.
func (c *compiler) element(v plan.View, i int) unsafe.Pointer {
	return unsafe.Add(c.arena, v.Buffer.Offset+i*c.kernels.ElementBytes())
}

func (c *compiler) momentum(s *plan.Momentum) {
	k, ahead := c.kernels, c.private(4*taskValues)
	weights, gradients := c.values(engine.Weights, s.W), c.values(engine.Gradients, s.W)
	velocities := c.values(engine.Moment1, s.W)
	weightSquares, squares := c.keep.floats(runs(s.Y)), c.scratch.floats(runs(s.Y))
	c.eachRun(s.Y, func(worker, run, first, n int) {
		g, m, direction := address(gradients[first:]), address(velocities[first:]), floats(ahead.Row(worker), n)
		for _, to := range [...]unsafe.Pointer{m, address(direction)} {
			k.Float().Blend(&simd.Blend{A: g, B: m, Y: to, Count: n, ScaleA: 1, ScaleB: plan.MuonMomentum})
		}
		narrow(k, simd.Rows{At: c.element(s.Y, first)}, direction)
		squares[run], weightSquares[run] = sumOfSquares(k, direction), sumOfSquares(k, weights[first:][:n])
	})
	c.eachRun(s.Y, func(_, _, first, n int) {
		y := c.element(s.Y, first)
		k.Blend(&simd.Blend{A: y, B: y, Y: y, Count: n, ScaleA: inverseNorm(squares)})
	})
}

func (c *compiler) descend(s *plan.Descend) {
	kept, weights := c.space(s.Of.Keep), c.values(engine.Weights, s.Of.W)
	squares, norm := kept.floats(runs(s.X)), float32(math.Sqrt(float64(s.Of.W.Out.Real)))
	c.eachRun(s.X, func(_, _, first, n int) {
		w := address(weights[first:])
		c.kernels.Blend(&simd.Blend{
			A: w, B: c.element(s.X, first), Y: w, Count: n, Float: true,
			ScaleA: norm * inverseNorm(squares), ScaleB: -c.step.Rate,
		})
	})
}

// sumOfSquares takes whole vectors of values.
func sumOfSquares(k simd.Kernels, values []float32) (total float32) {
	var zeros, sums, squares [16]float32
	lanes := k.ISA.Lanes()
	k.Float().Moments(&simd.Norm{
		X: simd.Rows{At: address(values), Stride: 4 * lanes}, Rows: len(values) / lanes, Channels: lanes,
		Mean: zeros[:], Sum: sums[:], Weighted: squares[:],
	})
	for _, square := range squares {
		total += square
	}
	return total
}

func inverseNorm(squares []float32) float32 {
	total := 0.0
	for _, square := range squares {
		total += float64(square)
	}
	return float32(1 / (math.Sqrt(total) + plan.MuonEpsilon))
}

func (c *compiler) blend(s *plan.Blend) {
	k, side := c.kernels, s.Y.C
	c.eachRun(s.Y, func(_, _, first, n int) {
		y := c.element(s.Y, first)
		a, b := c.element(s.A, first), c.element(s.B, first)
		k.Blend(&simd.Blend{A: a, B: b, Y: y, Count: n, ScaleA: s.ScaleA, ScaleB: s.ScaleB})
		for i := ints.RoundUp(first, side+1) - first; i < n; i += side + 1 {
			k.Store(y, i, k.Load(y, i)+s.Diagonal)
		}
	})
}

// product's task is a block of the result. It packs its own columns of B into words.
func (c *compiler) product(s *plan.Product) {
	const blockRows, blockColumns = 264, 64
	k, a, b, y, size := c.kernels, c.pixels(s.A), c.pixels(s.B), c.pixels(s.Y), c.kernels.ElementBytes()
	depth, across := s.Depth(), ints.CeilDiv(s.Y.C, blockColumns)
	var aWords simd.Rows
	if s.Form == plan.AtB {
		aWords = c.private(depth * blockRows * size)
	}
	words, bWords := depth/perWord(k), c.private(depth*blockColumns*size)
	c.add(muonKind, exactly(ints.CeilDiv(s.Y.N, blockRows)*across), func(worker, i int) {
		row, rows := piece(s.Y.N, blockRows, i/across)
		column, columns := piece(s.Y.C, blockColumns, i%across)
		packed := simd.Rows{At: bWords.Row(worker), Stride: 4 * columns}
		if s.Form == plan.ABt {
			k.Transpose(&simd.Pack{From: b.From(column), To: packed, Rows: columns, Columns: words})
		} else {
			k.Words(&simd.Pack{From: shifted(b, column*size), To: packed, Rows: depth, Columns: columns})
		}
		p := simd.Product{
			B: packed.At, C: unsafe.Add(y.Row(row), column*size), M: rows, N: columns, K: words, Segments: 1,
			BStep: packed.Stride, CRow: y.Stride,
		}
		if s.Form == plan.AtB {
			p.A, p.ARow, p.AStep = aWords.Row(worker), 4, 4*rows
			to := simd.Rows{At: p.A, Stride: p.AStep}
			k.Words(&simd.Pack{From: shifted(a, row*size), To: to, Rows: depth, Columns: rows})
		} else {
			p.A, p.ARow, p.AStep = a.Row(row), a.Stride, 4
		}
		k.Multiply(&p)
	})
}
