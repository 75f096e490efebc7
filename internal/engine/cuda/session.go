//go:build gpu

package cuda

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/engine/cuda/driver"
	"github.com/nasgpu/nasgpu/internal/engine/random"
)

// A session is one network's memory and programs on a card.
type session struct {
	*pooledStream
	device  *Device
	plan    *plan.Plan
	element int   // bytes of a map's value
	bytes   int64 // of the device's room

	cursor, weights, rounded, gradients, moment1, moment2, arena span

	owned          []driver.Ptr
	held           []*cachedPlan
	tables         map[dftKey][2]driver.Ptr
	train, predict program
	profile        map[string]time.Duration // nil unless profiling
	err            error                    // the first failure in building tasks
}

// Open implements engine.Device.
func (d *Device) Open(ctx context.Context, p *plan.Plan) (engine.Session, error) {
	s := &session{device: d, plan: p, element: d.Layout().ElementBytes, tables: map[dftKey][2]driver.Ptr{}}
	s.bytes = int64(sizeOf(s.sizes()...))
	if available := d.memory - d.resident.Load(); s.bytes > available {
		return nil, fmt.Errorf("%w: %s has %.1f GiB for networks but this one needs %.1f GiB at batch %d; "+
			"try a smaller --batch or --width",
			engine.ErrNoMemory, d.name(), float64(available)/(1<<30), float64(s.bytes)/(1<<30), max(p.Batch, p.PredictBatch))
	}
	if err := d.room.Acquire(ctx, s.bytes); err != nil {
		return nil, err
	}
	if err := d.card.Do(s.start); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// sizes lists the bytes of the session's spans, in their order.
func (s *session) sizes() []int {
	rounded, bytes := 0, func(r engine.Region) int { return 4 * r.Len(s.plan) }
	if s.device.bf16() {
		rounded = 2 * s.plan.Params.Matrices
	}
	return []int{
		cursorBytes, bytes(engine.Weights), rounded, bytes(engine.Gradients),
		bytes(engine.Moment1), bytes(engine.Moment2), s.plan.Arena,
	}
}

func (s *session) start() (err error) {
	if s.pooledStream, err = s.device.takeStream(); err != nil {
		return err
	}
	at, err := s.stream.Alloc(int(s.bytes))
	if err != nil {
		return err
	}
	s.owned = append(s.owned, at)
	parts := span{at, int(s.bytes)}.carve(s.sizes()...)
	s.cursor, s.weights, s.rounded, s.gradients = parts[0], parts[1], parts[2], parts[3]
	s.moment1, s.moment2, s.arena = parts[4], parts[5], parts[6]
	if err := s.stream.Zero(at, int(s.arena.at-at)); err != nil {
		return err
	}
	s.train, s.predict = s.compile(s.plan.Train), s.compile(s.plan.Predict)
	return s.err
}

// Init implements engine.Session.
func (s *session) Init(seed uint32) error {
	if s.pooledStream == nil {
		return engine.ErrClosed
	}
	return s.device.card.Do(func() error {
		var indexes []int32
		for _, p := range s.plan.Params.List {
			indexes = append(append(indexes, p.Out.Index...), p.In.Index...)
		}
		table, err := upload(s.stream, indexes)
		if err != nil {
			return errors.Join(err, s.stream.Free(table))
		}
		var tasks []task
		at := table
		for _, p := range s.plan.Params.List {
			outs, ins := len(p.Out.Index), len(p.In.Index)
			tasks = append(tasks, s.launch("init", threadPerItem(p.Len()/8), out(s.value(p)), at, at+driver.Ptr(4*outs),
				outs, p.KH, p.KW, ins, p.H, p.W, p.Span(), p.Out.Real/p.Groups, random.Key(seed, p.Layer),
				p.Base, p.Spread))
			at += driver.Ptr(4 * (outs + ins))
		}
		return errors.Join(queueAll(tasks), s.round(), s.stream.Free(table))
	})
}

// round refreshes the copy of the weights that products read in bf16.
func (s *session) round() error {
	if s.rounded.bytes == 0 {
		return nil
	}
	matrices := s.plan.Params.Matrices
	return s.launch("round_weights", threadPerItem(matrices/8), in(s.weights), out(s.rounded), matrices).queue()
}

func (s *session) region(r engine.Region, like []float32) (driver.Ptr, error) {
	if s.pooledStream == nil {
		return 0, engine.ErrClosed
	}
	if err := r.Check(s.plan, like); err != nil {
		return 0, err
	}
	regions := []span{
		engine.Weights: s.weights, engine.Gradients: s.gradients, engine.Moment1: s.moment1, engine.Moment2: s.moment2,
	}
	return regions[r].at, nil
}

// Read implements engine.Session.
func (s *session) Read(r engine.Region, dst []float32) error {
	at, err := s.region(r, dst)
	if err != nil {
		return err
	}
	if err := s.device.card.Do(func() error { return driver.Download(s.stream, at, dst) }); err != nil {
		return err
	}
	if r == engine.Gradients && s.device.bf16() {
		for i := range slices.Backward(dst[:s.plan.Params.Matrices]) {
			dst[i] = math.Float32frombits(math.Float32bits(dst[i/2]) >> (i % 2 * 16) << 16)
		}
	}
	return nil
}

// Write implements engine.Session.
func (s *session) Write(r engine.Region, src []float32) error {
	at, err := s.region(r, src)
	if err != nil {
		return err
	}
	return s.device.card.Do(func() error {
		if err := driver.Upload(s.stream, at, src); err != nil || r != engine.Weights {
			return err
		}
		return s.round()
	})
}

// Close implements engine.Session.
func (s *session) Close() error {
	d := s.device
	defer d.room.Release(s.bytes)
	if s.pooledStream == nil {
		return nil
	}
	defer d.returnStream(s.pooledStream)
	s.bytes = 0
	defer func() { s.pooledStream = nil }()
	return d.card.Do(func() error {
		err := errors.Join(s.train.close(), s.predict.close())
		for _, at := range s.owned {
			err = errors.Join(err, s.stream.Free(at))
		}
		return errors.Join(err, s.stream.Sync(), d.plans.release(s.held...))
	})
}
