package cluster

import (
	"cmp"
	"context"
	"fmt"
	"io"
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

func noise(t testing.TB, n int) *data.Set {
	shape := data.Shape{H: 8, W: 8, C: 1}
	e := data.Examples{Pixels: make([]byte, n*shape.Size())}
	_, _ = rand.NewChaCha8([32]byte{}).Read(e.Pixels)
	for i := range n {
		e.Labels = append(e.Labels, int32(i%2))
	}
	set, err := data.New(t.Context(), "noise", shape, []string{"a", "b"}, e, data.Options{})
	must(t, err)
	return set
}

// A card is a device in name only.
type card struct {
	engine.Device
	name  string
	slots int
}

func (c *card) Info() engine.Info {
	return engine.Info{Name: c.name, Hardware: "pretend", Precision: engine.FP32, Slots: c.slots}
}

// A trial is what a pretend job is given.
type trial struct {
	ctx    context.Context
	device engine.Device
	data   *train.Data
	pool.Job
	pool.Store
}

func pretend(f func(trial) (study.Outcome, error)) executeFunc {
	return func(ctx context.Context, d engine.Device, data *train.Data, job pool.Job, store pool.Store, _ func(pool.Event) error) (study.Outcome, error) {
		return f(trial{ctx, d, data, job, store})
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
	f := container.File{Kind: container.Checkpoint, Version: 1, Header: struct{}{}, Tensors: map[string]container.Tensor{"w": {Dims: []int{n}, Values: values}}}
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

// A journal collects log lines.
type journal struct {
	mu   sync.Mutex
	text strings.Builder
}

func (j *journal) log(text string, fields ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	fmt.Fprintln(&j.text, text, fields)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

func (j *journal) count(part string) int { return strings.Count(j.String(), part) }

// A rig is a coordinator on loopback, with the journal of it and its workers.
type rig struct {
	*Coordinator
	t     *testing.T
	notes *journal
	store pool.Memory
	ends  map[string]pool.Event
	lost  map[string]int
}

func newRig(t *testing.T, o Options) *rig {
	t.Helper()
	r := &rig{t: t, notes: &journal{}, ends: map[string]pool.Event{}, lost: map[string]int{}}
	if o.URL == "" {
		o.Listen, o.Token = "127.0.0.1:0", secret
	}
	o.Log, o.Lease = r.notes.log, cmp.Or(o.Lease, time.Second)
	var err error
	r.Coordinator, err = Coordinate(t.Context(), noise(t, 100), o)
	must(t, err)
	t.Cleanup(func() {
		if r.Close(); t.Failed() || r.notes.count("sesame") > 0 {
			t.Errorf("the log, which must hold no secret:\n%s", r.notes)
		}
	})
	return r
}

// hire starts a worker, and returns a function that waits for it to end, and one that tells it to.
func (r *rig) hire(o WorkerOptions, devices ...engine.Device) (wait func() error, stop func()) {
	if o.URL == "" {
		o.Access = r.o.Access
	}
	if o.Log = r.notes.log; devices == nil {
		devices = []engine.Device{&card{name: "cpu", slots: 1}}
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

// A relay carries a worker's connection to the rig's server, unless it is frozen.
type relay struct {
	Access
	frozen sync.RWMutex
}

func (r *rig) relay() *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(r.t, err)
	r.t.Cleanup(func() { listener.Close() })
	p := &relay{Access: Access{URL: listener.Addr().String(), Token: secret}}
	carry := func(to, from net.Conn) {
		defer to.Close()
		_, _ = io.Copy(to, readFunc(func(b []byte) (int, error) {
			n, err := from.Read(b)
			p.frozen.RLock()
			defer p.frozen.RUnlock()
			return n, err
		}))
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", r.server.Addr().String()); err == nil {
				go carry(near, far)
				go carry(far, near)
			}
		}
	}()
	return p
}
