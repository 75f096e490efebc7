package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/search/pool"
)

// A consumer takes tickets from the queue for one device.
type consumer struct {
	*session
	device engine.Device
	stop   context.CancelFunc // for when the device is lost
	queue  jetstream.Consumer // goes by name, so it outlasts a rebuild
}

// consume keeps a device's slots full. It asks for one ticket at a time, and the server
// serves those who ask in turn, so a few jobs spread over many devices.
func (s *session) consume(ctx context.Context, device engine.Device) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	c := &consumer{session: s, device: device, stop: stop}
	var attempts sync.WaitGroup
	defer attempts.Wait()
	slots := make(chan struct{}, pool.Describe(device).Slots)
	for ctx.Err() == nil {
		slots <- struct{}{}
		msg, err := c.fetchTicket(ctx)
		if err != nil {
			<-slots
			sleep(ctx, min(s.heartbeat, retryInterval))
			continue
		}
		attempts.Go(func() {
			defer func() { <-slots }()
			if msg != nil {
				c.runTicket(ctx, msg)
			}
		})
	}
}

// fetchTicket waits a while for a ticket. It returns nil if there was none.
func (c *consumer) fetchTicket(ctx context.Context) (msg jetstream.Msg, err error) {
	c.exclusive.RLock()
	c.exclusive.RUnlock() //nolint:staticcheck // it waits out an exclusive job
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	ctx, cancel := c.withTimeout(ctx, 3*c.heartbeat) // Nothing answers while the queue is being rebuilt.
	defer cancel()
	if c.queue == nil {
		if c.queue, err = c.js.Consumer(ctx, c.stream(), consumerName); err != nil {
			return nil, err
		}
	}
	fetched, err := c.queue.Fetch(1, jetstream.FetchContext(ctx))
	if err != nil {
		return nil, err
	}
	return <-fetched.Messages(), fetched.Error()
}

// runTicket claims a ticket's job and runs it.
func (c *consumer) runTicket(ctx context.Context, msg jetstream.Msg) {
	var t ticket
	if json.Unmarshal(msg.Data(), &t) != nil || t.Session != c.sessionID {
		_ = msg.NakWithDelay(c.heartbeat)
		notify(c.helloNow)
		return
	}
	lock := c.exclusive.RLocker()
	if t.Exclusive {
		lock = &c.exclusive
	}
	lock.Lock()
	defer lock.Unlock()
	if ctx.Err() != nil {
		_ = msg.Nak()
		return
	}
	a := c.newAttempt(t, c.device)
	defer a.revoke()
	r, err := a.send(message{Kind: kindClaim})
	if r.Pass {
		_ = msg.Nak()
		sleep(ctx, c.heartbeat)
	} else if err == nil || errors.Is(err, errGone) {
		_ = msg.Ack() // If that is lost, the ticket's next holder is told that the job is gone.
	}
	if err != nil || r.Job == nil {
		return
	}
	if err := a.run(ctx, *r.Job); errors.Is(err, engine.ErrDeviceLost) {
		c.stop()
		c.withdraw(c.device)
	}
}
