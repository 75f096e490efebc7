package cluster

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/nasgpu/nasgpu/search/pool"
)

// A batch is one call of Run.
type batch struct {
	store    pool.Store
	report   func(pool.Event) error
	tasks    map[string]*task // that have no outcome yet
	unqueued []*task          // that wait, and have no ticket in the queue
	stopping bool
	failure  error

	ctx       context.Context // ends with the call
	transfers sync.WaitGroup
}

// waiting lists the tasks that no worker holds.
func (b *batch) waiting() (tasks []*task) {
	for _, t := range b.tasks {
		if t.lease == nil {
			tasks = append(tasks, t)
		}
	}
	return tasks
}

// queued counts the tasks that wait and have a ticket.
func (b *batch) queued() int { return len(b.waiting()) - len(b.unqueued) }

// A task is a job and the attempts at it.
type task struct {
	pool.Job
	order           int
	lease           *lease    // nil while it waits
	started         time.Time // of its first attempt
	checkpointed    bool      // some attempt has stored a checkpoint
	failedTransfers int       // attempts that could not move a file
	failedOn        []string  // workers
}

// exclusive reports whether the next attempt is the last, and so must have a worker to itself.
func (t *task) exclusive() bool { return t.Faults >= maxAttempts-1 }

// nextJob returns the job for a new attempt. Earlier ones have used up part of its Limit, though
// without a checkpoint to go on from, it keeps enough for a fair score.
func (t *task) nextJob() *pool.Job {
	job := t.Job
	if t.started.IsZero() {
		t.started = time.Now()
		return &job
	}
	least := job.Limit / 3
	if t.checkpointed {
		least = job.Limit / 100
	}
	job.Limit = max(job.Limit-time.Since(t.started).Seconds(), least)
	return &job
}

// Run runs the jobs on whatever workers there are, and waits for one if there is none. A job whose worker
// dies or falls silent goes on elsewhere from its checkpoint. If ctx ends, the workers get some seconds to save.
func (c *Coordinator) Run(ctx context.Context, jobs []pool.Job, store pool.Store, report func(pool.Event) error) error {
	b := &batch{store: store, report: report, tasks: map[string]*task{}}
	for i, job := range jobs {
		b.tasks[job.Name] = &task{Job: job, order: i}
		b.unqueued = append(b.unqueued, b.tasks[job.Name])
	}
	var cancel func()
	b.ctx, cancel = context.WithCancel(c.ctx)
	c.mu.Lock()
	c.batch, c.hasRun = b, true
	c.mu.Unlock()
	notify(c.unqueued)

	over := func() bool { return len(b.tasks) == 0 || b.failure != nil }
	err := c.await(ctx, over)
	if err != nil {
		c.mu.Lock()
		b.stopping, b.unqueued = true, nil
		maps.DeleteFunc(b.tasks, func(_ string, t *task) bool { return t.lease == nil })
		c.mu.Unlock()
		grace, stop := context.WithTimeout(context.Background(), gracePeriod)
		_ = c.await(grace, over)
		stop()
	}
	c.mu.Lock()
	c.batch = nil
	c.mu.Unlock()
	cancel()
	b.transfers.Wait()
	return cmp.Or(b.failure, err)
}
