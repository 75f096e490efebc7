package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

const transferTries = 5

var errGone = errors.New("the coordinator has taken the job back")

// An attempt is a job's stay on one of a worker's devices, and its pool.Store.
type attempt struct {
	*shift
	ticket ticket
	id     string
	device engine.Device
	ctx    context.Context // ends when the attempt no longer counts
	revoke context.CancelFunc

	sending  sync.Mutex // keeps the points in order
	mu       sync.Mutex
	progress float64
	points   []study.Point // not sent yet
}

func (s *shift) newAttempt(t ticket, device engine.Device) *attempt {
	a := &attempt{shift: s, ticket: t, id: rand.Text(), device: device}
	a.ctx, a.revoke = context.WithCancel(s.talk)
	return a
}

// run executes a job that has been claimed, and tells the coordinator how that went. If ctx ends, the job is saved first.
func (a *attempt) run(ctx context.Context, job pool.Job) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(a.ctx, stop)
	go func() {
		for pause(a.ctx, a.beat) {
			if r, _ := a.send(message{Kind: kindRenew}); r.Stop {
				stop()
			}
		}
	}()
	outcome, err := a.execute(ctx, a.device, a.data, job, a, a.note)
	end, how := message{Kind: kindEnd}, "handed back"
	switch {
	case err == nil:
		outcome.Error = clip(outcome.Error)
		end.Outcome, how = &outcome, fmt.Sprintf("%s in %.2f s", outcome.State, outcome.Seconds)
	case errors.Is(err, engine.ErrDeviceLost):
		end.Lost, how = clip(err.Error()), err.Error()
	case ctx.Err() == nil:
		end.Trouble, how = clip(err.Error()), err.Error()
	}
	if _, err := a.send(end); err != nil {
		how = "abandoned, as it no longer counts"
	}
	name := a.device.Info().Name
	a.log(fmt.Sprintf("job %s on %s: %s", job.Name, name, how), "job", job.Name, "device", name)
	return err
}

// note keeps news for the next renewal, so that training does not wait for the network.
func (a *attempt) note(e pool.Event) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if e.Point != nil {
		a.points = append(a.points, *e.Point)
	} else {
		a.progress = e.Progress
	}
	return nil
}

// ask sends a message about the attempt, once.
func (a *attempt) ask(m message, timeout time.Duration) (reply, error) {
	m.ticket, m.Attempt, m.Device = a.ticket, a.id, a.device.Info().Name
	r, err := a.request(a.ctx, m, timeout)
	if r.Gone {
		err = errGone
	}
	if r.Gone || errors.As(err, new(refusal)) {
		a.revoke()
	}
	return r, err
}

// send delivers a message with the news so far, however long the coordinator is away.
func (a *attempt) send(m message) (r reply, err error) {
	a.sending.Lock()
	defer a.sending.Unlock()
	a.mu.Lock()
	points := a.points
	m.Progress, a.points = a.progress, nil
	a.mu.Unlock()
	for ; len(points) > mostPoints; points = points[mostPoints:] {
		if r, err = a.insist(message{Kind: kindRenew, Points: points[:mostPoints]}); err != nil {
			return r, err
		}
	}
	m.Points = points
	return a.insist(m)
}

func (a *attempt) insist(m message) (reply, error) {
	for {
		if r, err := a.ask(m, 3*a.beat); err == nil || !pause(a.ctx, min(a.beat, knock)) {
			return r, err
		}
	}
}

// retry tries a transfer a few times. Time in which the coordinator is out of reach uses up no tries.
func (a *attempt) retry(transfer func() error) error {
	for try := 1; ; try++ {
		err := transfer()
		if err == nil || try == transferTries || !pause(a.ctx, time.Duration(try)*a.beat) {
			return err
		}
		if _, err := a.send(message{Kind: kindRenew}); err != nil {
			return err
		}
	}
}

// Get returns a file of the study, from the cache if that has the same content.
func (a *attempt) Get(name string) (content []byte, err error) {
	found := false
	err = a.retry(func() error {
		r, err := a.ask(message{Kind: kindFind, File: file{Name: name}}, allowance(0))
		if err != nil || r.File.Hash == "" {
			return err
		}
		if content, found = a.weights.get(r.File); found {
			return nil
		}
		if r, err = a.ask(message{Kind: kindFetch, File: r.File}, allowance(r.File.Size)); err != nil {
			return err
		}
		if content, err = a.download(a.ctx, r.File); err != nil {
			return err
		}
		found, _ = true, a.weights.put(r.File, content)
		return nil
	})
	if err == nil && !found {
		return nil, &fs.PathError{Op: "get", Path: name, Err: fs.ErrNotExist}
	}
	return content, err
}

// Put returns when a file is in the study.
func (a *attempt) Put(name string, content []byte) error {
	// A job that goes on from a checkpoint does not report the points before it again.
	if name == pool.CheckpointFile(a.ticket.Job) {
		if _, err := a.send(message{Kind: kindRenew}); err != nil {
			return err
		}
	}
	f := describe(name, content)
	if name == pool.ModelFile(a.ticket.Job) {
		_ = a.weights.put(f, content) // The next rung, or the test, starts from it.
	}
	return a.retry(func() error {
		f.Object = rand.Text()
		err := a.upload(a.ctx, f, bytes.NewReader(content))
		if err == nil {
			_, err = a.ask(message{Kind: kindStore, File: f}, allowance(f.Size))
		}
		return err
	})
}
