package cluster

import (
	"bytes"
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

const knock = 250 * time.Millisecond // between tries to reach a server or a coordinator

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

type executeFunc func(context.Context, engine.Device, *train.Data, pool.Job, pool.Store, func(pool.Event) error) (study.Outcome, error)

type worker struct {
	link
	id            string
	execute       executeFunc
	devices       []engine.Device
	sets, weights cache
	heard         func() // from a coordinator

	dataHash string
	data     *train.Data // of the latest search
}

// Work runs jobs on devices, as many at once as each has slots, for one search after another. It waits for the
// server and for a coordinator whenever either is away. If ctx ends, it hands its jobs back with their checkpoints
// within seconds. It fails if it is refused or has lost every device, and returns nil only after o.Idle.
func Work(ctx context.Context, devices []engine.Device, o WorkerOptions) error {
	if err := o.Check(); err != nil {
		return err
	}
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	w := &worker{
		link: link{name: o.name(), version: fullVersion(o.Version), log: orSilent(o.Log)},
		id:   cmp.Or(host, "worker") + "-" + strings.ToLower(rand.Text()[:6]), execute: o.execute, devices: devices, heard: func() {},
	}
	if w.execute == nil {
		w.execute = pool.Execute
	}
	if o.Cache != "" {
		w.sets = cache{dir: filepath.Join(o.Cache, "data"), files: 8, bytes: data.MaxBytes}
		w.weights = cache{dir: filepath.Join(o.Cache, "weights"), files: 32, bytes: 2 << 30}
	}
	ctx, w.fail = context.WithCancelCause(ctx)
	defer w.fail(nil)
	if o.Idle > 0 {
		idle := time.AfterFunc(o.Idle, func() { w.fail(errIdle) })
		defer idle.Stop()
		w.heard = func() { idle.Reset(max(o.Idle, 2*time.Second)) }
	}
	if err := w.dial(ctx, o.Access); err != nil {
		return err
	}
	defer w.nc.Close()
	defer w.unload()
	w.log(fmt.Sprintf("worker %s is waiting for a search at %s", w.id, o.address()), "worker", w.id)
	for ctx.Err() == nil {
		if r, err := w.hello(ctx, "", nil); err == nil {
			w.serve(ctx, r)
		} else {
			pause(ctx, knock)
		}
	}
	if err := context.Cause(ctx); !errors.Is(err, errIdle) {
		return err
	}
	w.log(fmt.Sprintf("%v for %v; leaving", errIdle, o.Idle))
	return nil
}

// dial connects, waiting for a server that is not there yet.
func (w *worker) dial(ctx context.Context, a Access) error {
	for first := true; ; first = false {
		err := w.connect(a)
		if !errors.Is(err, errUnreachable) {
			return err
		}
		if first {
			w.log(fmt.Sprintf("%v; trying again", err))
		}
		if !pause(ctx, knock) && errors.Is(context.Cause(ctx), errIdle) {
			return err
		} else if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

// request sends a message once. A refusal ends the worker.
func (w *worker) request(ctx context.Context, m message, timeout time.Duration) (reply, error) {
	m.Worker = w.id
	r, err := w.link.request(ctx, m, timeout)
	if errors.As(err, new(refusal)) {
		w.fail(err)
	}
	return r, err
}

func (w *worker) hello(ctx context.Context, session string, devices []study.Device) (reply, error) {
	r, err := w.request(ctx, message{Kind: kindHello, ticket: ticket{Session: session}, Devices: devices}, patience)
	if err == nil {
		w.heard()
	}
	return r, err
}

// load makes w.data the set that f describes, from memory, the cache or the coordinator.
func (w *worker) load(ctx context.Context, session string, f file) (err error) {
	if w.dataHash == f.Hash {
		return nil
	}
	w.unload()
	content, cached := w.sets.get(f)
	if !cached {
		w.log(fmt.Sprintf("fetching the data set (%d MB)", f.Size/1e6+1))
		r, err := w.request(ctx, message{Kind: kindData, ticket: ticket{Session: session}}, allowance(f.Size))
		if err != nil {
			return err
		}
		f.Object = r.File.Object
		if content, err = w.download(ctx, f); err != nil {
			return err
		}
		if err := w.sets.put(f, content); err != nil {
			w.log(fmt.Sprintf("the data set is not cached: %v", err))
		}
	}
	set, err := data.Decode(bytes.NewReader(content))
	if err != nil {
		w.fail(err)
		return err
	}
	w.data, w.dataHash = train.NewData(set), f.Hash
	return nil
}

func (w *worker) unload() {
	if w.data != nil {
		_ = w.data.Close() // fails only on a device whose loss has been reported
	}
	w.data, w.dataHash = nil, ""
}

// allowance is how long the coordinator may take to move a file, at a megabyte a second.
func allowance(bytes int64) time.Duration { return 2*stall + time.Duration(bytes)*time.Microsecond }
