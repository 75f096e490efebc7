package cpu

import (
	"unsafe"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

// A dense layer's weights can be far larger than any cache, so training packs them a slab at a time, as they stream by.
const (
	slabInputs  = 1024
	slabOutputs = 64
)

// stripBytes is the private memory that transposeWeights needs.
const stripBytes = 16 * slabInputs * 2

// transposeWeights makes a product's second operand, a row of words per depth, from rows of float32 along depth.
func transposeWeights(k simd.Kernels, to, from simd.Rows, rows, depth int, strip unsafe.Pointer) {
	lanes := k.ISA.Lanes()
	for r := 0; r < rows; r += lanes {
		for d := 0; d < depth; d += slabInputs {
			p := simd.Pack{From: shifted(from.From(r), 4*d), Rows: lanes, Columns: min(slabInputs, depth-d)}
			if k.BF16 {
				p.To = simd.Rows{At: strip, Stride: 2 * p.Columns}
				k.Narrow(&p)
				p.From, p.Columns = p.To, p.Columns/2
			}
			p.To = shifted(to.From(d/perWord(k)), 4*r)
			k.Transpose(&p)
		}
	}
}

// shifted returns rows that start some bytes further along.
func shifted(r simd.Rows, bytes int) simd.Rows {
	return simd.Rows{At: simd.Offset(r.At, bytes), Stride: r.Stride}
}

func (c *compiler) dense(s *plan.Dense) {
	k, in, out, x, y := c.kernels, s.X.C, s.Y.C, c.pixels(s.X), c.pixels(s.Y)
	weights, bias := c.matrix(engine.Weights, s.W), simd.Rows{At: address(c.values(engine.Weights, s.Bias))}
	slabs, blocks := ints.CeilDiv(in, slabInputs), ints.CeilDiv(out, slabOutputs)
	parts := min(slabs, ints.CeilDiv(maxParts, blocks))
	sums := c.scratch.rows(parts, s.Y.N*out*4)
	size, strip := k.ElementBytes(), c.private(stripBytes)
	var packed simd.Rows // a slab for each worker in training, and otherwise every slab
	slabBytes := min(in, slabInputs) * min(out, slabOutputs) * size
	pack := func(worker, row, block, slab int) {
		column, width := piece(out, slabOutputs, block)
		first, depth := piece(in, slabInputs, slab)
		transposeWeights(k, simd.Rows{At: packed.Row(row), Stride: 4 * width},
			shifted(weights.From(column), 4*first), width, depth, strip.Row(worker))
	}
	if s.Training {
		packed = c.private(slabBytes)
	} else {
		packed = c.fixed.rows(slabs*blocks, slabBytes)
		c.prepare("dense", exactly(slabs*blocks), func(worker, i int) { pack(worker, i, i/slabs, i%slabs) })
	}
	c.add("dense", exactly(parts*blocks), func(worker, i int) {
		part, block := i/blocks, i%blocks
		column, width := piece(out, slabOutputs, block)
		p := simd.Product{
			C: unsafe.Add(sums.Row(part), 4*column), M: c.batch(), N: width, Segments: 1,
			ARow: x.Stride, CRow: 4 * out, AStep: 4, BStep: 4 * width, Float: true,
		}
		for slab, end := share(slabs, parts, part); slab < end; slab++ {
			row := block*slabs + slab
			if s.Training {
				row = worker
				pack(worker, row, block, slab)
			}
			first, depth := piece(in, slabInputs, slab)
			p.A, p.B, p.K = unsafe.Add(x.At, first*size), packed.Row(row), depth/perWord(k)
			k.Multiply(&p)
			p.Add = p.C
		}
	})
	c.add("dense", c.batch, func(_, n int) {
		row := simd.Rows{At: unsafe.Add(sums.At, 4*n*out)}
		sumParts(k, row, 1, out, parts, sums.Stride)
		k.Float().Pointwise(&simd.Pointwise{X: row, Add: bias, Y: row, Rows: 1, Channels: out})
		k.Narrow(&simd.Pack{From: row, To: y.From(n), Rows: 1, Columns: out})
	})
}

func (c *compiler) denseGrad(s *plan.DenseGrad) {
	const kind, packedWords = "dense gradient", 1 << 14
	k, images, in, out := c.kernels, s.DY.N, s.Of.X.C, s.DY.C
	x, dx, dy, size := c.pixels(s.Of.X), c.pixels(s.DX), c.pixels(s.DY), k.ElementBytes()
	weights, gradients := c.matrix(engine.Weights, s.Of.W), c.matrix(engine.Gradients, s.Of.W)
	bias, depth := c.values(engine.Gradients, s.Of.Bias), ints.CeilDiv(images, perWord(k))
	dyWords := c.scratch.rows(depth, 4*out)
	c.add(kind, exactly(1), func(_, _ int) {
		k.Words(&simd.Pack{From: dy, To: dyWords, Rows: images, Columns: out})
		clear(bias)
		for n := range images {
			for i := range bias {
				bias[i] += k.Load(dy.Row(n), i)
			}
		}
	})
	tallest := max(depth, out/perWord(k))
	slab := min(slabInputs, ints.RoundUp(ints.CeilDiv(packedWords, tallest), slabOutputs))
	stride := 4*slab + cacheLine // rows a power of two apart would share the cache's sets
	packed := c.private(tallest * stride)
	c.add(kind, exactly(ints.CeilDiv(in, slab)), func(worker, i int) {
		first, width := piece(in, slab, i)
		b := simd.Rows{At: packed.Row(worker), Stride: stride}
		k.Words(&simd.Pack{From: shifted(x, first*size), To: b, Rows: images, Columns: width})
		k.Multiply(&simd.Product{
			A: dyWords.At, B: b.At, C: unsafe.Add(gradients.At, 4*first), M: out, N: width, K: depth, Segments: 1,
			ARow: 4, CRow: gradients.Stride, AStep: dyWords.Stride, BStep: stride, Float: true,
			Next: simd.Next{shifted(weights, 4*first).Prefetch(0, out, 4*width),
				shifted(dx, first*size).Prefetch(0, images, width*size)},
		})
		if dx.At == nil {
			return
		}
		k.Words(&simd.Pack{From: shifted(weights, 4*first), To: b, Rows: out, Columns: width, Float: true})
		k.Multiply(&simd.Product{
			A: dy.At, B: b.At, C: unsafe.Add(dx.At, first*size), M: images, N: width, K: out / perWord(k), Segments: 1,
			ARow: dy.Stride, CRow: dx.Stride, AStep: 4, BStep: stride,
			Next: simd.Next{shifted(gradients, 4*(first+width)).Prefetch(0, out, 4*width),
				shifted(x, (first+width)*size).Prefetch(0, images, width*size)},
		})
	})
}
