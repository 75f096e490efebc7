package cluster

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

// A session is a worker's time with one start of a coordinator.
type session struct {
	*worker
	sessionID string
	heartbeat time.Duration
	// ctx ends with the session. It outlasts the worker's context by the grace period in which jobs are handed back.
	ctx context.Context
	end context.CancelFunc
	// exclusive is held for writing by a job on its last attempt, and for reading by all others.
	exclusive sync.RWMutex

	mu       sync.Mutex
	offered  []engine.Device
	helloNow chan struct{} // wakes sendHeartbeats
}

// runSession works for a coordinator until its search is finished, another takes its place or ctx ends.
func (w *worker) runSession(ctx context.Context, welcome reply) {
	s := &session{
		worker:    w,
		sessionID: welcome.Session,
		heartbeat: heartbeatOf(max(welcome.Lease, MinLease)),
		helloNow:  make(chan struct{}, 1),
	}
	s.ctx, s.end = context.WithCancel(context.WithoutCancel(ctx))
	defer s.end()
	defer context.AfterFunc(ctx, func() {
		sleep(s.ctx, gracePeriod)
		s.end()
	})()
	work, stopWork := context.WithCancel(ctx)
	defer stopWork()
	context.AfterFunc(s.ctx, stopWork)

	var heartbeats sync.WaitGroup
	heartbeats.Go(func() { s.sendHeartbeats(work) })
	for {
		err := s.loadData(work, welcome.File)
		if err == nil || !sleep(work, s.heartbeat) {
			break
		}
		w.log(fmt.Sprintf("fetching the data set failed (%v); trying again", err))
	}
	if work.Err() == nil {
		s.runJobs(work)
	}
	stopWork()
	heartbeats.Wait()
	if ctx.Err() != nil {
		_, _ = w.request(s.ctx, message{Kind: kindHello}, time.Second) // With no devices, that is goodbye.
	}
}

// loadData gives the worker the set that f describes, from memory, the cache or the coordinator.
func (s *session) loadData(ctx context.Context, f file) (err error) {
	if s.dataHash == f.Hash {
		return nil
	}
	s.unloadData()
	content, cached := s.dataCache.get(f)
	if !cached {
		const action = "fetching the data set"
		s.log(fmt.Sprintf("%s (%d MB)", action, f.Size/1e6+1))
		content, err = s.download(ctx, action, f, s.dataCache, func(offset, length int64) (reply, error) {
			m := message{Kind: kindData, ticket: ticket{Session: s.sessionID}, File: f, Offset: offset, Length: length}
			return s.request(ctx, m, partTimeout)
		})
		if err != nil {
			return err
		}
	}
	set, err := data.Decode(bytes.NewReader(content))
	if err != nil {
		s.fail(err)
		return err
	}
	s.data, s.dataHash = train.NewData(set), f.Hash
	return nil
}

// runJobs offers the worker's devices, and keeps them busy until ctx ends or all are lost.
func (s *session) runJobs(ctx context.Context) {
	s.log("joined a search")
	s.mu.Lock()
	s.offered = slices.Clone(s.devices)
	s.mu.Unlock()
	notify(s.helloNow)
	var consumers sync.WaitGroup
	for _, d := range s.devices {
		consumers.Go(func() { s.consume(ctx, d) })
	}
	consumers.Wait()
	s.devices = s.offered
	if len(s.devices) == 0 {
		s.fail(fmt.Errorf("%w; start the worker again", pool.ErrNoDevice))
	}
}

// sendHeartbeats keeps telling the coordinator which devices are here. It ends the
// session if the search is finished or another coordinator answers.
func (s *session) sendHeartbeats(ctx context.Context) {
	for answered := true; ctx.Err() == nil; {
		r, err := s.hello(ctx, s.sessionID, s.describeOffered())
		switch {
		case err == nil && r.Finished:
			s.log("the search is finished")
			s.end()
			return
		case err == nil && r.Session != s.sessionID:
			s.end()
			return
		case err != nil && answered && ctx.Err() == nil:
			s.log(fmt.Sprintf("the search has stopped or is out of reach (%v); waiting", err))
		}
		answered = err == nil
		select {
		case <-ctx.Done():
		case <-s.helloNow:
		case <-time.After(s.heartbeat):
		}
	}
}

func (s *session) describeOffered() (devices []study.Device) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range s.offered {
		devices = append(devices, pool.Describe(d))
	}
	return devices
}

func (s *session) withdraw(device engine.Device) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.offered = slices.DeleteFunc(s.offered, func(d engine.Device) bool { return d == device })
}
