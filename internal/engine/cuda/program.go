//go:build gpu

package cuda

import (
	"context"
	"errors"
	"time"
	"unsafe"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/internal/engine/cuda/driver"
	"github.com/nasgpu/nasgpu/internal/ints"
)

// cursor is the kernels' Cursor.
type cursor struct {
	pixels, labels, targets, picks, steps, results driver.Ptr
	count, height, width                           int64
	_                                              [2]int64 // the step counters
}

const cursorBytes = int(unsafe.Sizeof(cursor{}))

// queueDepth is how many steps the host queues before it waits for the card.
const queueDepth = 4

// A program is the launches of one step.
type program struct {
	prepare []task // once before a run of steps
	tasks   []task
	graph   *driver.Graph // of tasks, once they have been needed
}

func (p *program) close() error {
	if p.graph == nil {
		return nil
	}
	return p.graph.Close()
}

// Train implements engine.Session.
func (s *session) Train(
	ctx context.Context, d engine.Data, picks []engine.Pick, steps []engine.Step,
) (score engine.Score, err error) {
	set, err := s.loaded(d)
	if err != nil {
		return score, err
	}
	if err := set.CheckTrain(s.plan, picks, steps); err != nil {
		return score, err
	}
	results := make([]float32, 2*s.plan.Batch)
	err = s.run(ctx, &s.train, len(steps), set, picks, steps, results)
	for n := range s.plan.Batch {
		score.Loss += float64(results[2*n])
		score.Correct += int(results[2*n+1])
	}
	return score, err
}

// Predict implements engine.Session.
func (s *session) Predict(ctx context.Context, d engine.Data, picks []engine.Pick, logits []float32) error {
	set, err := s.loaded(d)
	if err != nil {
		return err
	}
	if err := set.CheckPredict(s.plan, picks, logits); err != nil {
		return err
	}
	return s.run(ctx, &s.predict, ints.CeilDiv(len(picks), s.plan.PredictBatch), set, picks, nil, logits)
}

// run points the cursor at the picks and steps, runs p so many times, and only then reads the results.
func (s *session) run(
	ctx context.Context, p *program, times int, set *data, picks []engine.Pick, steps []engine.Step, results []float32,
) error {
	if times == 0 {
		return nil
	}
	return s.device.card.Do(func() (err error) {
		c := cursor{pixels: set.pixels, labels: set.labels, targets: set.targets}
		c.count, c.height, c.width = int64(len(picks)), int64(set.Shape.H), int64(set.Shape.W)
		defer func() {
			err = errors.Join(err, s.stream.Free(c.picks), s.stream.Free(c.steps), s.stream.Free(c.results), s.stream.Sync())
		}()
		if c.picks, err = upload(s.stream, picks); err != nil {
			return err
		}
		if c.steps, err = upload(s.stream, steps); err != nil {
			return err
		}
		if c.results, err = s.stream.Alloc(4 * len(results)); err != nil {
			return err
		}
		if err := s.stream.Zero(c.results, 4*len(results)); err != nil {
			return err
		}
		if err := driver.Upload(s.stream, s.cursor.at, []cursor{c}); err != nil {
			return err
		}
		if err := s.repeat(ctx, p, times); err != nil {
			return err
		}
		return driver.Download(s.stream, c.results, results)
	})
}

// repeat keeps the card one to two queueDepths behind the host, so that it is never idle and stops soon when asked.
func (s *session) repeat(ctx context.Context, p *program, times int) error {
	if err := queueAll(p.prepare); err != nil {
		return err
	}
	for i := range times {
		if i%queueDepth == 0 {
			turn := i / queueDepth % 2
			if err := errors.Join(s.stream.Record(s.events[turn]), s.events[1-turn].Wait()); err != nil {
				return err
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := s.step(p); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) step(p *program) (err error) {
	switch {
	case s.profile != nil:
		return s.timeEach(p.tasks)
	case s.device.NoGraphs:
		return queueAll(p.tasks)
	case p.graph == nil:
		if p.graph, err = s.capture(p.tasks); err != nil {
			return err
		}
	}
	return s.stream.Run(p.graph)
}

// SetProfiling makes steps run a kernel at a time, each timed. That is slower.
func (s *session) SetProfiling(on bool) {
	s.profile = nil
	if on {
		s.profile = map[string]time.Duration{}
	}
}

// Profile returns the time in each kind of kernel since profiling began.
func (s *session) Profile() map[string]time.Duration { return s.profile }

func (s *session) timeEach(tasks []task) error {
	events, err := s.device.newEvents(len(tasks) + 1)
	if err != nil {
		return err
	}
	err = s.stream.Record(events[0])
	for i := 0; i < len(tasks) && err == nil; i++ {
		err = errors.Join(tasks[i].queue(), s.stream.Record(events[i+1]))
	}
	err = errors.Join(err, s.stream.Sync())
	for i := 0; i < len(tasks) && err == nil; i++ {
		var took time.Duration
		took, err = events[i+1].Since(events[i])
		s.profile[tasks[i].kind] += took
	}
	return errors.Join(err, closeEvents(events))
}
