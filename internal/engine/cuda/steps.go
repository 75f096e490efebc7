//go:build gpu

package cuda

import (
	"errors"
	"fmt"
	"math"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/engine/cuda/driver"
	"github.com/nasgpu/nasgpu/internal/engine/random"
	"github.com/nasgpu/nasgpu/internal/ints"
)

func values(v plan.View) int { return v.Rows() * v.C }

// Needs implements plan.Target.
func (d *Device) Needs(step plan.Step) (plan.Needs, error) {
	_, writes := step.Operands()
	if len(writes) > 0 && values(writes[0]) > math.MaxInt32 {
		return plan.Needs{}, fmt.Errorf("%w: a batch of its maps has over 2^31 values; try a smaller --batch",
			engine.ErrNoMemory)
	}
	switch s := step.(type) {
	case *plan.Conv:
		return d.convNeeds(s)
	case *plan.ConvGrad:
		return d.convGradNeeds(s)
	case *plan.Dense:
		return d.denseNeeds(s)
	case *plan.DenseGrad:
		if !d.bf16() {
			return d.convGradNeeds(denseGradAsConv(s))
		}
	case *plan.Norm:
		if s.Training {
			return plan.Needs{Scratch: shareBytes(d.columnGrid(s.X)), Keep: 4 * 4 * s.X.C}, nil
		}
	case *plan.NormGrad:
		return plan.Needs{Scratch: shareBytes(d.columnGrid(s.DY))}, nil
	case *plan.Pool:
		if s.Max && s.Training {
			return plan.Needs{Keep: 2 * values(s.Y), Replaces: true}, nil
		}
	case *plan.Momentum:
		return plan.Needs{Keep: 2 * 4 * threadPerItem(values(s.Y)/8).grid.X}, nil
	case *plan.Product:
		if !d.bf16() {
			return d.workspace(productAsConv(s))
		}
	case *plan.Feed, *plan.Output, *plan.PoolGrad, *plan.Pointwise, *plan.Update, *plan.Blend, *plan.Descend, *plan.Mask:
	default:
		return plan.Needs{}, noKernel(step)
	}
	return plan.Needs{}, nil
}

func noKernel(step plan.Step) error { return fmt.Errorf("the GPU has no kernel for a %T", step) }

// compile turns steps into launches. A failure is kept in s.err.
func (s *session) compile(steps []plan.Step) (p program) {
	for _, step := range steps {
		var tasks []task
		switch t := step.(type) {
		case *plan.Feed:
			y := t.Y
			tasks = append(tasks, s.launch("feed", threadPerItem(values(y)/8), out(s.cursor), out(s.view(y)),
				constant(s, s.plan.Mean), constant(s, s.plan.Std), y.N, y.H, y.W, y.C, s.plan.Network.Input.C))
		case *plan.Output:
			tasks = append(tasks, s.output(t))
		case *plan.Conv:
			tasks = s.conv(t)
			if t.Fixed != nil {
				p.prepare, tasks = append(p.prepare, tasks[0]), tasks[1:]
			}
		case *plan.ConvGrad:
			tasks = s.convGrad(t)
		case *plan.Mask:
			tasks = append(tasks, s.mask(t))
		case *plan.Dense:
			tasks = s.dense(t)
		case *plan.DenseGrad:
			tasks = s.denseGrad(t)
		case *plan.Norm:
			tasks = s.norm(t)
		case *plan.NormGrad:
			tasks = s.normGrad(t)
		case *plan.Pool:
			tasks = append(tasks, s.pool(t))
		case *plan.PoolGrad:
			tasks = append(tasks, s.poolGrad(t))
		case *plan.Pointwise:
			tasks = append(tasks, s.pointwise(t))
		case *plan.Update:
			tasks = append(tasks, s.update(t))
		case *plan.Momentum:
			tasks = s.momentum(t)
		case *plan.Product:
			tasks = append(tasks, s.product(t))
		case *plan.Blend:
			tasks = append(tasks, s.blend(t))
		case *plan.Descend:
			tasks = append(tasks, s.descend(t))
		default:
			s.err = errors.Join(s.err, noKernel(step))
		}
		p.tasks = append(p.tasks, tasks...)
	}
	return p
}

func (s *session) output(t *plan.Output) task {
	var weights driver.Ptr
	if s.plan.ClassWeights != nil {
		weights = constant(s, s.plan.ClassWeights)
	}
	return s.launch("output", threadPerItem(32*t.X.N), in(s.cursor), in(s.view(t.X)), out(s.view(t.DX)),
		t.X.N, t.X.C, t.Classes, s.plan.Smoothing, weights)
}

