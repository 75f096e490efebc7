package bench

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
)

// maxImageBytes limits the images made up for a search, at 25 times those of CIFAR-10.
const maxImageBytes = 4 << 30

// A Candidate is how one network of a search fared.
type Candidate struct {
	SetUpSeconds float64 `json:"setup_seconds"` // with any wait for memory
	Seconds      float64 `json:"seconds"`       // from its start to its score, while others ran too
	ValAccuracy  float64 `json:"val_accuracy"`
	Error        string  `json:"error,omitempty"` // it diverged or did not fit
}

// Throughput is what TimeSearch found.
type Throughput struct {
	Seconds    float64     `json:"seconds"`
	PerHour    float64     `json:"candidates_per_hour"` // counting those that finished
	Slots      int         `json:"slots"`
	Candidates []Candidate `json:"candidates"`
}

// TimeSearch plans, trains and scores every network, as many at once as the device has slots, and calls
// done after each. The clock starts once the images are on the device and a tiny network has run.
func TimeSearch(ctx context.Context, dev engine.Device, s Search, done func(finished int)) (t Throughput, err error) {
	if len(s.Networks) == 0 {
		return t, errors.New("there are no networks to time")
	}
	for _, net := range s.Networks {
		if _, err := net.Resolve(); err != nil {
			return t, err
		}
	}
	if shape := s.Networks[0].Input; int64(s.Train+s.Val)*int64(shape.Size()) > maxImageBytes {
		return t, fmt.Errorf("%d images of %v are past the limit of %d GiB; use fewer or smaller ones",
			s.Train+s.Val, shape, maxImageBytes>>30)
	}
	d := syntheticData(s.Networks[0], s.Train, s.Val)
	defer func() { err = errors.Join(err, d.Close()) }()
	few := d.Train[:min(len(d.Train), 2*s.Recipe.Batch)]
	if _, err := runCandidate(ctx, dev, d,
		train.Job{Network: tiny(s.Networks[0]), Recipe: s.Recipe, Examples: few, Val: few}); err != nil {
		return t, err
	}

	t = Throughput{Slots: max(dev.Info().Slots, 1), Candidates: make([]Candidate, len(s.Networks))}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(t.Slots)
	var mu sync.Mutex
	ended, scored, start := 0, 0, time.Now()
	for i, net := range s.Networks {
		group.Go(func() error {
			c, err := runCandidate(ctx, dev, d, train.Job{Network: net, Recipe: s.Recipe, Seed: uint64(i), Val: d.Val})
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err == nil:
				scored++
			case errors.Is(err, engine.ErrNoMemory) || errors.Is(err, train.ErrDiverged):
				c.Error = err.Error()
			default:
				return err
			}
			t.Candidates[i] = c
			ended++
			done(ended)
			return nil
		})
	}
	err = group.Wait()
	t.Seconds = time.Since(start).Seconds()
	t.PerHour = 3600 * float64(scored) / t.Seconds
	return t, err
}

func runCandidate(ctx context.Context, dev engine.Device, d *train.Data, job train.Job) (c Candidate, err error) {
	if err := ctx.Err(); err != nil {
		return c, err
	}
	start := time.Now()
	run, err := train.Start(ctx, dev, d, job, nil)
	if err != nil {
		return c, err
	}
	c.SetUpSeconds = time.Since(start).Seconds()
	err = errors.Join(run.Train(ctx, train.Control{}), run.Close())
	curve := run.Curve()
	if err == nil {
		c.ValAccuracy = curve[len(curve)-1].ValAccuracy
	}
	c.Seconds = time.Since(start).Seconds()
	return c, err
}

// tiny returns a network for the same images that makes a device load its libraries, as a search does only once.
func tiny(like *arch.Network) *arch.Network {
	net := arch.New("", like.Input, like.Classes)
	for _, l := range []arch.Layer{
		{Op: arch.Conv, Kernel: 3, Channels: 16}, {Op: arch.BatchNorm}, {Op: arch.ReLU},
		{Op: arch.Conv, Kernel: 3, Channels: 16}, {Op: arch.GlobalPool}, {Op: arch.Dense},
	} {
		net.Append(l)
	}
	return net
}
