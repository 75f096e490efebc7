//go:build gpu

package cuda

import (
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/engine/cuda/cudnn"
	"github.com/nasgpu/nasgpu/internal/engine/cuda/driver"
	"github.com/nasgpu/nasgpu/internal/ints"
)

// productShape returns the launch for a batch of m x n products of real (1 plane) or complex (2) matrices.
func productShape(m, n, batch, planes int) launchConfig {
	const stages, operands, tileBytes = 3, 2, 64 * 32 * 2
	grid := driver.Dim{X: ints.CeilDiv(m, 64) * ints.CeilDiv(n, 64), Y: batch}
	return launchConfig{grid: grid, threads: 128, shared: stages * operands * planes * tileBytes}
}

// In fp32 a dense layer is a 1x1 convolution for cuDNN.
func denseAsConv(t *plan.Dense) *plan.Conv {
	return &plan.Conv{Work: t.Work, Window: arch.Window{KH: 1, KW: 1, Stride: 1}, X: t.X, Y: t.Y, W: t.W}
}

func denseGradAsConv(t *plan.DenseGrad) *plan.ConvGrad {
	return &plan.ConvGrad{Work: t.Work, Of: denseAsConv(t.Of), DY: t.DY, DX: t.DX}
}

// denseSplit cuts a dense layer's inputs into enough runs to fill the card. An
// inception network's has half a million inputs and only a couple of output tiles.
func (d *Device) denseSplit(t *plan.Dense) (splits, run int) {
	if !d.bf16() {
		return 1, t.X.C
	}
	tiles := productShape(t.Y.N, t.Y.C, 1, 1).grid.X
	run = 32 * max(8, ints.CeilDiv(t.X.C, 32*ints.CeilDiv(4*d.card.SMs, tiles)))
	return ints.CeilDiv(t.X.C, run), run
}

func (d *Device) denseNeeds(t *plan.Dense) (needs plan.Needs, err error) {
	if !d.bf16() {
		needs, err = d.workspace(denseAsConv(t), cudnn.Forward)
	}
	splits, _ := d.denseSplit(t)
	needs.Scratch += aligned(4 * splits * values(t.Y))
	return needs, err
}

func (s *session) dense(t *plan.Dense) []task {
	splits, run := s.device.denseSplit(t)
	scratch, size := s.buffer(t.Scratch), aligned(4*splits*values(t.Y))
	parts, workspace := scratch.slice(0, size), scratch.slice(size, scratch.bytes-size)
	var product task
	if s.device.bf16() {
		product = s.launch("dense_forward", productShape(t.Y.N, t.Y.C, splits, 1),
			in(s.view(t.X)), in(s.matrix(t.W)), out(parts), t.Y.N, t.Y.C, t.X.C, run)
	} else {
		product = s.pass(denseAsConv(t), cudnn.Forward, s.view(t.X), s.matrix(t.W), parts, &workspace)
	}
	finish := s.launch("finish_dense", threadPerItem(values(t.Y)/8*32),
		in(parts), in(s.value(t.Bias)), out(s.view(t.Y)), splits, values(t.Y), t.Y.C)
	return []task{product, finish}
}

func (s *session) denseGrad(t *plan.DenseGrad) []task {
	of, dy := t.Of, s.view(t.DY)
	batch, ins, outs := of.X.N, of.X.C, of.Y.C
	tasks := []task{s.launch("bias_gradient", threadPerItem(32*outs), in(dy), out(s.gradient(of.Bias)), batch, outs)}
	if !s.device.bf16() {
		return append(tasks, s.convGrad(denseGradAsConv(t))...)
	}
	if t.DX.Present() {
		tasks = append(tasks, s.launch("product_ab", productShape(batch, ins, 1, 1),
			in(dy), in(s.matrix(of.W)), out(s.view(t.DX)), batch, ins, outs))
	}
	return append(tasks, s.launch("product_atb", productShape(outs, ins, 1, 1),
		in(dy), in(s.view(of.X)), out(s.gradient(of.W)), outs, ins, batch))
}