func (s *session) pointwise(t *plan.Pointwise) task {
	var drop plan.Drop
	var index driver.Ptr
	if t.Drop != nil {
		drop, index = *t.Drop, constant(s, t.Drop.Channels.Index)
	}
	return s.launch("pointwise", threadPerItem(values(t.Y)/8),
		in(s.view(t.X)), t.X.Stride, in(s.view(t.Gate)), t.Gate.Stride, int(t.Gating),
		in(s.view(t.Add)), t.Add.Stride, out(s.view(t.Y)), t.Y.Stride, t.Y.Rows(), t.Y.C,
		in(s.cursor), index, drop.Channels.Real, drop.Layer, random.Threshold(drop.Rate), 1/(1-drop.Rate))
}

// The phases of batch norm's kernels.
const (
	sumPhase   = 1
	applyPhase = 2
)

// activations holds the kernels' numbers for Norm.Activation; none is 0.
var activations = map[arch.Op]int{arch.ReLU: 1, arch.SiLU: 2, arch.ReLU6: 3}

// columnGrid shares a map among blocks of 32 channels and bands of 64 rows. Short maps get one
// block per 32 channels, which saves a launch; tall ones get enough blocks to fill the card once.
func (d *Device) columnGrid(v plan.View) driver.Dim {
	grid := driver.Dim{X: ints.CeilDiv(v.C, 32), Y: 1}
	if bands := ints.CeilDiv(v.Rows(), 64); bands > 16 {
		grid.Y = max(1, min(bands/4, 2*d.card.SMs/grid.X))
	}
	return grid
}

func shareBytes(grid driver.Dim) int { return grid.X * grid.Y * max(grid.Z, 1) * 64 * 4 }

// phased launches a kernel for each phase, or for both at once if no block needs another's sums.
func (s *session) phased(kernel string, grid driver.Dim, sums bool, args ...any) []task {
	size := launchConfig{grid: grid, threads: 256}
	launch := func(phases int) task { return s.launch(kernel, size, append([]any{phases}, args...)...) }
	switch {
	case !sums:
		return []task{launch(applyPhase)}
	case size.grid.Y == 1:
		return []task{launch(sumPhase | applyPhase)}
	default:
		return []task{launch(sumPhase), launch(applyPhase)}
	}
}

func (s *session) norm(t *plan.Norm) []task {
	return s.phased("norm", s.device.columnGrid(t.X), t.Training, in(s.view(t.X)),
		out(s.view(t.Y)), t.Y.Stride, t.X.Rows(), t.X.C, activations[t.Activation],
		in(s.value(t.Gain)), in(s.value(t.Shift)), out(s.value(t.Mean)), out(s.value(t.Variance)),
		out(s.buffer(t.Scratch)), out(s.buffer(t.Keep)), arch.NormMomentum, arch.NormEpsilon)
}

func (s *session) normGrad(t *plan.NormGrad) []task {
	of := t.Of
	return s.phased("norm_gradient", s.device.columnGrid(of.X), true, in(s.view(of.X)),
		in(s.view(t.DY)), t.DY.Stride, in(s.view(t.Add)), out(s.view(t.DX)),
		of.X.Rows(), of.X.C, activations[of.Activation], in(s.buffer(of.Keep)), out(s.buffer(t.Scratch)),
		out(s.gradient(of.Gain)), out(s.gradient(of.Shift)))
}

// geometry appends the sizes of a window that maps x to y to a kernel's arguments.
func geometry(x, y plan.View, w arch.Window, args ...any) []any {
	return append(args, x.N, x.H, x.W, x.C, y.H, y.W, w.KH, w.KW, w.Stride, w.Top, w.Left)
}

func (s *session) pool(t *plan.Pool) task {
	team := 1
	if !t.Max && t.KH*t.KW > 32 && t.Y.H*t.Y.W == 1 {
		team = 32
	}
	return s.launch("pool", threadPerItem(values(t.Y)/8*team),
		geometry(t.X, t.Y, t.Window, in(s.view(t.X)), in(s.view(t.Add)), out(s.view(t.Y)),
			out(s.buffer(t.Keep)), t.Max, team)...)
}

func (s *session) poolGrad(t *plan.PoolGrad) task {
	skip, dx := 1, t.DX
	if t.Add == dx && t.Of.KH*t.Of.KW == 1 {
		skip = t.Of.Stride // the pixels between keep what they have
	}
	return s.launch("pool_gradient", threadPerItem(dx.N*ints.CeilDiv(dx.H, skip)*ints.CeilDiv(dx.W, skip)*dx.C/8),
		geometry(t.Of.X, t.Of.Y, t.Of.Window, in(s.view(t.DY)), in(s.view(t.Add)), out(s.view(dx)),
			in(s.buffer(t.Of.Keep)), skip)...)
}
