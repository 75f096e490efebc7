package cpu

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
	"unsafe"

	"github.com/edsrzf/mmap-go"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

// A session is a plan with its memory and its two compiled programs.
type session struct {
	*Device
	plan           *plan.Plan
	pages          mmap.MMap // outside Go's heap, so that Close gives them back at once
	arena          unsafe.Pointer
	privates       simd.Rows // a row for each worker
	regions        [engine.Moment2 + 1][]float32
	team           *team
	relays         map[*plan.Buffer]*relay
	train, predict []phase
	chunk          int      // images that prediction takes at a time
	prepared       *[]phase // the program, if any, for which the arena holds what is derived from unchanging weights

	// The batch in hand.
	images *data
	picks  []engine.Pick
	step   engine.Step
	score  engine.Score
	logits []float32
}

func (s *session) bytes() int64 { return s.plan.Bytes() + int64(s.threads*s.privates.Stride) }

func (s *session) open() (err error) {
	if s.pages, err = mmap.MapRegion(nil, int(s.bytes()), mmap.COPY, mmap.ANON, 0); err != nil {
		return fmt.Errorf("%w: the system refused %d MiB: %w", engine.ErrNoMemory, s.bytes()>>20, err)
	}
	preferHugePages(s.pages)
	s.privates.At = unsafe.Pointer(&s.pages[0])
	s.arena = s.privates.Row(s.threads)
	rest := floats(unsafe.Add(s.arena, s.plan.Arena), (int(s.plan.Bytes())-s.plan.Arena)/4)
	for r := range s.regions {
		n := engine.Region(r).Len(s.plan)
		s.regions[r], rest = rest[:n], rest[n:]
	}
	s.team, s.relays = newTeam(s.threads), map[*plan.Buffer]*relay{}
	if s.train, err = s.compile(s.plan.Train); err != nil {
		return err
	}
	if s.plan.PredictBatch > 0 {
		s.chunk = s.predictionChunk()
	}
	s.predict, err = s.compile(s.plan.Predict)
	return err
}

// Close implements engine.Session.
func (s *session) Close() (err error) {
	if s.plan == nil {
		return nil
	}
	if s.pages != nil {
		s.team.close()
		err = s.pages.Unmap()
	}
	s.free.Release(s.bytes())
	*s = session{Device: s.Device}
	return err
}

// Init implements engine.Session.
func (s *session) Init(seed uint32) error {
	if s.plan == nil {
		return engine.ErrClosed
	}
	s.prepared = nil
	params := s.plan.Params.List
	s.team.run(s.threads, len(params), func(_, i int) { params[i].Init(s.regions[engine.Weights], seed) })
	return nil
}

func (s *session) region(r engine.Region, like []float32) ([]float32, error) {
	if s.plan == nil {
		return nil, engine.ErrClosed
	}
	if err := r.Check(s.plan, like); err != nil {
		return nil, err
	}
	return s.regions[r], nil
}

// Read implements engine.Session.
func (s *session) Read(r engine.Region, dst []float32) error {
	values, err := s.region(r, dst)
	copy(dst, values)
	return err
}

// Write implements engine.Session.
func (s *session) Write(r engine.Region, src []float32) error {
	values, err := s.region(r, src)
	copy(values, src)
	s.prepared = nil
	return err
}

// use makes d the images in hand.
func (s *session) use(d engine.Data) error {
	images, ok := d.(*data)
	switch {
	case s.plan == nil:
		return engine.ErrClosed
	case !ok:
		return errors.New("the images were not loaded on the processor")
	}
	s.images = images
	return nil
}

// Train implements engine.Session.
func (s *session) Train(
	ctx context.Context, d engine.Data, picks []engine.Pick, steps []engine.Step,
) (engine.Score, error) {
	if err := s.use(d); err != nil {
		return engine.Score{}, err
	}
	if err := s.images.CheckTrain(s.plan, picks, steps); err != nil {
		return engine.Score{}, err
	}
	batch := s.plan.Batch
	s.score = engine.Score{}
	for i, step := range steps {
		s.picks, s.step = picks[i*batch:][:batch], step
		if err := s.run(ctx, &s.train); err != nil {
			return engine.Score{}, err
		}
	}
	return s.score, nil
}

// Predict implements engine.Session.
func (s *session) Predict(ctx context.Context, d engine.Data, picks []engine.Pick, logits []float32) error {
	if err := s.use(d); err != nil {
		return err
	}
	if err := s.images.CheckPredict(s.plan, picks, logits); err != nil {
		return err
	}
	batch, classes := s.chunk, s.plan.Network.Classes
	for first := 0; first < len(picks); first += batch {
		s.picks, s.logits = picks[first:min(first+batch, len(picks))], logits[first*classes:]
		if err := s.run(ctx, &s.predict); err != nil {
			return err
		}
	}
	return nil
}

// predictionChunk returns how many images to predict at a time. A network with few weights
// takes fewer than planned, so that its maps stay in the cache. No result depends on it.
func (s *session) predictionChunk() int {
	const cachedPerThread, mapsPerWeight = 4 << 20, 8
	weights, widest := 0, 1 // in bytes; widest is of one image's maps in one step
	for _, step := range s.plan.Predict {
		if fixed := step.Workspace().Fixed; fixed != nil {
			weights += fixed.Bytes
		}
		widest = max(widest, s.imageBytes(step))
	}
	fitting := max(cachedPerThread*s.threads, mapsPerWeight*weights) / widest
	return min(s.plan.PredictBatch, max(fitting, 2*s.threads))
}

// imageBytes returns the size of one image's maps in a step.
func (s *session) imageBytes(step plan.Step) (bytes int) {
	reads, writes := step.Operands()
	for _, v := range slices.Concat(reads, writes) {
		bytes += v.H * v.W * v.C * s.kernels.ElementBytes()
	}
	return bytes
}

// run runs a program on the batch in hand, with this session's share of the threads.
func (s *session) run(ctx context.Context, program *[]phase) error {
	s.running.Add(1)
	defer s.running.Add(-1)
	start, before := time.Now(), time.Duration(0)
	prepared := s.prepared == program
	s.prepared = nil
	for i := range *program {
		p := &(*program)[i]
		if p.prepares && prepared {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		s.team.run(max(1, s.threads/int(s.running.Load())), p.count(), p.task)
		now := time.Since(start)
		p.spent, before = p.spent+now-before, now
	}
	s.prepared = program
	return nil
}

// Profile returns the time that each kind of work has taken so far.
func (s *session) Profile() map[string]time.Duration {
	spent := map[string]time.Duration{}
	for _, program := range [][]phase{s.train, s.predict} {
		for _, p := range program {
			spent[p.kind] += p.spent
		}
	}
	maps.DeleteFunc(spent, func(_ string, d time.Duration) bool { return d == 0 })
	return spent
}
