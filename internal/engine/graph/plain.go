package graph

import (
	"fmt"
	"math"
	"slices"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/nasgpu/nasgpu/engine/arch"
)

// Do computes the operator in the plainest way. It defines what devices must match.
func (op *Op) Do(values ...G.Value) (G.Value, error) {
	in := make([][]float64, len(values))
	for i, v := range values {
		in[i] = floats(v)
	}
	out := make([]float64, max(1, op.shape.TotalSize()))
	if op.Layer == nil {
		op.loss(out, in)
	} else if err := op.layer(out, in); err != nil {
		return nil, err
	}
	if op.shape == nil {
		return G.NewF64(out[0]), nil
	}
	return dense(op.shape, out), nil
}

// layer computes a layer, or one of its gradients.
func (op *Op) layer(out []float64, in [][]float64) error {
	dy := in[len(in)-1]
	follow := func(operand, x, y int, weight float64) {
		switch op.Of {
		case Forward:
			out[y] += weight * in[operand][x]
		case operand:
			out[x] += weight * dy[y]
		}
	}
	//exhaustive:enforce
	switch op.Layer.Op {
	case arch.Conv, arch.Depthwise, arch.Dense:
		op.product(out, in)
	case arch.BatchNorm:
		op.norm(out, in)
	case arch.ReLU:
		op.activate(out, in, relu)
	case arch.ReLU6:
		op.activate(out, in, relu6)
	case arch.SiLU:
		op.activate(out, in, silu)
	case arch.MaxPool, arch.GlobalMax:
		op.maximumLinks(in[0], follow)
	case arch.AvgPool, arch.GlobalPool:
		op.averageLinks(follow)
	case arch.Dropout:
		op.dropoutLinks(len(in[0]), follow)
	case arch.Add:
		op.addLinks(in, follow)
	case arch.Concat:
		op.concatLinks(in, follow)
	default:
		return fmt.Errorf("layer %q: the reference cannot compute %q", op.Layer.Name, op.Layer.Op)
	}
	return nil
}

// dense copies values into a tensor. tensor.WithBacking would hide them from the garbage collector for a moment.
func dense(shape tensor.Shape, values []float64) *tensor.Dense {
	t := tensor.New(tensor.WithShape(shape...), tensor.Of(tensor.Float64))
	copy(t.Float64s(), values)
	return t
}

func floats(v G.Value) []float64 {
	if t, ok := v.(*tensor.Dense); ok {
		return t.Float64s()
	}
	return []float64{v.Data().(float64)}
}

// A cell is an input pixel that an output pixel sees through one tap of its window.
type cell struct{ pixel, tap int }

// windows visits each output pixel with the cells that it sees, in row order.
func (op *Op) windows(visit func(pixel int, cells []cell)) {
	in, out, w := op.Layer.In[0].Out, op.Layer.Out, op.Layer.Window()
	var cells []cell
	for pixel := range op.graph.Batch * out.H * out.W {
		image, row, column := pixel/(out.H*out.W), pixel/out.W%out.H, pixel%out.W
		cells = cells[:0]
		for tap := range w.KH * w.KW {
			y, x := row*w.Stride-w.Top+tap/w.KW, column*w.Stride-w.Left+tap%w.KW
			if y >= 0 && y < in.H && x >= 0 && x < in.W {
				cells = append(cells, cell{(image*in.H+y)*in.W + x, tap})
			}
		}
		visit(pixel, cells)
	}
}

