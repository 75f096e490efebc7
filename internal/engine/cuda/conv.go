//go:build gpu

package cuda

import (
	"fmt"

	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/engine/cuda/cudnn"
)

func (d *Device) problem(c *plan.Conv, pass cudnn.Pass) cudnn.Problem {
	return cudnn.Problem{
		Pass: pass, N: c.X.N, H: c.X.H, W: c.X.W, C: c.X.C, K: c.Y.C, KH: c.KH, KW: c.KW, Stride: c.Stride,
		Top: c.Top, Left: c.Left,
		BF16: d.bf16(), Deterministic: d.Deterministic,
	}
}

// workspace returns the bytes that cuDNN wants for these passes, each apart from the others.
func (d *Device) workspace(c *plan.Conv, passes ...cudnn.Pass) (plan.Needs, error) {
	var needs plan.Needs
	err := d.withStream(func(l *pooledStream) error {
		for _, pass := range passes {
			cached, err := d.planFor(l, d.problem(c, pass))
			if err != nil {
				return err
			}
			needs.Scratch += aligned(cached.Workspace)
			if err := d.plans.release(cached); err != nil {
				return err
			}
		}
		return nil
	})
	return needs, err
}

func (d *Device) convNeeds(c *plan.Conv) (plan.Needs, error) {
	if c.Depthwise {
		return plan.Needs{}, nil
	}
	if f, ok := d.chooseDFT(c); ok {
		return f.needs(), nil
	}
	return d.workspace(c, cudnn.Forward)
}

func (d *Device) convGradNeeds(g *plan.ConvGrad) (plan.Needs, error) {
	if g.Of.Depthwise {
		return plan.Needs{Scratch: shareBytes(d.tapGrid(g.Of))}, nil
	}
	if f, ok := d.chooseDFT(g.Of); ok {
		return plan.Needs{Scratch: sizeOf(f.gradientScratch(g)...)}, nil
	}
	if g.DX.Present() {
		return d.workspace(g.Of, cudnn.Data, cudnn.Weights)
	}
	return d.workspace(g.Of, cudnn.Weights)
}

// pass returns the task that runs one pass through cuDNN. It takes its workspace from the front of scratch.
func (s *session) pass(c *plan.Conv, pass cudnn.Pass, x, w, y span, scratch *span) task {
	if s.err != nil {
		return task{}
	}
	var cached *cachedPlan
	if cached, s.err = s.device.planFor(s.pooledStream, s.device.problem(c, pass)); s.err != nil {
		return task{}
	}
	s.held = append(s.held, cached)
	size := aligned(cached.Workspace)
	if size > scratch.bytes {
		s.err = fmt.Errorf("layer %q was planned for another device", c.Layer)
	}
	workspace := scratch.carve(size)[0]
	*scratch = scratch.slice(size, scratch.bytes-size)
	t := task{queue: func() error { return s.handle.Run(cached.Plan, x.at, w.at, y.at, workspace.at) }}
	switch pass {
	case cudnn.Forward:
		t.kind, t.reads, t.writes = "cudnn_forward", []span{x, w}, []span{y, workspace}
	case cudnn.Data:
		t.kind, t.reads, t.writes = "cudnn_data", []span{y, w}, []span{x, workspace}
	case cudnn.Weights:
		t.kind, t.reads, t.writes = "cudnn_weights", []span{x, y}, []span{w, workspace}
	}
	return t
}

// plus appends to tasks, if add is present, the one that adds it to y.
func (s *session) plus(y, add plan.View, tasks ...task) []task {
	if add.Present() {
		tasks = append(tasks, s.pointwise(&plan.Pointwise{X: add, Add: y, Y: y}))
	}
	return tasks
}

// conv returns a convolution's tasks. If it has a Fixed buffer, the first task alone fills that.
func (s *session) conv(c *plan.Conv) []task {
	if c.Depthwise {
		return []task{s.depthwise(c)}
	}
	if f, ok := s.device.chooseDFT(c); ok {
		return s.dftConv(f)
	}
	scratch := s.buffer(c.Scratch)
	return s.plus(c.Y, c.Add, s.pass(c, cudnn.Forward, s.view(c.X), s.matrix(c.W), s.view(c.Y), &scratch))
}

func (s *session) convGrad(g *plan.ConvGrad) (tasks []task) {
	c := g.Of
	if c.Depthwise {
		return s.depthwiseGrad(g)
	}
	if f, ok := s.device.chooseDFT(c); ok {
		return s.dftConvGrad(f, g)
	}
	scratch := s.buffer(g.Scratch)
	if g.DX.Present() {
		tasks = s.plus(g.DX, g.Add, s.pass(c, cudnn.Data, s.view(g.DX), s.matrix(c.W), s.view(g.DY), &scratch))
	}
	return append(tasks, s.pass(c, cudnn.Weights, s.view(c.X), s.gradient(c.W), s.view(g.DY), &scratch))
}
