package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

// All in this file is called with the coordinator's mutex held.

// A lease makes one attempt the only one that counts.
type lease struct {
	attempt, device string
	silent          time.Duration
	stored          map[string]bool // the files that it has left
	writing         bool            // a file is on its way to the disk; the lease cannot end before it is there

	ctx   context.Context // ends with the lease
	end   context.CancelFunc
	spool spool
}

func newLease(b *batch, claim message) *lease {
	l := &lease{attempt: claim.Attempt, device: claim.Worker + "/" + claim.Device, stored: map[string]bool{}}
	l.ctx, l.end = context.WithCancel(b.ctx)
	context.AfterFunc(l.ctx, func() {
		l.spool.Lock()
		defer l.spool.Unlock()
		l.spool.close()
	})
	return l
}

// abort makes Run fail with err.
func (c *Coordinator) abort(b *batch, err error) {
	b.failure = cmp.Or(b.failure, err)
	notify(c.changed)
}

// report passes an event of a leased task to the caller of Run.
func (c *Coordinator) report(t *task, e pool.Event) {
	if c.batch.failure != nil {
		return
	}
	e.Job, e.Device = t.Name, t.lease.device
	if err := c.batch.report(e); err != nil {
		c.abort(c.batch, err)
	}
}

func (c *Coordinator) task(job string) *task {
	if c.batch == nil {
		return nil
	}
	return c.batch.tasks[job]
}

// leasedTask returns the task of a message, if its attempt is the one that counts.
func (c *Coordinator) leasedTask(m message) *task {
	t := c.task(m.Job)
	if t == nil || t.lease == nil || t.lease.attempt != m.Attempt {
		return nil
	}
	return t
}

// handleAttempt answers a message about an attempt.
func (c *Coordinator) handleAttempt(m message, answer func(reply)) {
	t := c.task(m.Job)
	claimable := t != nil && t.lease == nil && m.Exclusive == t.exclusive()
	if m.Kind == kindClaim && claimable {
		if slices.Contains(t.failedOn, m.Worker) && c.hasUntriedWorker(t) {
			answer(reply{Pass: true})
			return
		}
		t.lease = newLease(c.batch, m)
		c.report(t, pool.Event{})
	}
	if c.leasedTask(m) == nil {
		answer(reply{Gone: true})
		return
	}
	t.lease.silent = 0
	for _, p := range m.Points {
		c.report(t, pool.Event{Point: &p})
	}
	switch m.Kind {
	case kindClaim:
		answer(reply{Job: t.nextJob()})
	case kindRenew:
		if m.Progress > 0 {
			c.report(t, pool.Event{Progress: m.Progress})
		}
		answer(reply{Stop: c.batch.stopping})
	case kindEnd:
		answer(c.endAttempt(t, m))
	default:
		request := fileRequest{message: m, c: c, batch: c.batch, task: t, lease: t.lease}
		c.batch.transfers.Go(func() { answer(request.serve()) })
	}
}

func (c *Coordinator) endAttempt(t *task, m message) reply {
	switch {
	case t.lease.writing:
		return reply{Failed: "a file is still being written"}
	case m.Outcome != nil:
		if err := t.checkOutcome(*m.Outcome); err != nil {
			return c.refuse(m, err)
		}
		if !c.retryElsewhere(t, m.Worker, *m.Outcome) {
			c.recordOutcome(t, *m.Outcome)
			return reply{}
		}
	case m.Lost != "":
		c.loseAttempt(t, m.Lost)
		return reply{}
	case m.TransferError != "":
		err := fmt.Errorf("%s could not move a file of job %s: %s", t.lease.device, t.Name, m.TransferError)
		c.log(err.Error())
		t.failedTransfers++
		if t.failedTransfers == maxAttempts {
			c.abort(c.batch, err)
		}
	}
	c.requeue(t)
	return reply{}
}

// retryElsewhere reports whether a failure should be checked on another worker. Otherwise
// one with a small card or a broken installation would use up the queue in moments.
func (c *Coordinator) retryElsewhere(t *task, worker string, o study.Outcome) bool {
	if o.State != study.Failed && o.State != study.TooLarge {
		return false
	}
	t.failedOn = append(t.failedOn, worker)
	if len(t.failedOn) >= maxAttempts || !c.hasUntriedWorker(t) {
		return false
	}
	c.log(fmt.Sprintf("job %s ended as %s on %s (%s) and will be tried on another worker",
		t.Name, o.State, t.lease.device, o.Error))
	return true
}

// hasUntriedWorker reports whether there is a worker on which a job has not failed.
func (c *Coordinator) hasUntriedWorker(t *task) bool {
	for worker := range c.members {
		if !slices.Contains(t.failedOn, worker) {
			return true
		}
	}
	return false
}

// refuse sends away a worker whose message is wrong, and takes its job back.
func (c *Coordinator) refuse(m message, fault error) reply {
	why := fmt.Sprintf("%.500s", fault)
	c.log(fmt.Sprintf("refused worker %.100q: %s", m.Worker, why))
	if t := c.leasedTask(m); t != nil && !t.lease.writing {
		c.loseAttempt(t, "its worker was refused: "+why)
	}
	return reply{Refused: why}
}

func (c *Coordinator) recordOutcome(t *task, o study.Outcome) {
	c.report(t, pool.Event{Outcome: &o})
	t.lease.end()
	delete(c.batch.tasks, t.Name)
	notify(c.changed)
}

// loseAttempt ends an attempt that the job itself may have brought down. One that stored a checkpoint is
// not held against the job, so that a long training outlasts any number of pre-emptions.
func (c *Coordinator) loseAttempt(t *task, why string) {
	if t.lease.stored[pool.CheckpointFile(t.Name)] || c.batch.stopping {
		c.log(fmt.Sprintf("job %s lost %s (%s) and will go on from its checkpoint", t.Name, t.lease.device, why))
		c.requeue(t)
		return
	}
	t.Faults++
	if t.Faults >= maxAttempts {
		why = fmt.Sprintf("given up after %d workers were lost under it; the last time, %s", t.Faults, why)
		c.recordOutcome(t, study.Outcome{State: study.Failed, Error: why})
		return
	}
	c.report(t, pool.Event{Lost: why})
	c.requeue(t)
}

func (c *Coordinator) requeue(t *task) {
	t.lease.end()
	t.lease = nil
	if c.batch.stopping {
		delete(c.batch.tasks, t.Name)
		notify(c.changed)
		return
	}
	c.batch.unqueued = append(c.batch.unqueued, t)
	notify(c.unqueued)
}

// expireLeases ages the leases, and ends those that have run out.
func (c *Coordinator) expireLeases(elapsed time.Duration) {
	if c.batch == nil {
		return
	}
	for _, t := range c.batch.tasks {
		if t.lease == nil || t.lease.writing {
			continue
		}
		t.lease.silent += elapsed
		if t.lease.silent > c.o.Lease {
			c.loseAttempt(t, fmt.Sprintf("its worker was silent for %v", c.o.Lease))
		}
	}
}