// product computes a convolution or dense layer, or one of their gradients.
func (op *Op) product(out []float64, in [][]float64) {
	x, w, dy := in[0], in[1], in[len(in)-1]
	channels, filters := op.Layer.In[0].Out.C, op.Layer.Out.C
	groups := max(op.Layer.Groups, 1)
	filterStep, tapStep := len(w)/filters, channels/groups // in the weights
	if op.Layer.Op == arch.Depthwise {
		groups, filterStep, tapStep = channels, 1, channels
	}
	seen := channels / groups // by each filter
	op.windows(func(pixel int, cells []cell) {
		for k := range filters {
			y := pixel*filters + k
			if op.Layer.Op == arch.Dense && op.Of == Forward {
				out[y] = in[2][k]
			} else if op.Of == 2 {
				out[k] += dy[y]
				continue
			}
			for _, cell := range cells {
				xi, wi := cell.pixel*channels+k/(filters/groups)*seen, k*filterStep+cell.tap*tapStep
				for c := range seen {
					switch op.Of {
					case Forward:
						out[y] += x[xi+c] * w[wi+c]
					case 0:
						out[xi+c] += dy[y] * w[wi+c]
					case 1:
						out[wi+c] += dy[y] * x[xi+c]
					}
				}
			}
		}
	})
}

// activate applies a function, which returns its value and its slope, or that function's gradient.
func (op *Op) activate(out []float64, in [][]float64, f func(x float64) (y, slope float64)) {
	for i, x := range in[0] {
		y, slope := f(x)
		if op.Of != Forward {
			y = slope * in[1][i]
		}
		out[i] = y
	}
}

func relu(x float64) (y, slope float64) {
	if x <= 0 {
		return 0, 0
	}
	return x, 1
}

func relu6(x float64) (y, slope float64) {
	if x >= 6 {
		return 6, 0
	}
	return relu(x)
}

func silu(x float64) (y, slope float64) {
	sigmoid := 1 / (1 + math.Exp(-x))
	return x * sigmoid, sigmoid * (1 + x*(1-sigmoid))
}

// moments returns the mean and biased variance of channel c.
func moments(x []float64, c, channels int) (mean, variance float64) {
	rows := float64(len(x) / channels)
	for i := c; i < len(x); i += channels {
		mean += x[i] / rows
	}
	for i := c; i < len(x); i += channels {
		variance += (x[i] - mean) * (x[i] - mean) / rows
	}
	return mean, variance
}

// norm computes batch normalisation or one of its gradients.
func (op *Op) norm(out []float64, in [][]float64) {
	x, gain, shift, dy := in[0], in[1], in[2], in[len(in)-1]
	channels := len(gain)
	rows := float64(len(x) / channels)
	for c := range channels {
		mean, variance := in[3][c], in[4][c]
		if op.graph.Training && !op.Layer.Frozen {
			mean, variance = moments(x, c, channels)
		}
		deviation := math.Sqrt(variance + arch.NormEpsilon)
		var dGain, dShift float64
		for i := c; i < len(x); i += channels {
			normal := (x[i] - mean) / deviation
			if op.Of == Forward {
				out[i] = gain[c]*normal + shift[c]
			} else {
				dGain, dShift = dGain+dy[i]*normal, dShift+dy[i]
			}
		}
		switch op.Of {
		case 0:
			for i := c; i < len(x); i += channels {
				out[i] = gain[c] / deviation * (dy[i] - (dShift+dGain*(x[i]-mean)/deviation)/rows)
			}
		case 1:
			out[c] = dGain
		case 2:
			out[c] = dShift
		}
	}
}

// loss computes the batch's mean softmax cross-entropy, or its gradient. An example's targets sum to its weight.
func (op *Op) loss(out []float64, in [][]float64) {
	batch, classes := float64(op.graph.Batch), len(in[0])/op.graph.Batch
	for n := range op.graph.Batch {
		logits, targets := in[0][n*classes:][:classes], in[1][n*classes:][:classes]
		top, total, weight := slices.Max(logits), 0.0, 0.0
		for k, logit := range logits {
			total += math.Exp(logit - top)
			weight += targets[k]
		}
		for k, logit := range logits {
			logP := logit - top - math.Log(total)
			if op.Of == Forward {
				out[0] -= targets[k] * logP / batch
			} else {
				out[n*classes+k] = in[2][0] * (weight*math.Exp(logP) - targets[k]) / batch
			}
		}
	}
}
