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

// A task is a job and the attempts at it.
type task struct {
	pool.Job
	order    int
	lease    *lease    // nil while it waits
	started  time.Time // of its first attempt
	saved    bool      // some attempt has stored a checkpoint
	troubles int       // attempts that could not move a file
	failedOn []string  // workers
}

// A lease makes one attempt the only one that counts.
type lease struct {
	attempt, device string
	silent          time.Duration
	stored          map[string]bool // the files that it has left
	writing         int             // files on their way to the disk; the lease cannot end before they are there
}

func (t *task) alone() bool { return t.Faults >= tries-1 }

// Run runs the jobs on whatever workers there are, and waits for one if there is none. A job whose worker
// dies or falls silent goes on elsewhere from its checkpoint. If ctx ends, the workers get some seconds to save.
func (c *Coordinator) Run(ctx context.Context, jobs []pool.Job, store pool.Store, report func(pool.Event) error) error {
	b := &batch{store: store, report: report, tasks: map[string]*task{}}
	for i, job := range jobs {
		b.tasks[job.Name] = &task{Job: job, order: i}
		b.unqueued = append(b.unqueued, b.tasks[job.Name])
	}
	var cancel func()
	b.ctx, cancel = context.WithCancel(c.life)
	c.mu.Lock()
	c.batch = b
	c.mu.Unlock()
	nudge(c.unqueued)

	over := func() bool { return len(b.tasks) == 0 || b.failure != nil }
	err := c.await(ctx, over)
	if err != nil {
		c.mu.Lock()
		b.stopping, b.unqueued = true, nil
		maps.DeleteFunc(b.tasks, func(_ string, t *task) bool { return t.lease == nil })
		c.mu.Unlock()
		lingering, stop := context.WithTimeout(context.Background(), grace)
		_ = c.await(lingering, over)
		stop()
	}
	c.mu.Lock()
	c.batch = nil
	c.mu.Unlock()
	cancel()
	b.transfers.Wait()
	return cmp.Or(b.failure, err)
}
