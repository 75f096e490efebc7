package cluster

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const consumerName = "workers"

var errUnreachable = errors.New("cannot reach the NATS server")

// A logFunc hears a sentence, with fields as alternating keys and values.
type logFunc = func(text string, fields ...any)

func orSilent(log logFunc) logFunc {
	if log == nil {
		return func(string, ...any) {}
	}
	return log
}

// A link is a connection to the server, which mends itself for as long as the server admits it.
type link struct {
	name    string // of the cluster
	version string
	log     logFunc
	fail    func(error) // hears that the connection has ended for good

	nc      *nats.Conn
	js      jetstream.JetStream
	buckets sync.Map // that have been opened, by name

	mu      sync.Mutex
	stretch context.Context // ends at the next break in the connection
	cut     context.CancelFunc
}

// stream names the queue.
func (l *link) stream() string { return "nasgpu-" + l.name }

func (l *link) subject(leaf string) string { return "nasgpu." + l.name + "." + leaf }

func (l *link) connect(a Access, more ...nats.Option) error {
	options, err := a.options()
	if err != nil {
		return err
	}
	l.broken()
	options = append(options,
		nats.Name("nasgpu"), nats.Timeout(patience), nats.PingInterval(10*time.Second), nats.NoCallbacksAfterClientClose(),
		nats.MaxReconnects(-1), nats.ReconnectWait(250*time.Millisecond),
		nats.ReconnectBufSize(-1), // Everything is sent again by its sender, if it is still true.
		nats.DisconnectErrHandler(func(*nats.Conn, error) {
			l.broken()
			l.log("the connection to the NATS server broke; trying again")
		}),
		nats.ReconnectHandler(func(*nats.Conn) { l.log("connected to the NATS server again") }),
		nats.ClosedHandler(func(nc *nats.Conn) { l.fail(explain(nc.LastError(), a)) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) {
				l.fail(explain(err, a))
			}
		}),
	)
	if l.nc, err = nats.Connect(a.URL, append(options, more...)...); err != nil {
		return explain(err, a)
	}
	l.js, err = jetstream.New(l.nc)
	return err
}

// explain adds the remedy to an error of the connection.
func explain(err error, a Access) error {
	remedy := ""
	network, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, nats.ErrAuthorization):
		remedy = "; check the token (NASGPU_TOKEN or --token-file) or other credentials"
	case errors.Is(err, nats.ErrSecureConnWanted):
		remedy = "; it offers no TLS, which is required off loopback: turn that on, or on a network that you trust add --plaintext"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		remedy = "; use a host name that its certificate lists, and name that certificate or its authority with --tls-ca"
	case errors.Is(err, nats.ErrTLS):
	case errors.Is(err, nats.ErrNoServers), errors.Is(err, io.EOF), network != nil && network.Op != "remote error":
		return fmt.Errorf("%w at %s (%w)", errUnreachable, a.address(), err)
	}
	return fmt.Errorf("the NATS server at %s: %w%s", a.address(), err, remedy)
}

// broken ends all that waits on the connection as it was.
func (l *link) broken() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut != nil {
		l.cut()
	}
	l.stretch, l.cut = context.WithCancel(context.Background())
}

// within returns a context that also ends after a time, or when the connection breaks.
func (l *link) within(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	l.mu.Lock()
	defer l.mu.Unlock()
	stop := context.AfterFunc(l.stretch, cancel)
	return ctx, func() { stop(); cancel() }
}

// A refusal is an error that asking again would not mend.
type refusal struct{ error }

func (l *link) encode(subject string, value any) (*nats.Msg, error) {
	content, err := json.Marshal(value)
	return &nats.Msg{Subject: subject, Header: nats.Header{versionHeader: {l.version}}, Data: content}, err
}

// request sends a message to the coordinator, once.
func (l *link) request(ctx context.Context, m message, timeout time.Duration) (r reply, err error) {
	ctx, cancel := l.within(ctx, timeout)
	defer cancel()
	msg, err := l.encode(l.subject("coordinator"), m)
	if err != nil {
		return r, refusal{err}
	}
	if msg, err = l.nc.RequestMsgWithContext(ctx, msg); err != nil {
		return r, err
	}
	if theirs := msg.Header.Get(versionHeader); theirs != l.version {
		return r, refusal{fmt.Errorf("this is %s, but the search runs %.80s; install the same version on every machine", l.version, theirs)}
	}
	switch err := json.Unmarshal(msg.Data, &r); {
	case err != nil:
		return r, refusal{fmt.Errorf("the coordinator's reply: %w", err)}
	case r.Refused != "":
		return r, refusal{errors.New("the coordinator refused this worker: " + r.Refused)}
	case r.Failed != "":
		return r, errors.New(r.Failed)
	}
	return r, nil
}
