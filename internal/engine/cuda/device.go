//go:build gpu

package cuda

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/engine/cuda/cudnn"
	"github.com/nasgpu/nasgpu/internal/engine/cuda/driver"
	kernels "github.com/nasgpu/nasgpu/internal/kernels/cuda"
)

// Options configure a Device. The zero value is the fastest set-up.
type Options struct {
	Precision     engine.Precision
	Deterministic bool // use only kernels whose results repeat to the bit
	Slots         int  // sessions to run at once; 0 chooses by the card's size
	NoGraphs      bool // launch each kernel by itself, in order
	SimplePlans   bool // run every convolution through cuDNN's fallback engines

	// For tests.
	ForceDFT, NoDFT bool // override the cost model
	StreamData      bool // treat every data set as too large for the card
}

// A Device is one GPU.
type Device struct {
	Options
	card    *driver.Card
	cudnn   *cudnn.Library
	modules []*driver.Module
	kernels map[string]driver.Kernel
	plans   planCache

	memory   int64 // what sessions and data may take in all
	room     *semaphore.Weighted
	resident atomic.Int64 // the part of room that data holds

	mu   sync.Mutex
	idle []*pooledStream
}

// Open opens the card with this ordinal.
func Open(ordinal int, o Options) (*Device, error) {
	card, err := driver.Open(ordinal)
	if err != nil {
		return nil, err
	}
	d := &Device{Options: o, card: card, kernels: map[string]driver.Kernel{}}
	if err := card.Do(d.start); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Device) start() (err error) {
	switch hasBF16 := d.card.Major >= 8; {
	case d.Precision == engine.BF16 && !hasBF16:
		return fmt.Errorf("%s (%s) has no bf16 arithmetic; use --precision fp32", d.name(), d.card.Name)
	case d.Precision == engine.FP32 || !hasBF16:
		d.Precision = engine.FP32
		err = d.loadKernels(kernels.Layers, "_f32", layerKernels)
	default:
		d.Precision = engine.BF16
		err = errors.Join(
			d.loadKernels(kernels.Layers, "_bf16", layerKernels),
			d.loadKernels(kernels.Products, "", productKernels))
	}
	if err != nil {
		return err
	}
	if d.Slots == 0 {
		d.Slots = min(max(d.card.SMs/20, 2), 8)
	}
	if d.cudnn, err = cudnn.Load(); err != nil {
		return err
	}
	return d.withStream(func(*pooledStream) error {
		free, _, err := d.card.Memory()
		d.memory = free - free/10 // the rest is for cuDNN's kernels, graphs and the pool's rounding
		d.room = semaphore.NewWeighted(d.memory)
		return err
	})
}

var (
	layerKernels = []string{
		"feed", "output", "norm", "norm_gradient", "pool", "pool_gradient", "pointwise",
		"finish_dense", "bias_gradient", "init", "round_weights", "optimise",
		"momentum", "normalise", "blend", "descend",
		"depthwise", "depthwise_data", "depthwise_weights", "mask",
	}
	productKernels = []string{
		"transform", "spectrum_forward", "spectrum_data", "spectrum_weights", "dense_forward",
		"product_ab", "product_abt", "product_atb",
	}
)

func (d *Device) loadKernels(ptx, suffix string, names []string) error {
	module, err := d.card.Load(ptx)
	if err != nil {
		return err
	}
	d.modules = append(d.modules, module)
	for _, name := range names {
		if d.kernels[name], err = module.Kernel(name + suffix); err != nil {
			return err
		}
	}
	return nil
}

func (d *Device) name() string { return fmt.Sprintf("cuda:%d", d.card.Ordinal) }

func (d *Device) bf16() bool { return d.Precision == engine.BF16 }

// Info implements engine.Device.
func (d *Device) Info() engine.Info {
	return engine.Info{
		Name: d.name(), Hardware: d.card.Name, Precision: d.Precision, Memory: d.memory, Slots: d.Slots, Wide: true,
	}
}

// Layout implements plan.Target.
func (d *Device) Layout() plan.Layout {
	l := plan.Layout{ElementBytes: 4, Channels: 8, ImageChannels: 8, Overlap: 4}
	if d.bf16() {
		l.ElementBytes = 2
	}
	return l
}

// Close releases the card. Its sessions and data must be closed first.
func (d *Device) Close() error {
	return errors.Join(d.card.Do(func() error {
		err := d.plans.trim(0)
		for _, l := range d.idle {
			err = errors.Join(err, l.close())
		}
		for _, m := range d.modules {
			err = errors.Join(err, m.Close())
		}
		return err
	}), d.card.Close())
}
