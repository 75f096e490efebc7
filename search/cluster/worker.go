package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

// minIdle outlasts the longest heartbeat, so that a worker never counts as idle during a search.
const minIdle = 2 * time.Second

var errIdle = errors.New("no search has been running")

// WorkerOptions set up a worker.
type WorkerOptions struct {
	Access
	Version string        // of the program; the coordinator must have the same
	Cache   string        // a folder in which to keep data sets and weights, if not empty
	Idle    time.Duration // if not 0, leave when no coordinator has been heard for so long
	Log     func(text string, fields ...any)

	execute executeFunc // in place of pool.Execute
}

type executeFunc func(
	context.Context, engine.Device, *train.Data, pool.Job, pool.Store, func(pool.Event) error,
) (study.Outcome, error)

type worker struct {
	connection
	id                      string
	execute                 executeFunc
	devices                 []engine.Device
	dataCache, weightsCache cache
	resetIdle               func()
	unfinished              bool // the latest search was, when its coordinator last answered

	dataHash string
	data     *train.Data // of the latest search
}

// Work runs jobs on devices, as many at once as each has slots, for one search after another. It waits for the token
// file, the server and a coordinator whenever one is away. If ctx ends, it hands its jobs back with their checkpoints
// within seconds. It fails if it is refused or has lost every device. After o.Idle it returns nil,
// unless it never reached the server or its last search went away unfinished.
func Work(ctx context.Context, devices []engine.Device, o WorkerOptions) error {
	if err := o.Check(); err != nil {
		return err
	}
	w := newWorker(devices, o)
	ctx, w.fail = context.WithCancelCause(ctx)
	defer w.fail(nil)
	if o.Idle > 0 {
		idle := time.AfterFunc(o.Idle, func() { w.fail(errIdle) })
		defer idle.Stop()
		w.resetIdle = func() { idle.Reset(max(o.Idle, minIdle)) }
	}
	if err := w.dial(ctx, o.Access); err != nil {
		return err
	}
	defer w.nc.Close()
	defer w.unloadData()
	w.log(fmt.Sprintf("worker %s is waiting for a search at %s", w.id, o.address()), "worker", w.id)
	for ctx.Err() == nil {
		if r, err := w.hello(ctx, "", nil); err == nil && !r.Finished {
			w.runSession(ctx, r)
		} else {
			sleep(ctx, retryInterval)
		}
	}
	if err := context.Cause(ctx); !errors.Is(err, errIdle) {
		return err
	}
	if w.unfinished { // Failing makes a scheduler replace the worker, so that the search finds one when it is back.
		return fmt.Errorf("the search is unfinished, and its coordinator has been away for %v; "+
			"start this worker again when the search goes on", o.Idle)
	}
	w.log(fmt.Sprintf("%v for %v; leaving", errIdle, o.Idle))
	return nil
}

func newWorker(devices []engine.Device, o WorkerOptions) *worker {
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	w := &worker{
		connection: connection{name: o.name(), version: fullVersion(o.Version), log: orSilent(o.Log)},
		id:         cmp.Or(host, "worker") + "-" + strings.ToLower(rand.Text()[:6]),
		execute:    o.execute,
		devices:    devices,
		resetIdle:  func() {},
	}
	if w.execute == nil {
		w.execute = pool.Execute
	}
	if o.Cache != "" {
		w.dataCache = cache{dir: filepath.Join(o.Cache, "data"), maxFiles: 8, maxBytes: data.MaxBytes}
		w.weightsCache = cache{dir: filepath.Join(o.Cache, "weights"), maxFiles: 32, maxBytes: 2 << 30}
	}
	return w
}

// dial connects, waiting for a token file or a server that is not there yet.
func (w *worker) dial(ctx context.Context, a Access) error {
	var logged error
	for {
		err := w.connect(a)
		cause := errUnreachable
		if errors.Is(err, errNoToken) {
			cause = errNoToken
		}
		if !errors.Is(err, cause) {
			return err
		}
		if !errors.Is(logged, cause) {
			w.log(fmt.Sprintf("%v; trying again", err))
			logged = err
		}
		if sleep(ctx, retryInterval) {
			continue
		}
		if errors.Is(context.Cause(ctx), errIdle) {
			return err
		}
		return context.Cause(ctx)
	}
}

// request sends a message once. A refusal ends the worker.
func (w *worker) request(ctx context.Context, m message, timeout time.Duration) (reply, error) {
	m.Worker = w.id
	r, err := w.connection.request(ctx, m, timeout)
	if errors.As(err, new(refusal)) {
		w.fail(err)
	}
	return r, err
}

func (w *worker) hello(ctx context.Context, session string, devices []study.Device) (reply, error) {
	m := message{Kind: kindHello, ticket: ticket{Session: session}, Devices: devices}
	r, err := w.request(ctx, m, requestTimeout)
	if err == nil {
		w.resetIdle()
		w.unfinished = !r.Finished
	}
	return r, err
}

func (w *worker) unloadData() {
	if w.data != nil {
		_ = w.data.Close() // fails only on a device whose loss has been reported
	}
	w.data, w.dataHash = nil, ""
}
