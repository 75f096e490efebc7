package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/search/study"
)

// The default and the bounds of a lease.
const (
	DefaultLease = 30 * time.Second
	MinLease     = 100 * time.Millisecond
	MaxLease     = time.Hour
)

// Options set up a Coordinator.
type Options struct {
	Access
	// Listen, in place of URL, is the HOST:PORT of a server to start inside this process. Without a token,
	// it takes the one in TokenFile or in nasgpu/token in the user's configuration folder, making one up if need be.
	// Off loopback it needs CertFile.
	Listen  string
	Version string        // of the program; a worker must have the same
	Workers int           // that Ready waits for; at least 1
	Lease   time.Duration // how long a worker may be silent before its jobs go to others
	Log     func(text string, fields ...any)
}

// Check reports what is wrong with o, without touching a file or the network.
func (o Options) Check() error {
	if o.Lease != 0 && (o.Lease < MinLease || o.Lease > MaxLease) {
		return fmt.Errorf("--lease must be %v to %v, not %v", MinLease, MaxLease, o.Lease)
	}
	if o.Listen == "" {
		return o.Access.Check()
	}
	_, _, err := o.listenAddress(o.Listen)
	return err
}

// A Coordinator is the pool.Pool of the workers that share its server and Name. It serves one Run at a time.
type Coordinator struct {
	link
	o       Options
	session string
	server  *embedded
	data    *sharedData

	life      context.Context // ends, with a cause, when the coordinator can do no more
	loops     sync.WaitGroup
	transfers chan struct{} // holds a token for each file in memory
	changed   chan struct{} // wakes Ready or Run
	unqueued  chan struct{} // wakes tendQueue

	mu      sync.Mutex
	members map[string]*member
	batch   *batch
}

// A member is a worker that has been heard from within a lease.
type member struct {
	devices []study.Device
	silent  time.Duration
}

// Coordinate connects to a server, or starts one, and offers a data set to the workers there.
// It fails if another search is using the same name. The caller closes the coordinator.
func Coordinate(ctx context.Context, set *data.Set, o Options) (*Coordinator, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	o.Lease, o.Workers = cmp.Or(o.Lease, DefaultLease), max(o.Workers, 1)
	c := &Coordinator{
		link: link{name: o.name(), version: fullVersion(o.Version), log: orSilent(o.Log)},
		o:    o, session: rand.Text(), members: map[string]*member{},
		transfers: make(chan struct{}, 8), changed: make(chan struct{}, 1), unqueued: make(chan struct{}, 1),
	}
	c.life, c.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	if err := c.open(ctx, set); err != nil {
		c.Close()
		return nil, err
	}
	c.loops.Go(c.tendQueue)
	c.loops.Go(c.keepTime)
	return c, nil
}

func (c *Coordinator) open(ctx context.Context, set *data.Set) (err error) {
	if c.data, err = share(set); err != nil {
		return err
	}
	if c.o.Listen == "" {
		err = c.connect(c.o.Access)
	} else {
		err = c.embed()
	}
	if err != nil {
		return err
	}
	// A coordinator that does not answer is replaced, and finds that out from the queue if it wakes.
	if _, err := c.request(ctx, message{Kind: kindPing}, patience); err == nil || errors.As(err, new(refusal)) {
		return fmt.Errorf("another search is coordinating the cluster %q at %s; wait for it, or give this one and its workers another --cluster", c.name, c.URL())
	}
	if err := c.rebuild(ctx); err != nil {
		return cmp.Or(context.Cause(c.life), fmt.Errorf("making the queue at %s, which needs JetStream with file storage: %w", c.URL(), err))
	}
	_, err = c.nc.Subscribe(c.subject("coordinator"), c.receive)
	return err
}

func (c *Coordinator) embed() error {
	if err := c.o.provideToken(); err != nil {
		return err
	}
	token, err := c.o.token()
	if err != nil {
		return err
	}
	if c.server, err = listen(c.o.Listen, token, c.o.Access); err != nil {
		return err
	}
	c.o.URL = c.server.url
	where := "the token that was given"
	if c.o.TokenFile != "" {
		where = "the token in " + c.o.TokenFile
	}
	c.log(fmt.Sprintf("listening at %s; workers need %s", c.URL(), where), "url", c.URL())
	return c.connect(Access{URL: "localhost", Token: token}, nats.InProcessServer(c.server))
}

