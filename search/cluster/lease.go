package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

// All in this file is called with the coordinator's mutex held.

// abort makes Run fail with err, unless that is nil.
func (c *Coordinator) abort(b *batch, err error) {
	if err != nil {
		b.failure = cmp.Or(b.failure, err)
		nudge(c.changed)
	}
}

func (c *Coordinator) tell(t *task, e pool.Event) {
	if e.Job, e.Device = t.Name, t.lease.device; c.batch.failure == nil {
		c.abort(c.batch, c.batch.report(e))
	}
}

// leased returns the task of a message, if its attempt is the one that counts.
func (c *Coordinator) leased(m message) *task {
	if c.batch != nil {
		if t := c.batch.tasks[m.Job]; t != nil && t.lease != nil && t.lease.attempt == m.Attempt {
			return t
		}
	}
	return nil
}

// attend answers a message about an attempt.
func (c *Coordinator) attend(m message, answer func(reply)) {
	if m.Kind == kindClaim && c.batch != nil {
		if t := c.batch.tasks[m.Job]; t != nil && t.lease == nil && m.Alone == t.alone() {
			if slices.Contains(t.failedOn, m.Worker) && c.untried(t) {
				answer(reply{Pass: true})
				return
			}
			t.lease = &lease{attempt: m.Attempt, device: m.Worker + "/" + m.Device, stored: map[string]bool{}}
			c.tell(t, pool.Event{})
		}
	}
	t := c.leased(m)
	if t == nil {
		answer(reply{Gone: true})
		return
	}
	t.lease.silent = 0
	for _, p := range m.Points {
		c.tell(t, pool.Event{Point: &p})
	}
	switch m.Kind {
	case kindClaim:
		answer(reply{Job: t.next()})
	case kindRenew:
		if m.Progress > 0 {
			c.tell(t, pool.Event{Progress: m.Progress})
		}
		answer(reply{Stop: c.batch.stopping})
	case kindEnd:
		answer(c.end(t, m))
	default:
		b := c.batch
		b.transfers.Go(func() { answer(c.moveFile(b, t, m)) })
	}
}

// next returns the job for a new attempt. Earlier ones have used up part of its Limit, though
// without a checkpoint to go on from, it keeps enough for a fair score.
func (t *task) next() *pool.Job {
	job := t.Job
	if t.started.IsZero() {
		t.started = time.Now()
		return &job
	}
	least := job.Limit / 3
	if t.saved {
		least = job.Limit / 100
	}
	job.Limit = max(job.Limit-time.Since(t.started).Seconds(), least)
	return &job
}

func (c *Coordinator) end(t *task, m message) reply {
	switch {
	case t.lease.writing > 0:
		return reply{Failed: "a file is still being written"}
	case m.Outcome != nil:
		if err := t.checkOutcome(*m.Outcome); err != nil {
			return c.refuse(m, err)
		}
		if !c.appeal(t, m.Worker, *m.Outcome) {
			c.finish(t, *m.Outcome)
			return reply{}
		}
	case m.Lost != "":
		c.lose(t, m.Lost)
		return reply{}
	case m.Trouble != "":
		trouble := fmt.Errorf("%s could not move a file of job %s through the NATS server: %s", t.lease.device, t.Name, m.Trouble)
		if t.troubles++; t.troubles == tries {
			c.abort(c.batch, trouble)
		}
		c.log(trouble.Error())
	}
	c.requeue(t)
	return reply{}
}

// appeal reports whether a failure should be checked on another worker. Otherwise
// one with a small card or a broken installation would use up the queue in moments.
func (c *Coordinator) appeal(t *task, worker string, o study.Outcome) bool {
	if o.State != study.Failed && o.State != study.TooLarge {
		return false
	}
	if t.failedOn = append(t.failedOn, worker); len(t.failedOn) >= tries || !c.untried(t) {
		return false
	}
	c.log(fmt.Sprintf("job %s ended as %s on %s (%s) and will be tried on another worker", t.Name, o.State, t.lease.device, o.Error))
	return true
}

// untried reports whether there is a worker on which a job has not failed.
func (c *Coordinator) untried(t *task) bool {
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
	if t := c.leased(m); t != nil && t.lease.writing == 0 {
		c.lose(t, "its worker was refused: "+why)
	}
	return reply{Refused: why}
}

func (c *Coordinator) finish(t *task, o study.Outcome) {
	c.tell(t, pool.Event{Outcome: &o})
	delete(c.batch.tasks, t.Name)
	nudge(c.changed)
}

// lose ends an attempt that the job itself may have brought down. One that stored a checkpoint is
// not held against the job, so that a long training outlasts any number of pre-emptions.
func (c *Coordinator) lose(t *task, why string) {
	if t.lease.stored[pool.CheckpointFile(t.Name)] || c.batch.stopping {
		c.log(fmt.Sprintf("job %s lost %s (%s) and will go on from its checkpoint", t.Name, t.lease.device, why))
	} else if t.Faults++; t.Faults < tries {
		c.tell(t, pool.Event{Lost: why})
	} else {
		c.finish(t, study.Outcome{State: study.Failed, Error: fmt.Sprintf("given up after %d workers were lost under it; the last time, %s", t.Faults, why)})
		return
	}
	c.requeue(t)
}

func (c *Coordinator) requeue(t *task) {
	if t.lease = nil; c.batch.stopping {
		delete(c.batch.tasks, t.Name)
		nudge(c.changed)
		return
	}
	c.batch.unqueued = append(c.batch.unqueued, t)
	nudge(c.unqueued)
}

// expire ages the leases.
func (c *Coordinator) expire(step time.Duration) {
	if c.batch == nil {
		return
	}
	for _, t := range c.batch.tasks {
		if t.lease == nil || t.lease.writing > 0 {
			continue
		}
		if t.lease.silent += step; t.lease.silent > c.o.Lease {
			c.lose(t, fmt.Sprintf("its worker was silent for %v", c.o.Lease))
		}
	}
}
