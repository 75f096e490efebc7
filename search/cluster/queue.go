package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

var errReplaced = errors.New("another search has taken over this cluster's name on the NATS server; give each its own --cluster")

// tendQueue issues tickets, and rebuilds the queue if it has lost any or the server may have restarted.
func (c *Coordinator) tendQueue() {
	ticker := time.NewTicker(beat(c.o.Lease))
	defer ticker.Stop()
	var failure error
	for reconnects := uint64(0); ; {
		var err error
		select {
		case <-c.life.Done():
			return
		case <-c.unqueued:
			if failure != nil {
				continue
			}
		case <-ticker.C:
			now := c.nc.Stats().Reconnects
			var tickets int
			if tickets, err = c.queued(c.life); errors.Is(err, errReplaced) {
				c.fail(err)
				return
			}
			switch {
			case err != nil && !errors.Is(err, jetstream.ErrStreamNotFound): // A slow answer is no sign of damage.
				continue
			case err != nil || failure != nil || now != reconnects || tickets < c.ticketed():
				err, reconnects = c.rebuild(c.life), now
			}
		}
		if err == nil {
			err = c.issue()
		}
		if err != nil && failure == nil && c.life.Err() == nil && c.nc.IsConnected() {
			c.log(fmt.Sprintf("the queue on the NATS server has failed (%v); making it anew", err))
		}
		failure = err
	}
}

// queued returns the number of tickets in the queue.
func (c *Coordinator) queued(ctx context.Context) (int, error) {
	ctx, cancel := c.within(ctx, patience)
	defer cancel()
	stream, err := c.js.Stream(ctx, c.stream())
	if err != nil {
		return 0, err
	}
	switch info := stream.CachedInfo(); {
	case info.Config.Description != c.session:
		return 0, errReplaced
	case info.State.Consumers == 0:
		return 0, jetstream.ErrStreamNotFound
	default:
		return int(info.State.Msgs), nil
	}
}

// ticketed returns how many tickets the queue must hold at least. A worker removes one only after its claim.
func (c *Coordinator) ticketed() (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.batch == nil {
		return 0
	}
	for _, t := range c.batch.tasks {
		if t.lease == nil {
			n++
		}
	}
	return n - len(c.batch.unqueued)
}

// issue publishes a ticket for each job that lacks one.
func (c *Coordinator) issue() error {
	var tickets []ticket
	c.mu.Lock()
	if b := c.batch; b != nil {
		slices.SortFunc(b.unqueued, func(a, b *task) int { return a.order - b.order })
		for _, t := range b.unqueued {
			tickets = append(tickets, ticket{Session: c.session, Job: t.Name, Alone: t.alone()})
		}
		b.unqueued = nil
	}
	c.mu.Unlock()
	for some := range slices.Chunk(tickets, 250) {
		if err := c.publish(some); err != nil {
			return err
		}
	}
	return nil
}

// publish waits only for the last ticket to be stored. tendQueue notices the loss of another.
func (c *Coordinator) publish(tickets []ticket) error {
	ctx, cancel := c.within(c.life, patience)
	defer cancel()
	for i, t := range tickets {
		content, err := json.Marshal(t)
		if err != nil {
			return err
		}
		if i < len(tickets)-1 {
			err = c.nc.Publish(c.subject("queue"), content)
		} else {
			_, err = c.js.Publish(ctx, c.subject("queue"), content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// rebuild replaces the queue and the object store with empty ones. Leases are not affected.
func (c *Coordinator) rebuild(ctx context.Context) error {
	ctx, cancel := c.within(ctx, 4*patience)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	c.mu.Lock()
	if b := c.batch; b != nil {
		b.unqueued = nil
		for _, t := range b.tasks {
			if t.lease == nil {
				b.unqueued = append(b.unqueued, t)
			}
		}
	}
	c.mu.Unlock()
	if err := c.demolish(ctx); err != nil {
		return err
	}
	c.data.builds.Add(1)
	for _, name := range c.bucketNames() {
		if _, err := c.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: name, TTL: objectAge}); err != nil {
			return err
		}
	}
	stream, err := c.js.CreateStream(ctx, jetstream.StreamConfig{
		Name: c.stream(), Description: c.session, Subjects: []string{c.subject("queue")}, Retention: jetstream.WorkQueuePolicy,
	})
	if err != nil {
		return err
	}
	// JetStream's own lease on a message covers just the way from the queue to the claim. It would not do for
	// the job: any earlier holder can renew or end it, and it runs out unnoticed while the server is down.
	_, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: consumerName, AckPolicy: jetstream.AckExplicitPolicy, AckWait: 3 * beat(c.o.Lease), MaxWaiting: 1 << 16, MaxAckPending: -1,
	})
	return err
}

func (c *Coordinator) demolish(ctx context.Context) error {
	errs := []error{c.js.DeleteStream(ctx, c.stream())}
	for _, name := range c.bucketNames() {
		errs = append(errs, c.js.DeleteObjectStore(ctx, name))
	}
	return cmp.Or(slices.DeleteFunc(errs, func(err error) bool { return errors.Is(err, jetstream.ErrStreamNotFound) })...)
}
