//go:build gpu

package cuda

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/plan"
)

const trialBatch, trialImages = 4, 16

var trialShape = arch.Shape{H: 6, W: 5, C: 3}

func noise() engine.Images {
	images := engine.Images{Shape: trialShape, Pixels: make([]byte, trialImages*trialShape.Size()),
		Labels: make([]int32, trialImages)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(images.Pixels)
	for i := range images.Labels {
		images.Labels[i] = int32(i % 3)
	}
	return images
}

func loadNoise(t *testing.T, d *Device) engine.Data {
	t.Helper()
	set, err := d.Load(noise())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = set.Close() }) // fails on a lost card, and otherwise shows as a leak
	return set
}

// candidate plans the nth of a few small networks.
func candidate(d *Device, n, batch int) (*plan.Plan, error) {
	net := arch.New("", trialShape, 3)
	net.Layers = []arch.Layer{
		{Op: arch.Conv, Kernel: 1 + n%3*2, Channels: 4 + n%4*3}, {Op: arch.BatchNorm}, {Op: arch.ReLU},
		{Op: arch.MaxPool, Kernel: 2, Stride: 2}, {Op: arch.Conv, Kernel: 3, Channels: 8},
		{Op: arch.Dropout, Rate: 0.1}, {Op: arch.Dense},
	}
	return plan.New(net, d, plan.Options{
		Batch: batch, PredictBatch: batch, Mean: []float32{128, 128, 128}, Std: []float32{64, 64, 64},
		Optimizer: plan.Optimizer{Momentum: 0.9},
	})
}

// trial does what a search does with a candidate, and returns its logits.
func trial(ctx context.Context, d *Device, set engine.Data, n, steps int) (logits []float32, err error) {
	p, err := candidate(d, n, trialBatch)
	if err != nil {
		return nil, err
	}
	s, err := d.Open(context.WithoutCancel(ctx), p)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	picks := make([]engine.Pick, steps*trialBatch)
	for i := range picks {
		picks[i].Index = int32(i % trialImages)
	}
	if err := s.Init(uint32(n)); err != nil {
		return nil, err
	}
	if _, err := s.Train(ctx, set, picks, slices.Repeat([]engine.Step{{Rate: 0.01}}, steps)); err != nil {
		return nil, err
	}
	logits = make([]float32, 3*trialBatch)
	return logits, s.Predict(ctx, set, picks[:trialBatch], logits)
}

func used(t *testing.T, d *Device) (bytes int64) {
	t.Helper()
	if err := d.card.Do(func() (err error) { bytes, err = d.card.Used(); return err }); err != nil {
		t.Fatal(err)
	}
	return bytes
}

// idle fails unless the device holds what it held at first, and all its room is free.
func idle(t *testing.T, d *Device, start int64) {
	t.Helper()
	if now := used(t, d); now != start {
		t.Errorf("%d bytes are in use, and %d were at the start", now, start)
	}
	if all := d.memory - d.resident.Load(); d.room.TryAcquire(all) {
		d.room.Release(all)
	} else {
		t.Error("closed sessions still hold room")
	}
}

func TestSessionsAtOnceMatchSessionsAlone(t *testing.T) {
	for _, dft := range []bool{false, true} {
		t.Run(fmt.Sprint("dft=", dft), func(t *testing.T) {
			sessionsAtOnce(t, openCard(t, narrow, Options{Deterministic: true, ForceDFT: dft}))
		})
	}
}

func sessionsAtOnce(t *testing.T, d *Device) {
	set := loadNoise(t, d)
	var group errgroup.Group
	group.SetLimit(6)
	together := make([][]float32, 12)
	for n := range together {
		group.Go(func() (err error) {
			together[n], err = trial(t.Context(), d, set, n, 4)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	for n, got := range together {
		if alone, err := trial(t.Context(), d, set, n, 4); err != nil || !slices.Equal(got, alone) {
			t.Errorf("candidate %d gives %v beside others and %v (%v) alone", n, got, alone, err)
		}
	}
}

// A budgeted search ends like this: each of its two models is scored on an opening of its own, in float32.
func TestOpeningsOfOneCardComeAndGo(t *testing.T) {
	d := openCard(t, narrow, Options{})
	var group errgroup.Group
	group.SetLimit(3)
	for n := range 12 {
		group.Go(func() error {
			again, err := Open(d.card.Ordinal, Options{Precision: engine.FP32})
			if err != nil {
				return err
			}
			set, err := again.Load(noise())
			if err == nil {
				_, err = trial(t.Context(), again, set, n, 1)
				err = errors.Join(err, again.withStream(slowCapture), set.Close())
			}
			return errors.Join(err, again.Close())
		})
	}
	must(t, group.Wait())
}

// slowCapture takes as long as the capture of a large network.
func slowCapture(l *pooledStream) error {
	g, err := l.stream.Capture(func() error { time.Sleep(10 * time.Millisecond); return nil })
	if err != nil {
		return err
	}
	return g.Close()
}

func TestMemoryReturnsAfter200Trials(t *testing.T) {
	d := openCard(t, narrow, Options{})
	set := loadNoise(t, d)
	start := used(t, d)
	var group errgroup.Group
	group.SetLimit(4)
	for n := range 200 {
		group.Go(func() error {
			if n%2 == 0 {
				_, err := trial(t.Context(), d, set, n/2, 2)
				return err
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(n)*100*time.Microsecond)
			defer cancel()
			if _, err := trial(ctx, d, set, n/2, 50_000); !errors.Is(err, context.DeadlineExceeded) {
				return errors.Join(fmt.Errorf("trial %d was not cancelled", n), err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		t.Error(err)
	}
	idle(t, d, start)
}

func TestImagesOfAnotherCardOrClosedAreRefused(t *testing.T) {
	d := openCard(t, narrow, Options{})
	sets := []engine.Data{loadNoise(t, d)}
	must(t, sets[0].Close())
	if standIn(t) {
		sets = append(sets, loadNoise(t, openCard(t, wide, Options{})))
	}
	for _, set := range sets {
		if _, err := trial(t.Context(), d, set, 0, 1); err == nil ||
			!strings.Contains(err.Error(), "not loaded on "+d.name()) {
			t.Errorf("got %v", err)
		}
	}
}
