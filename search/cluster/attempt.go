package cluster

import (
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

const maxTransferTries = 5

var errGone = errors.New("the coordinator has taken the job back")

// An attempt is a job's stay on one of a worker's devices, and its pool.Store.
type attempt struct {
	*session
	ticket ticket
	id     string
	device engine.Device
	ctx    context.Context // ends when the attempt no longer counts
	revoke context.CancelFunc

	sending      sync.Mutex // keeps the points in order
	transferring sync.Mutex // the coordinator spools one file for each attempt

	mu       sync.Mutex
	progress float64
	points   []study.Point // not sent yet
}

func (s *session) newAttempt(t ticket, device engine.Device) *attempt {
	a := &attempt{session: s, ticket: t, id: rand.Text(), device: device}
	a.ctx, a.revoke = context.WithCancel(s.ctx)
	return a
}

// run executes a job that has been claimed, and tells the coordinator how that went.
// If ctx ends, the job is saved first.
func (a *attempt) run(ctx context.Context, job pool.Job) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(a.ctx, stop)
	go func() {
		for sleep(a.ctx, a.heartbeat) {
			if r, _ := a.send(message{Kind: kindRenew}); r.Stop {
				stop()
			}
		}
	}()
	outcome, err := a.execute(ctx, a.device, a.data, job, a, a.record)
	end, how := message{Kind: kindEnd}, "handed back"
	switch {
	case err == nil:
		outcome.Error = truncate(outcome.Error)
		end.Outcome, how = &outcome, fmt.Sprintf("%s in %.2f s", outcome.State, outcome.Seconds)
	case errors.Is(err, engine.ErrDeviceLost):
		end.Lost, how = truncate(err.Error()), err.Error()
	case ctx.Err() == nil:
		end.TransferError, how = truncate(err.Error()), err.Error()
	}
	if _, err := a.send(end); err != nil {
		how = "abandoned, as it no longer counts"
	}
	name := a.device.Info().Name
	a.log(fmt.Sprintf("job %s on %s: %s", job.Name, name, how), "job", job.Name, "device", name)
	return err
}

// record keeps news for the next renewal, so that training does not wait for the network.
func (a *attempt) record(e pool.Event) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if e.Point != nil {
		a.points = append(a.points, *e.Point)
	} else {
		a.progress = e.Progress
	}
	return nil
}

// requestOnce sends a message about the attempt, once.
func (a *attempt) requestOnce(m message, timeout time.Duration) (reply, error) {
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
	for ; len(points) > maxPoints; points = points[maxPoints:] {
		if r, err = a.requestUntilAnswered(message{Kind: kindRenew, Points: points[:maxPoints]}); err != nil {
			return r, err
		}
	}
	m.Points = points
	return a.requestUntilAnswered(m)
}

func (a *attempt) requestUntilAnswered(m message) (reply, error) {
	for {
		r, err := a.requestOnce(m, 3*a.heartbeat)
		if err == nil || !sleep(a.ctx, min(a.heartbeat, retryInterval)) {
			return r, err
		}
	}
}

// retryTransfer repeats a transfer that the coordinator has failed, a few times.
// Time in which the coordinator is out of reach uses up no tries.
func (a *attempt) retryTransfer(transfer func() error) error {
	a.transferring.Lock()
	defer a.transferring.Unlock()
	for try := 1; ; try++ {
		err := transfer()
		if err == nil || try == maxTransferTries || !sleep(a.ctx, time.Duration(try)*a.heartbeat) {
			return err
		}
	}
}

// requestFile sends a message about a whole file, however long the coordinator is away.
func (a *attempt) requestFile(k kind, f file) (reply, error) {
	for {
		r, err := a.requestOnce(message{Kind: k, File: f}, diskTimeout(f.Size))
		if !errors.Is(err, errNoReply) || !sleep(a.ctx, retryInterval) {
			return r, err
		}
	}
}

// Get returns a file of the study, from the cache if that has the same content.
func (a *attempt) Get(name string) (content []byte, err error) {
	var f file
	err = a.retryTransfer(func() error {
		r, err := a.requestFile(kindStat, file{Name: name})
		f = r.File
		if err != nil || f == (file{}) {
			return err
		}
		var cached bool
		if content, cached = a.weightsCache.get(f); cached {
			return nil
		}
		content, err = a.download(a.ctx, "fetching "+name, f, a.weightsCache, func(offset, length int64) (reply, error) {
			return a.requestOnce(message{Kind: kindRead, File: f, Offset: offset, Length: length}, partTimeout)
		})
		return err
	})
	if err == nil && f == (file{}) {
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
		_ = a.weightsCache.put(f, content) // The next rung, or the test, starts from it.
	}
	writePart := func(offset, length int64) (int, error) {
		part := content[offset : offset+length]
		_, err := a.requestOnce(message{Kind: kindWrite, File: f, Offset: offset, Part: part}, partTimeout)
		return len(part), err
	}
	return a.retryTransfer(func() error {
		if err := a.transfer(a.ctx, "sending "+name, 0, f.Size, writePart); err != nil {
			return err
		}
		_, err := a.requestFile(kindCommit, f)
		return err
	})
}