// URL returns the server's address, without credentials.
func (c *Coordinator) URL() string { return c.o.address() }

// Close removes the queue and the object store, and stops an embedded server. The workers wait for the next search.
func (c *Coordinator) Close() {
	c.fail(errors.New("the coordinator is closed"))
	c.loops.Wait()
	if c.js != nil {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		if _, err := c.queued(ctx); err == nil {
			_ = c.demolish(ctx) // or else the next search does
		}
		cancel()
		c.nc.Close()
	}
	if c.server != nil {
		c.server.close()
	}
}

// Ready waits until enough workers have joined and hold the data set.
func (c *Coordinator) Ready(ctx context.Context) error {
	c.log(fmt.Sprintf("waiting for workers at %s (%d needed to start)", c.URL(), c.o.Workers))
	return c.await(ctx, func() bool { return len(c.members) >= c.o.Workers })
}

// await waits for a condition on what c.mu guards.
func (c *Coordinator) await(ctx context.Context, condition func() bool) error {
	for {
		c.mu.Lock()
		met := condition()
		c.mu.Unlock()
		if met {
			return nil
		}
		select {
		case <-c.changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-c.life.Done():
			return context.Cause(c.life)
		}
	}
}

// Devices lists the devices of the workers that are there now, as WORKER/DEVICE.
func (c *Coordinator) Devices() []study.Device {
	c.mu.Lock()
	defer c.mu.Unlock()
	var devices []study.Device
	for _, worker := range slices.Sorted(maps.Keys(c.members)) {
		for _, d := range c.members[worker].devices {
			d.Name = worker + "/" + d.Name
			devices = append(devices, d)
		}
	}
	return devices
}

// receive hears each message in turn. Those that move a file are answered later.
func (c *Coordinator) receive(msg *nats.Msg) {
	answer := func(r reply) {
		if out, err := c.encode(msg.Reply, r); err == nil {
			_ = c.nc.PublishMsg(out) // The worker asks again.
		}
	}
	if theirs := msg.Header.Get(versionHeader); theirs != c.version {
		c.log(fmt.Sprintf("refused a worker that runs %.80q: this is %s", theirs, c.version))
		answer(reply{Refused: "the versions differ"})
		return
	}
	var m message
	err := json.Unmarshal(msg.Data, &m)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case m.Kind == kindPing:
		answer(reply{})
	case cmp.Or(err, m.check()) != nil:
		answer(c.refuse(m, cmp.Or(err, m.check())))
	case m.Kind == kindHello:
		answer(c.greet(m))
	case m.Session != c.session: // The worker's next hello tells it so.
	case m.Kind == kindData:
		go func() { answer(c.sendData()) }()
	default:
		c.attend(m, answer)
	}
}

func (c *Coordinator) greet(m message) reply {
	switch known := c.members[m.Worker] != nil; {
	case m.Session == c.session && len(m.Devices) > 0:
		if c.members[m.Worker] = (&member{devices: m.Devices}); !known {
			c.log(fmt.Sprintf("worker %s joined with %d × %s", m.Worker, len(m.Devices), m.Devices[0].Hardware), "worker", m.Worker)
			nudge(c.changed)
		}
	case known:
		c.part(m.Worker, "left")
	}
	return reply{Session: c.session, Lease: c.o.Lease, File: c.data.file}
}

func (c *Coordinator) part(worker, how string) {
	delete(c.members, worker)
	text := fmt.Sprintf("worker %s %s", worker, how)
	if len(c.members) == 0 {
		text += "; the search waits for another"
	}
	c.log(text, "worker", worker)
}

// keepTime ends the leases of the silent. It counts beats and does not read the clock,
// so that time in which this process is frozen or cut off is held against nobody.
func (c *Coordinator) keepTime() {
	step := beat(c.o.Lease)
	for pause(c.life, step) {
		if !c.nc.IsConnected() {
			continue
		}
		c.mu.Lock()
		for worker, m := range c.members {
			if m.silent += step; m.silent > c.o.Lease {
				c.part(worker, fmt.Sprintf("has been silent for %v", c.o.Lease))
			}
		}
		c.expire(step)
		c.mu.Unlock()
	}
}
