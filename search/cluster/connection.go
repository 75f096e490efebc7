package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// pingInterval lets a client leave a frozen server, after two pings without an answer, within half the default lease.
const pingInterval = 5 * time.Second

var (
	errUnreachable  = errors.New("cannot reach the NATS server")
	errDisconnected = errors.New("the connection broke")
	errNoReply      = errors.New("no reply from the coordinator")
)

// A refusal is an error that asking again would not mend.
type refusal struct{ error }

// A logFunc logs a sentence, with fields as alternating keys and values.
type logFunc = func(text string, fields ...any)

func orSilent(log logFunc) logFunc {
	if log == nil {
		return func(string, ...any) {}
	}
	return log
}

// A connection to the server reconnects for as long as the server admits it.
type connection struct {
	name    string // of the cluster
	version string
	log     logFunc
	fail    func(error) // is called when the connection has ended for good

	nc *nats.Conn
	js jetstream.JetStream

	mu         sync.Mutex
	unbroken   context.Context // ends at the next disconnection
	markBroken context.CancelFunc
}

// stream names the queue.
func (c *connection) stream() string { return "nasgpu-" + c.name }

func (c *connection) subject(leaf string) string { return "nasgpu." + c.name + "." + leaf }

func (c *connection) connect(a Access, more ...nats.Option) error {
	options, err := a.options()
	if err != nil {
		return err
	}
	c.cancelPending()
	options = append(options,
		nats.Name("nasgpu"),
		nats.Timeout(requestTimeout),
		nats.PingInterval(pingInterval),
		nats.NoCallbacksAfterClientClose(),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(retryInterval),
		nats.ReconnectBufSize(-1), // Everything is sent again by its sender, if it is still true.
		nats.DisconnectErrHandler(func(_ *nats.Conn, cause error) {
			c.cancelPending()
			c.log(fmt.Sprintf("the connection to the NATS server broke (%v); trying again", cause))
		}),
		nats.ReconnectHandler(func(*nats.Conn) { c.log("connected to the NATS server again") }),
		nats.ClosedHandler(func(nc *nats.Conn) { c.fail(withRemedy(nc.LastError(), a)) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) {
				c.fail(withRemedy(err, a))
			}
		}),
	)
	if c.nc, err = nats.Connect(a.URL, append(options, more...)...); err != nil {
		return withRemedy(err, a)
	}
	c.js, err = jetstream.New(c.nc)
	return err
}

// withRemedy adds what to do to an error of the connection.
func withRemedy(err error, a Access) error {
	opError, isOpError := errors.AsType[*net.OpError](err)
	networkDown := isOpError && opError.Op != "remote error" // which is a TLS alert
	remedy := ""
	switch {
	case errors.Is(err, nats.ErrAuthorization):
		remedy = "; check the token (NASGPU_TOKEN or --token-file) or other credentials"
	case errors.Is(err, nats.ErrSecureConnWanted):
		remedy = "; it offers no TLS, which is required off loopback: " +
			"turn that on, or on a network that you trust add --plaintext"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		remedy = "; use a host name that its certificate lists, and name that certificate or its authority with --tls-ca"
	case errors.Is(err, nats.ErrTLS):
	case errors.Is(err, nats.ErrNoServers), errors.Is(err, io.EOF), networkDown:
		return fmt.Errorf("%w at %s (%w)", errUnreachable, a.address(), err)
	}
	return fmt.Errorf("the NATS server at %s: %w%s", a.address(), err, remedy)
}

// cancelPending ends every request that is under way: its reply would never come.
func (c *connection) cancelPending() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.markBroken != nil {
		c.markBroken()
	}
	c.unbroken, c.markBroken = context.WithCancel(context.Background())
}

// withTimeout is context.WithTimeout, but the context also ends when the connection breaks.
func (c *connection) withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	ctx, stopTimer := context.WithTimeout(ctx, timeout)
	c.mu.Lock()
	defer c.mu.Unlock()
	stopWatching := context.AfterFunc(c.unbroken, func() { cancel(errDisconnected) })
	return ctx, func() {
		stopWatching()
		stopTimer()
		cancel(nil)
	}
}

func (c *connection) newMsg(subject string, value any, part []byte) (*nats.Msg, error) {
	payload, err := encode(value, part)
	return &nats.Msg{Subject: subject, Header: nats.Header{versionHeader: {c.version}}, Data: payload}, err
}

// request sends a message to the coordinator, once.
func (c *connection) request(ctx context.Context, m message, timeout time.Duration) (r reply, err error) {
	ctx, cancel := c.withTimeout(ctx, timeout)
	defer cancel()
	msg, err := c.newMsg(c.subject("coordinator"), m, m.Part)
	if err != nil {
		return r, refusal{err}
	}
	if msg, err = c.nc.RequestMsgWithContext(ctx, msg); err != nil {
		return r, fmt.Errorf("%w: %w", errNoReply, cmp.Or(context.Cause(ctx), err))
	}
	if theirs := msg.Header.Get(versionHeader); theirs != c.version {
		const mismatch = "this is %s, but the search runs %.80s; install the same version on every machine"
		return r, refusal{fmt.Errorf(mismatch, c.version, theirs)}
	}
	r.Part, err = decode(msg.Data, &r)
	switch {
	case err != nil:
		return r, refusal{fmt.Errorf("the coordinator's reply: %w", err)}
	case r.Refused != "":
		return r, refusal{errors.New("the coordinator refused this worker: " + r.Refused)}
	case r.Failed != "":
		return r, errors.New(r.Failed)
	}
	return r, nil
}
