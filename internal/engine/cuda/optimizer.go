//go:build gpu

package cuda

import (
	"math"
	"slices"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/engine/cuda/cudnn"
	"github.com/nasgpu/nasgpu/internal/ints"
)

// update takes all its parameters in one launch.
func (s *session) update(t *plan.Update) task {
	params := s.plan.Params
	rates := slices.Repeat([]float32{-1}, params.Len/plan.ParamAlignment)
	for _, p := range t.Params {
		for i := range ints.CeilDiv(p.Len(), plan.ParamAlignment) {
			rates[p.Offset/plan.ParamAlignment+i] = p.Rate
		}
	}
	return s.launch("optimise", threadPerItem(params.Trained/8),
		in(s.cursor), out(s.weights), out(s.rounded), in(s.gradients),
		out(s.moment1), out(s.moment2), constant(s, rates), plan.ParamAlignment, params.Matrices, params.Trained,
		t.Momentum, t.Decay, plan.AdamBeta2, plan.AdamEpsilon)
}

func (s *session) momentum(t *plan.Momentum) []task {
	count, y, squares := values(t.Y), s.view(t.Y), s.buffer(t.Keep)
	return []task{
		s.launch("momentum", threadPerItem(count/8), in(s.value(t.W)), in(s.gradient(t.W)), out(part(s.moment1, t.W, 4)),
			out(y), out(squares), count, plan.MuonMomentum),
		s.launch("normalise", threadPerItem(count/8), out(y), in(squares), count, plan.MuonEpsilon),
	}
}

func (s *session) blend(t *plan.Blend) task {
	return s.launch("blend", threadPerItem(values(t.Y)/8), in(s.view(t.A)), in(s.view(t.B)), out(s.view(t.Y)),
		t.Y.C, t.ScaleA, t.ScaleB, t.Diagonal)
}

func (s *session) descend(t *plan.Descend) task {
	w, count, rounded := t.Of.W, values(t.X), span{}
	if s.device.bf16() {
		rounded = s.matrix(w)
	}
	return s.launch("descend", threadPerItem(count/8), in(s.cursor), out(s.value(w)), out(rounded), in(s.view(t.X)),
		in(s.buffer(t.Of.Keep)), count, math.Sqrt(float64(w.Out.Real)), plan.MuonEpsilon)
}

// asConv names a product's matrices as the tensors of a 1x1 convolution, each pass of which is one of the forms.
func asConv(t *plan.Product) (x, w, y plan.View, pass cudnn.Pass) {
	switch t.Form {
	case plan.ABt:
		return t.A, t.B, t.Y, cudnn.Forward
	case plan.AtB:
		return t.B, t.Y, t.A, cudnn.Weights
	default:
		return t.Y, t.B, t.A, cudnn.Data
	}
}

// productAsConv returns the convolution and the pass by which cuDNN computes a product in fp32.
func productAsConv(t *plan.Product) (*plan.Conv, cudnn.Pass) {
	x, _, y, pass := asConv(t)
	return &plan.Conv{Work: t.Work, Window: arch.Window{KH: 1, KW: 1, Stride: 1}, X: x, Y: y}, pass
}

func (s *session) product(t *plan.Product) task {
	if !s.device.bf16() {
		conv, pass := productAsConv(t)
		x, w, y, _ := asConv(t)
		scratch := s.buffer(t.Scratch)
		return s.pass(conv, pass, s.view(x), s.view(w), s.view(y), &scratch)
	}
	kernel := [...]string{plan.AB: "product_ab", plan.ABt: "product_abt", plan.AtB: "product_atb"}[t.Form]
	return s.launch(kernel, productShape(t.Y.N, t.Y.C, 1, 1), in(s.view(t.A)), in(s.view(t.B)), out(s.view(t.Y)),
		t.Y.N, t.Y.C, t.Depth())
}
