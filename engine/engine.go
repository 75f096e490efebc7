// Package engine is the interface between training and hardware.
//
// A network (package arch) becomes a Gorgonia graph with gradients (graph),
// which is lowered to fused steps over one arena (plan). A Device only supplies
// the kernels for those steps. What to train on, in which order and at what
// rate is decided above it (train).
package engine

import (
	"context"
	"errors"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/plan"
)

var (
	// ErrNoMemory means that a network or data set does not fit. The device is still usable.
	ErrNoMemory = errors.New("out of memory")
	// ErrDeviceLost means that a fault has left the device unusable for the rest of the process.
	ErrDeviceLost = errors.New("device lost")
	// ErrClosed means that a session was used after Close.
	ErrClosed = errors.New("the session is closed")
)

// A Precision is the number format of a device's products. Master weights,
// statistics and sums are float32 in all of them.
type Precision string

// The precisions. Auto is the fastest that the hardware has.
const (
	Auto Precision = "auto"
	FP32 Precision = "fp32"
	BF16 Precision = "bf16"
)

// Info describes a device.
type Info struct {
	Name      string    // cpu, cuda:0
	Hardware  string    // the processor or card
	Precision Precision // never Auto
	Memory    int64     // bytes that sessions may take in all
	Slots     int       // how many sessions are worth running at once
	Wide      bool      // it needs large batches and wide layers to be busy, as a GPU does
}

// A Device runs plans. Its methods may be called from several goroutines.
type Device interface {
	plan.Target
	Info() Info
	// Load makes images available to this device's sessions. They must not change until Close.
	Load(images Images) (Data, error)
	// Open allocates a plan that was made for this device. It waits while other sessions
	// hold the memory it needs, and returns ErrNoMemory if it would not fit alone.
	// Every region starts as zeros.
	Open(ctx context.Context, p *plan.Plan) (Session, error)
	Close() error
}

// Images are examples as bytes. They need a network's channels, but may have any height and width.
type Images struct {
	Shape  arch.Shape
	Pixels []byte  // (image, row, column, channel)
	Labels []int32 // one per image; may be nil for prediction
	// Targets, if not nil, holds a distribution (image, class) to learn in place of each label, such as a teacher's.
	Targets []float32
}

// Data is a set of images loaded on a device.
type Data interface {
	Close() error
}

// A Step holds what changes from one training step to the next.
type Step struct {
	Rate float32 // learning rate
	// Unbias1 and Unbias2 are Adam's 1/(1-beta^t) for its two moments.
	Unbias1, Unbias2 float32
	Seed             uint32 // of the dropout masks
}

// A Score sums results over training examples.
type Score struct {
	Loss    float64 // cross-entropy with smoothing; not finite once training has diverged
	Correct int
}

// A Region is one of a session's arrays of float32, laid out by plan.Params.
type Region int

// The regions. A session that only predicts has Weights alone.
const (
	Weights   Region = iota // Params.Len values
	Gradients               // of the last step's mean loss; Params.Trained values, like the moments
	Moment1                 // the velocity of SGD and Muon, or Adam's mean
	Moment2                 // Adam only
)

// A Session is one network on a device. It serves one goroutine at a time.
type Session interface {
	// Init sets the weights as plan.Param.Init defines them.
	Init(seed uint32) error
	// Read copies a whole region to dst.
	Read(r Region, dst []float32) error
	// Write replaces a whole region other than Gradients.
	Write(r Region, src []float32) error
	// Train runs the training program once per step, each time on the next Options.Batch picks.
	// If ctx ends first it returns ctx's error promptly, having run an unknown number of steps.
	Train(ctx context.Context, d Data, picks []Pick, steps []Step) (Score, error)
	// Predict writes the logits (pick, class) of any number of picks.
	Predict(ctx context.Context, d Data, picks []Pick, logits []float32) error
	Close() error
}
