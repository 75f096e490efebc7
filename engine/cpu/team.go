package cpu

import (
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// spinTime is how long a worker spins before it sleeps. Waking one takes longer than many phases.
const spinTime = 300 * time.Microsecond

// A task is one of a phase's independent pieces of work. worker names the thread's private memory.
type task func(worker, i int)

// A team shares tasks between the goroutine that calls run, which is worker 0, and its helpers.
//
// Each worker starts on the same share of every phase, so that it finds its images in its own cache, and
// then takes from the far end of the others' shares. The caller waits for tasks and never for a helper,
// so a busy machine only slows it.
type team struct {
	task    task // set before the shares, and read after claiming from one
	workers []worker
	ended   chan struct{} // may hold a stale signal
	exited  sync.WaitGroup
	size    atomic.Int64 // workers that take part
	_       [2 * cacheLine]byte

	unfinished atomic.Int64
	_          [2 * cacheLine]byte
}

type worker struct {
	share  atomic.Uint64 // the unclaimed tasks, as first<<32 | end
	asleep atomic.Bool
	wake   chan struct{}
	_      [2 * cacheLine]byte
}

func newTeam(workers int) *team {
	t := &team{workers: make([]worker, workers), ended: make(chan struct{}, 1)}
	for i := 1; i < workers; i++ {
		w := &t.workers[i]
		w.wake = make(chan struct{}, 1)
		w.asleep.Store(true)
		t.exited.Go(func() {
			for range w.wake {
				t.help(i)
				w.asleep.Store(true)
			}
		})
	}
	return t
}

func (t *team) close() {
	t.size.Store(0)
	for i := 1; i < len(t.workers); i++ {
		close(t.workers[i].wake)
	}
	t.exited.Wait()
}

// run does tasks 0 to count-1 on at most the given number of workers.
func (t *team) run(workers, count int, do task) {
	if workers == 1 || count <= 1 {
		for i := range count {
			do(0, i)
		}
		return
	}
	t.task = do
	t.size.Store(int64(workers))
	t.unfinished.Store(int64(count))
	workers = min(workers, count)
	for i := range workers {
		first, end := share(count, workers, i)
		w := &t.workers[i]
		w.share.Store(uint64(first)<<32 | uint64(end))
		if w.asleep.Load() {
			w.asleep.Store(false)
			w.wake <- struct{}{}
		}
	}
	t.work(0)
	for spins, since := 1, time.Now(); t.unfinished.Load() > 0; spins++ {
		if shouldSleep(spins, since) {
			<-t.ended
		}
	}
}

func (t *team) help(worker int) {
	for spins, last := 1, time.Now(); int64(worker) < t.size.Load(); spins++ {
		if share := t.workers[worker].share.Load(); share>>32 < share&math.MaxUint32 {
			t.work(worker)
			spins, last = 0, time.Now()
		} else if shouldSleep(spins, last) {
			return
		}
	}
}

// shouldSleep lets other goroutines run now and then, and reports whether it is time to sleep.
func shouldSleep(spins int, since time.Time) bool {
	if spins%8192 != 0 {
		return false
	}
	runtime.Gosched()
	return time.Since(since) > spinTime
}

// work claims runs of tasks, shorter as fewer are left, until there are none.
func (t *team) work(worker int) {
	done := 0
	for i := range t.workers {
		from := &t.workers[(worker+i)%len(t.workers)].share
		for share := from.Load(); share>>32 < share&math.MaxUint32; share = from.Load() {
			first, end := share>>32, share&math.MaxUint32
			n := (end - first + 3) / 4
			rest := share + n<<32
			if i > 0 {
				first, rest = end-n, share-n
			}
			if from.CompareAndSwap(share, rest) {
				for j := range n {
					t.task(worker, int(first+j))
				}
				done += int(n)
			}
		}
	}
	// This atomic operation also publishes any stores that bypassed the cache.
	if t.unfinished.Add(int64(-done)) == 0 {
		select {
		case t.ended <- struct{}{}:
		default:
		}
	}
}
