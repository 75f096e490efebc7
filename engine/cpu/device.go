// Package cpu runs plans on the processor, with the kernels of package simd.
//
// Each step becomes a few phases, and each phase is a number of independent tasks that the
// threads share. How sums are split depends on shapes alone, so neither scheduling nor the
// number of threads changes a result.
package cpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

// threadsPerSlot is how many threads one small network keeps busy.
const threadsPerSlot = 8

// Options configure a Device. The zero value is the fastest.
type Options struct {
	Precision engine.Precision
	ISA       string // avx512, avx2, neon or go; empty or auto for the best that the processor has
	Threads   int    // 0 for GOMAXPROCS
}

// A Device is the processor.
type Device struct {
	kernels simd.Kernels
	threads int
	memory  int64
	free    *semaphore.Weighted // bytes of memory
	running atomic.Int32        // sessions that are computing, and so share the threads
	// choose picks a convolution's algorithm. Tests replace it to reach them all.
	choose func(simd.Kernels, *plan.Conv) tiling
}

// Open returns the processor as a device.
func Open(o Options) (*Device, error) {
	k, err := chooseKernels(o)
	if err != nil {
		return nil, err
	}
	if o.Threads < 0 {
		return nil, fmt.Errorf("the processor cannot use %d threads", o.Threads)
	}
	memory := usableMemory()
	return &Device{
		kernels: k, threads: cmp.Or(o.Threads, runtime.GOMAXPROCS(0)),
		memory: memory, free: semaphore.NewWeighted(memory), choose: cheapest,
	}, nil
}

func chooseKernels(o Options) (simd.Kernels, error) {
	k := simd.Best()
	if o.ISA != "" && o.ISA != "auto" {
		supported := simd.Supported()
		i := slices.IndexFunc(supported, func(isa simd.ISA) bool { return isa.String() == o.ISA })
		if i < 0 {
			return k, fmt.Errorf("this processor has no instruction set %q; its best is %v", o.ISA, k.ISA)
		}
		k = supported[i].Fastest()
	}
	switch o.Precision {
	case "", engine.Auto:
	case engine.FP32:
		k.BF16 = false
	case engine.BF16:
		if !k.BF16 {
			return k, errors.New("bf16 on a processor needs the AVX512_BF16 instructions; use precision fp32")
		}
	default:
		return k, fmt.Errorf("unknown precision %q; use auto, fp32 or bf16", o.Precision)
	}
	return k, nil
}

// Info implements engine.Device.
func (d *Device) Info() engine.Info {
	info := engine.Info{Name: "cpu", Precision: engine.FP32, Memory: d.memory, Slots: max(1, d.threads/threadsPerSlot)}
	info.Hardware = fmt.Sprintf("%s, %v, %d thread", processorName(), d.kernels.ISA, d.threads)
	if d.threads > 1 {
		info.Hardware += "s"
	}
	if d.kernels.BF16 {
		info.Precision = engine.BF16
	}
	return info
}

// Layout implements plan.Target. Channels fill whole vectors, and the image's fill whole words.
func (d *Device) Layout() plan.Layout {
	return plan.Layout{
		ElementBytes: d.kernels.ElementBytes(), Channels: d.kernels.ISA.Lanes(), ImageChannels: perWord(d.kernels),
		Fuses: true,
	}
}

// Needs implements plan.Target. It compiles the step without memory, and sees how much it takes.
func (d *Device) Needs(step plan.Step) (plan.Needs, error) {
	c := newCompiler(&session{Device: d}, step)
	err := c.compile(step)
	return plan.Needs{Scratch: c.scratch.used, Keep: c.keep.used, Fixed: c.fixed.used, Replaces: c.replaces}, err
}

type data struct{ engine.Images }

func (*data) Close() error { return nil }

// Load implements engine.Device. The images are not copied.
func (d *Device) Load(images engine.Images) (engine.Data, error) {
	if err := images.Check(); err != nil {
		return nil, err
	}
	return &data{images}, nil
}

// Open implements engine.Device.
func (d *Device) Open(ctx context.Context, p *plan.Plan) (engine.Session, error) {
	s := &session{Device: d, plan: p, privates: simd.Rows{Stride: d.privateBytes(p)}}
	if s.bytes() > d.memory {
		const gib = 1 << 30
		return nil, fmt.Errorf("%w: cpu may use %.1f GiB but this network needs %.1f GiB at batch %d; try a smaller --batch",
			engine.ErrNoMemory, float64(d.memory)/gib, float64(s.bytes())/gib, cmp.Or(p.Batch, p.PredictBatch))
	}
	if err := d.free.Acquire(ctx, s.bytes()); err != nil {
		return nil, err
	}
	if err := s.open(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close implements engine.Device.
func (d *Device) Close() error { return nil }
