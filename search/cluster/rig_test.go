package cluster

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/model"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/internal/container"
	"github.com/nasgpu/nasgpu/internal/search/pooltest"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

const secret = "open-sesame"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "sesame") {
		t.Errorf("got %v, want an error with %q and no secret", err, part)
	}
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for start := time.Now(); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("still waiting for " + what)
		}
	}
}

// noise returns a data set of n small images.
func noise(t testing.TB, n int) *data.Set { return noiseOfShape(t, n, data.Shape{H: 8, W: 8, C: 1}) }

// bulkyNoise returns a data set of so many megabytes.
func bulkyNoise(t testing.TB, megabytes int) *data.Set {
	return noiseOfShape(t, 100*megabytes, data.Shape{H: 100, W: 100, C: 1})
}

func noiseOfShape(t testing.TB, n int, shape data.Shape) *data.Set {
	e := data.Examples{Pixels: make([]byte, n*shape.Size())}
	_, _ = rand.NewChaCha8([32]byte{}).Read(e.Pixels)
	for i := range n {
		e.Labels = append(e.Labels, int32(i%2))
	}
	set, err := data.New(t.Context(), "noise", shape, []string{"a", "b"}, e, data.Options{Shape: shape})
	must(t, err)
	return set
}

// A fakeDevice is a device in name only.
type fakeDevice struct {
	engine.Device
	name  string
	slots int
}

func (c *fakeDevice) Info() engine.Info {
	return engine.Info{Name: c.name, Hardware: "pretend", Precision: engine.FP32, Slots: c.slots}
}

// A trial is what a fake job is given.
type trial struct {
	ctx    context.Context
	device engine.Device
	data   *train.Data
	pool.Job
	pool.Store
	report func(pool.Event) error
}

func (job trial) putModel() error {
	return job.Put(pool.ModelFile(job.Name), zeroModel(job.Network, job.data))
}

func fakeExecute(f func(trial) (study.Outcome, error)) executeFunc {
	return func(
		ctx context.Context, d engine.Device, data *train.Data, job pool.Job, store pool.Store, report func(pool.Event) error,
	) (study.Outcome, error) {
		return f(trial{ctx, d, data, job, store, report})
	}
}

func succeed(trial) (study.Outcome, error) { return study.Outcome{State: study.Done}, nil }

func jobs(n int) (all []pool.Job) {
	for i := range n {
		all = append(all, pool.Job{Name: fmt.Sprint(i), Network: arch.Baseline(arch.Shape{H: 8, W: 8, C: 1}, 2, 0.1)})
	}
	return all
}

// checkpoint returns a well-formed checkpoint of n values.
func checkpoint(n int) []byte {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(i)
	}
	tensors := map[string]container.Tensor{"w": {Dims: []int{n}, Values: values}}
	f := container.File{Kind: container.Checkpoint, Version: 1, Header: struct{}{}, Tensors: tensors}
	content, _ := f.Encode()
	return content
}

func zeroModel(net *arch.Network, d *train.Data) []byte {
	nodes, _ := net.Resolve()
	weights := arch.Values{}
	for _, tensor := range nodes.Tensors() {
		weights[tensor.Name] = make([]float32, tensor.Len())
	}
	content, _ := model.New(net, weights, d, model.Training{}).Encode()
	return content
}

// A logBuffer collects log lines.
type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) log(text string, fields ...any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	fmt.Fprintln(&b.text, text, fields)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (b *logBuffer) count(part string) int { return strings.Count(b.String(), part) }

// A rig is a coordinator on loopback, with the logBuffer of it and its workers.
type rig struct {
	*Coordinator
	t     *testing.T
	set   *data.Set
	logs  *logBuffer
	store pooltest.Memory
	ends  map[string]pool.Event
	lost  map[string]int
}

func newRig(t *testing.T, o Options) *rig {
	t.Helper()
	return newRigWithData(t, noise(t, 100), o)
}

func newRigWithData(t *testing.T, set *data.Set, o Options) *rig {
	t.Helper()
	r := &rig{t: t, set: set, logs: &logBuffer{}, ends: map[string]pool.Event{}, lost: map[string]int{}}
	if o.URL == "" {
		o.Listen, o.Token = "127.0.0.1:0", secret
	}
	o.Log, o.Lease = r.logs.log, cmp.Or(o.Lease, time.Second)
	var err error
	r.Coordinator, err = Coordinate(t.Context(), set, o)
	must(t, err)
	t.Cleanup(func() {
		r.Close()
		if t.Failed() || r.logs.count("sesame") > 0 {
			t.Errorf("the log, which must hold no secret:\n%s", r.logs)
		}
	})
	return r
}

// startWorker starts a worker, and returns a function that waits for it to end, and one that tells it to.
func (r *rig) startWorker(o WorkerOptions, devices ...engine.Device) (wait func() error, stop func()) {
	if o.URL == "" {
		o.Access = r.o.Access
	}
	o.Log = r.logs.log
	if devices == nil {
		devices = []engine.Device{&fakeDevice{name: "cpu", slots: 1}}
	}
	ctx, stop := context.WithCancel(r.t.Context())
	result := make(chan error, 1)
	go func() { result <- Work(ctx, devices, o) }()
	wait = sync.OnceValue(func() error { return <-result })
	r.t.Cleanup(func() { _ = wait() })
	return wait, stop
}

// start runs jobs in the background, and checks that none ends twice.
func (r *rig) start(ctx context.Context, jobs []pool.Job) (wait func() error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	result := make(chan error, 1)
	go func() {
		defer cancel()
		result <- r.Run(ctx, jobs, &r.store, func(e pool.Event) error {
			if _, ended := r.ends[e.Job]; ended {
				return fmt.Errorf("news of a job that has ended: %+v", e)
			} else if e.Outcome != nil {
				r.ends[e.Job] = e
			} else if e.Lost != "" {
				r.lost[e.Job]++
			}
			return nil
		})
	}()
	return func() error {
		err := <-result
		if err == nil && len(r.ends) < len(jobs) {
			err = fmt.Errorf("%d of %d jobs have ended", len(r.ends), len(jobs))
		}
		return err
	}
}

// startServer starts a NATS server on loopback that is not the coordinator's own.
func startServer(t *testing.T, o server.Options) *server.Server {
	t.Helper()
	o.Host, o.Port, o.NoSigs, o.StoreDir = "127.0.0.1", cmp.Or(o.Port, server.RANDOM_PORT), true, t.TempDir()
	s, err := server.NewServer(&o)
	must(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	eventually(t, "the server", func() bool { return s.ReadyForConnections(time.Second) })
	return s
}

// freeAddress returns an address on loopback where nothing listens.
func freeAddress(t *testing.T) *net.TCPAddr {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr)
}
