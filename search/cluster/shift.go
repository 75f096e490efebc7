package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

// A shift is a worker's time with one start of a coordinator.
type shift struct {
	*worker
	session string
	beat    time.Duration
	// talk ends with the session, or else outlasts the worker's context by the grace in which jobs are handed back.
	talk context.Context
	end  context.CancelFunc
	// alone is held for writing by a job on its last try, and for reading by all others.
	alone sync.RWMutex

	mu      sync.Mutex
	offered []engine.Device
	changed chan struct{}
}

// serve works for a coordinator until another takes its place or ctx ends.
func (w *worker) serve(ctx context.Context, first reply) {
	s := &shift{worker: w, session: first.Session, beat: beat(max(first.Lease, MinLease)), changed: make(chan struct{}, 1)}
	s.talk, s.end = context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, func() { pause(s.talk, grace); s.end() })()
	work, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(s.talk, stop)

	var greeting, pulling sync.WaitGroup
	greeting.Go(func() { s.greet(work) })
	for err := w.load(work, s.session, first.File); err != nil && pause(work, s.beat); {
		w.log(fmt.Sprintf("fetching the data set failed: %v", err))
		err = w.load(work, s.session, first.File)
	}
	if work.Err() == nil {
		w.log("joined a search")
		s.mu.Lock()
		s.offered = slices.Clone(w.devices)
		s.mu.Unlock()
		nudge(s.changed)
		for _, d := range w.devices {
			pulling.Go(func() { s.pull(work, d) })
		}
		pulling.Wait()
		if w.devices = s.offered; len(w.devices) == 0 {
			w.fail(fmt.Errorf("%w; start the worker again", pool.ErrNoDevice))
		}
	}
	stop()
	greeting.Wait()
	if ctx.Err() != nil {
		_, _ = w.request(s.talk, message{Kind: kindHello}, time.Second) // With no devices, that is goodbye.
	}
	s.end()
}

// greet tells the coordinator at every beat which devices are here, and ends the shift if another answers.
func (s *shift) greet(ctx context.Context) {
	for heard := true; ctx.Err() == nil; {
		var devices []study.Device
		s.mu.Lock()
		for _, d := range s.offered {
			devices = append(devices, pool.Describe(d))
		}
		s.mu.Unlock()
		r, err := s.hello(ctx, s.session, devices)
		if err == nil && r.Session != s.session {
			s.end()
		} else if err != nil && heard && ctx.Err() == nil {
			s.log("the search has ended or is out of reach; waiting")
		}
		heard = err == nil
		select {
		case <-ctx.Done():
		case <-s.changed:
		case <-time.After(s.beat):
		}
	}
}

// pull keeps a device's slots full. It asks for one ticket at a time, and the server
// serves those who ask in turn, so a few jobs spread over many devices.
func (s *shift) pull(ctx context.Context, device engine.Device) {
	usable, lose := context.WithCancel(ctx)
	defer lose()
	var attempts sync.WaitGroup
	defer attempts.Wait()
	var queue jetstream.Consumer
	for slots := make(chan struct{}, pool.Describe(device).Slots); usable.Err() == nil; {
		slots <- struct{}{}
		msg, err := s.next(usable, &queue)
		if err != nil {
			<-slots
			pause(usable, min(s.beat, knock))
			continue
		}
		attempts.Go(func() {
			defer func() { <-slots }()
			if msg != nil {
				s.take(usable, msg, device, lose)
			}
		})
	}
}

// next waits a while for a ticket. It returns nil if there was none.
func (s *shift) next(ctx context.Context, queue *jetstream.Consumer) (msg jetstream.Msg, err error) {
	s.alone.RLock()
	s.alone.RUnlock() //nolint:staticcheck // it waits out a job that runs alone
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	ctx, cancel := s.within(ctx, 3*s.beat) // Nothing answers while the queue is being rebuilt.
	defer cancel()
	if *queue == nil {
		if *queue, err = s.js.Consumer(ctx, s.stream(), consumerName); err != nil {
			return nil, err
		}
	}
	one, err := (*queue).Fetch(1, jetstream.FetchContext(ctx))
	if err != nil {
		return nil, err
	}
	return <-one.Messages(), one.Error()
}

// take claims a ticket's job and runs it. It calls lose if the device is lost.
func (s *shift) take(ctx context.Context, msg jetstream.Msg, device engine.Device, lose func()) {
	var t ticket
	if json.Unmarshal(msg.Data(), &t) != nil || t.Session != s.session {
		_ = msg.NakWithDelay(s.beat)
		nudge(s.changed)
		return
	}
	lock := s.alone.RLocker()
	if t.Alone {
		lock = &s.alone
	}
	lock.Lock()
	defer lock.Unlock()
	if ctx.Err() != nil {
		_ = msg.Nak()
		return
	}
	a := s.newAttempt(t, device)
	defer a.revoke()
	r, err := a.send(message{Kind: kindClaim})
	if r.Pass {
		_ = msg.Nak()
		pause(ctx, s.beat)
	} else if err == nil || errors.Is(err, errGone) {
		_ = msg.Ack() // If that is lost, the ticket's next holder is told that the job is gone.
	}
	if err == nil && r.Job != nil && errors.Is(a.run(ctx, *r.Job), engine.ErrDeviceLost) {
		lose()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.offered = slices.DeleteFunc(s.offered, func(d engine.Device) bool { return d == device })
	}
}
