package graph

import "github.com/nasgpu/nasgpu/internal/engine/random"

// A link is one term, output[y] += weight * in[operand][x], of a layer that only moves and scales values.
// The same terms, read backwards, give the layer's gradients.
type link func(operand, x, y int, weight float64)

func (op *Op) addLinks(in [][]float64, visit link) {
	for operand := range op.Layer.In {
		for i := range in[operand] {
			visit(operand, i, i, 1)
		}
	}
}

func (op *Op) concatLinks(in [][]float64, visit link) {
	first := 0
	for operand, source := range op.Layer.In {
		for i := range in[operand] {
			visit(operand, i, i/source.Out.C*op.Layer.Out.C+first+i%source.Out.C, 1)
		}
		first += source.Out.C
	}
}

func (op *Op) dropoutLinks(values int, visit link) {
	key, threshold := random.Key(op.graph.Seed, op.Layer.ID), random.Threshold(op.Layer.Rate)
	for i := range values {
		if !op.graph.Training {
			visit(0, i, i, 1)
		} else if random.Keep(key, uint32(i), threshold) {
			visit(0, i, i, 1/(1-op.Layer.Rate))
		}
	}
}

func (op *Op) averageLinks(visit link) {
	channels := op.Layer.Out.C
	op.windows(func(pixel int, cells []cell) {
		for c := range channels {
			for _, cell := range cells {
				visit(0, cell.pixel*channels+c, pixel*channels+c, 1/float64(len(cells)))
			}
		}
	})
}

// maximumLinks links each output to the first largest cell of its window in x.
func (op *Op) maximumLinks(x []float64, visit link) {
	channels := op.Layer.Out.C
	op.windows(func(pixel int, cells []cell) {
		for c := range channels {
			best := cells[0].pixel*channels + c
			for _, cell := range cells {
				if i := cell.pixel*channels + c; x[i] > x[best] {
					best = i
				}
			}
			visit(0, best, pixel*channels+c, 1)
		}
	})
}
