package cpu

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// patience is how long a helper looks for work before it sleeps. Waking one takes longer than many phases.
const patience = 300 * time.Microsecond

// A task is one of a phase's independent pieces of work. worker names the thread's private memory.
type task func(worker, i int)

// A team shares tasks between the goroutine that calls run, which is worker 0, and its helpers.
// The caller waits for tasks and never for a helper, so a busy machine only slows it.
type team struct {
	task    task // these two are set before unclaimed, and read after claiming from it
	count   int
	helpers []helper
	exited  sync.WaitGroup
	size    atomic.Int64 // workers that may take part
	_       [64]byte

	unclaimed atomic.Int64
	_         [64]byte

	unfinished atomic.Int64
	_          [64]byte
}

type helper struct {
	asleep atomic.Bool
	wake   chan struct{}
}

func newTeam(workers int) *team {
	t := &team{helpers: make([]helper, workers-1)}
	for i := range t.helpers {
		h := &t.helpers[i]
		h.wake = make(chan struct{}, 1)
		h.asleep.Store(true)
		t.exited.Go(func() {
			for range h.wake {
				t.help(i + 1)
				h.asleep.Store(true)
			}
		})
	}
	return t
}

func (t *team) close() {
	t.size.Store(0)
	for i := range t.helpers {
		close(t.helpers[i].wake)
	}
	t.exited.Wait()
}

// run does tasks 0 to count-1 on at most the given number of workers.
func (t *team) run(workers, count int, do task) {
	if workers == 1 || count == 1 {
		for i := range count {
			do(0, i)
		}
		return
	}
	t.task, t.count = do, count
	t.size.Store(int64(workers))
	t.unfinished.Store(int64(count))
	t.unclaimed.Store(int64(count))
	for i := range min(workers, count) - 1 {
		if h := &t.helpers[i]; h.asleep.Load() {
			h.asleep.Store(false)
			h.wake <- struct{}{}
		}
	}
	t.work(0)
	for spins := 1; t.unfinished.Load() > 0; spins++ {
		pause(spins)
	}
}

func (t *team) help(worker int) {
	for spins, last := 1, time.Now(); int64(worker) < t.size.Load(); spins++ {
		if t.work(worker) {
			spins, last = 0, time.Now()
		} else if pause(spins) && time.Since(last) > patience {
			return
		}
	}
}

// pause lets other goroutines run now and then, and reports whether it did.
func pause(spins int) bool {
	if spins%8192 != 0 {
		return false
	}
	runtime.Gosched()
	return true
}

// work claims runs of tasks, shorter as fewer are left, and reports whether it got any.
func (t *team) work(worker int) (worked bool) {
	for left := t.unclaimed.Load(); left > 0; left = t.unclaimed.Load() {
		n := max(1, left/(2*max(1, t.size.Load())))
		if !t.unclaimed.CompareAndSwap(left, left-n) {
			continue
		}
		for i := range int(n) {
			t.task(worker, t.count-int(left)+i)
		}
		t.unfinished.Add(-n)
		worked = true
	}
	return worked
}
