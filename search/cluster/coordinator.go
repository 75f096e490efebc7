package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/nasgpu/nasgpu/data"
)

// The default and the bounds of a lease.
const (
	DefaultLease = 30 * time.Second
	MinLease     = 100 * time.Millisecond
	MaxLease     = time.Hour
)

// LeaseFor returns the lease for a search with a budget, or with none if it is 0. The clock runs while a lost
// worker's lease does, so that is a small share of the budget, but long enough for several heartbeats.
func LeaseFor(budget time.Duration) time.Duration {
	const share, shortest = 20, 5 * time.Second
	if budget <= 0 {
		return DefaultLease
	}
	return min(max(budget/share, shortest), DefaultLease)
}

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
	connection
	o       Options
	session string
	server  *embeddedServer
	data    *sharedData

	queueCreated atomic.Int64 // in Unix nanoseconds, by the server's clock

	ctx           context.Context // ends, with a cause, when the coordinator can do no more
	loops         sync.WaitGroup
	filesInMemory chan struct{} // a semaphore
	changed       chan struct{} // wakes await
	unqueued      chan struct{} // wakes maintainQueue

	mu       sync.Mutex
	members  map[string]*member
	batch    *batch
	hasRun   bool // a batch
	finished bool
}

// Coordinate connects to a server, or starts one, and offers a data set to the workers there.
// It fails if another search is using the same name. The caller closes the coordinator.
func Coordinate(ctx context.Context, set *data.Set, o Options) (*Coordinator, error) {
	shared, err := shareData(set)
	if err != nil {
		return nil, err
	}
	return coordinate(ctx, shared, false, o)
}

func coordinate(ctx context.Context, shared *sharedData, finished bool, o Options) (*Coordinator, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	o.Lease, o.Workers = cmp.Or(o.Lease, DefaultLease), max(o.Workers, 1)
	c := &Coordinator{
		connection:    connection{name: o.name(), version: fullVersion(o.Version), log: orSilent(o.Log)},
		o:             o,
		session:       rand.Text(),
		data:          shared,
		filesInMemory: make(chan struct{}, maxFilesInMemory),
		changed:       make(chan struct{}, 1),
		unqueued:      make(chan struct{}, 1),
		members:       map[string]*member{},
		finished:      finished,
	}
	c.ctx, c.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	if err := c.open(ctx); err != nil {
		c.Close()
		return nil, err
	}
	c.loops.Go(c.maintainQueue)
	c.loops.Go(c.watchHeartbeats)
	return c, nil
}

func (c *Coordinator) open(ctx context.Context) (err error) {
	if c.o.Listen == "" {
		err = c.connect(c.o.Access)
	} else {
		err = c.startServer()
	}
	if err != nil {
		return err
	}
	// A coordinator that does not answer is replaced, and finds that out from the queue if it wakes.
	if _, err := c.request(ctx, message{Kind: kindPing}, requestTimeout); !errors.Is(err, errNoReply) {
		return fmt.Errorf("another search is coordinating the cluster %q at %s; "+
			"wait for it, or give this one and its workers another --cluster", c.name, c.URL())
	}
	if err := c.createQueue(ctx); err != nil {
		err = fmt.Errorf("making the queue at %s, which needs JetStream with %d MiB of file storage: %w",
			c.URL(), queueBytes>>20, err)
		return cmp.Or(context.Cause(c.ctx), err)
	}
	subscription, err := c.nc.Subscribe(c.subject("coordinator"), c.receive)
	if err != nil {
		return err
	}
	return subscription.SetPendingLimits(-1, -1) // Each attempt waits for its reply, and that bounds the backlog.
}

func (c *Coordinator) startServer() error {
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

// Close removes the queue, and stops an embedded server. The workers wait for the next search.
func (c *Coordinator) Close() {
	c.fail(errors.New("the coordinator is closed"))
	c.loops.Wait()
	if c.js != nil {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		if _, err := c.countTickets(ctx); err == nil { // The queue is still ours.
			_ = c.js.DeleteStream(ctx, c.stream()) // or else the next search does
		}
		cancel()
		c.nc.Close()
	}
	if c.server != nil {
		c.server.close()
	}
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
		case <-c.ctx.Done():
			return context.Cause(c.ctx)
		}
	}
}

// receive handles each message in turn. Those that move a file are answered later.
func (c *Coordinator) receive(msg *nats.Msg) {
	answer := func(r reply) {
		if out, err := c.newMsg(msg.Reply, r, r.Part); err == nil {
			_ = c.nc.PublishMsg(out) // The worker asks again.
		}
	}
	if theirs := msg.Header.Get(versionHeader); theirs != c.version {
		c.log(fmt.Sprintf("refused a worker that runs %.80q: this is %s", theirs, c.version))
		answer(reply{Refused: "the versions differ"})
		return
	}
	var m message
	part, err := decode(msg.Data, &m)
	m.Part = part
	err = cmp.Or(err, m.check())
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case m.Kind == kindPing:
		answer(reply{})
	case err != nil:
		answer(c.refuse(m, err))
	case m.Kind == kindHello:
		answer(c.handleHello(m))
	case m.Session != c.session: // The worker's next hello tells it so.
	case m.Kind == kindData && m.File != c.data.file:
		answer(c.refuse(m, errors.New("it asks for another data set")))
	case m.Kind == kindData:
		go answer(reply{Part: c.data.part(m.Offset, min(m.Length, c.partLimit()))})
	default:
		c.handleAttempt(m, answer)
	}
}

// watchHeartbeats ends the leases of the silent. It counts heartbeats and does not read the clock,
// so that time in which this process is frozen or cut off is held against nobody.
func (c *Coordinator) watchHeartbeats() {
	heartbeat := heartbeatOf(c.o.Lease)
	for sleep(c.ctx, heartbeat) {
		if !c.nc.IsConnected() {
			continue
		}
		c.mu.Lock()
		c.expireMembers(heartbeat)
		c.expireLeases(heartbeat)
		c.mu.Unlock()
	}
}
