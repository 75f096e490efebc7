package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	consumerName = "workers"

	// Some accounts require a stream to declare its size, and reserve that much. Jobs beyond
	// maxTickets wait in the coordinator.
	maxTickets = 4096
	queueBytes = 512 * maxTickets

	ticketsPerAck = 250         // published before the server's acknowledgement is awaited
	queueTimeout  = time.Minute // for a NATS cluster to elect a leader and make the first queue
)

var (
	errReplaced = errors.New(
		"another search has taken over this cluster's name on the NATS server; give each its own --cluster")
	// A node that comes back answers for the queue that it had, until it learns that this was deleted.
	errStaleQueue = errors.New("a node still has the queue of an earlier search")
)

// createQueue makes the first queue, and waits for a NATS cluster that has just lost a node.
func (c *Coordinator) createQueue(ctx context.Context) error {
	deadline := time.Now().Add(queueTimeout)
	for first := true; ; first = false {
		err := c.rebuildQueue(ctx)
		if err == nil || !transient(err) || ctx.Err() != nil || c.ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
		if first {
			c.log(fmt.Sprintf("cannot make the queue on the NATS server yet (%v); trying for %v", err, queueTimeout))
		}
		sleep(ctx, retryInterval)
	}
}

// transient reports whether an error of JetStream may pass once its cluster has settled.
func transient(err error) bool {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return slices.Contains([]server.ErrorIdentifier{
			server.JSClusterNotAvailErr, server.JSClusterNotLeaderErr, server.JSClusterNoPeersErrF,
			server.JSStreamOfflineErr, server.JSStreamNameExistErr, server.JSStreamNotFoundErr,
		}, server.ErrorIdentifier(api.ErrorCode))
	}
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

// maintainQueue issues tickets, and rebuilds the queue if it has lost any, if its node
// no longer answers, or if the server may have restarted.
func (c *Coordinator) maintainQueue() {
	ticker := time.NewTicker(heartbeatOf(c.o.Lease))
	defer ticker.Stop()
	var health queueHealth
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-c.unqueued:
		case <-ticker.C:
			if c.nc.IsConnected() {
				c.repairQueue(&health)
			}
		}
		if !health.failed {
			c.noteQueueFailure(&health, c.issueTickets())
		}
	}
}

// queueHealth is what maintainQueue knows of the queue.
type queueHealth struct {
	failed     bool   // it must be rebuilt
	unanswered int    // checks in a row
	reconnects uint64 // of the connection, when the queue was built
}

// repairQueue checks the queue, and rebuilds it if need be.
func (c *Coordinator) repairQueue(health *queueHealth) {
	reconnects := c.nc.Stats().Reconnects
	tickets, err := c.countTickets(c.ctx)
	switch {
	case errors.Is(err, errReplaced):
		c.fail(err)
		return
	case err == nil:
		health.unanswered = 0
	case !errors.Is(err, jetstream.ErrStreamNotFound):
		health.unanswered++
		if health.unanswered == 1 { // One slow answer is no sign of damage.
			return
		}
	}
	c.noteQueueFailure(health, err)
	if !health.failed && reconnects == health.reconnects && tickets >= c.expectedTickets() {
		return
	}
	if err := c.rebuildQueue(c.ctx); err != nil {
		c.noteQueueFailure(health, err)
		return
	}
	if health.failed {
		c.log("the queue works again")
	}
	*health = queueHealth{reconnects: reconnects}
}

func (c *Coordinator) noteQueueFailure(health *queueHealth, err error) {
	if err == nil || health.failed || c.ctx.Err() != nil {
		return
	}
	health.failed = true
	c.log(fmt.Sprintf("the queue on the NATS server has failed (%v); rebuilding it", err))
}

// countTickets returns the number of tickets in the queue.
func (c *Coordinator) countTickets(ctx context.Context) (int, error) {
	ctx, cancel := c.withTimeout(ctx, requestTimeout)
	defer cancel()
	stream, err := c.js.Stream(ctx, c.stream())
	if err != nil {
		return 0, err
	}
	info := stream.CachedInfo()
	foreign := info.Config.Description != c.session
	switch {
	case foreign && info.Created.UnixNano() < c.queueCreated.Load():
		return 0, errStaleQueue
	case foreign:
		return 0, errReplaced
	case info.State.Consumers == 0:
		return 0, jetstream.ErrStreamNotFound
	default:
		return int(info.State.Msgs), nil
	}
}

// expectedTickets returns how many tickets the queue must hold at least. A worker removes one only after its claim.
func (c *Coordinator) expectedTickets() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.batch == nil {
		return 0
	}
	return c.batch.queued()
}

// issueTickets publishes a ticket for each job that lacks one, as far as the queue has room.
func (c *Coordinator) issueTickets() error {
	var tickets []ticket
	c.mu.Lock()
	if b := c.batch; b != nil && len(b.unqueued) > 0 {
		slices.SortFunc(b.unqueued, func(a, b *task) int { return a.order - b.order })
		n := min(len(b.unqueued), max(maxTickets-b.queued(), 0))
		for _, t := range b.unqueued[:n] {
			tickets = append(tickets, ticket{Session: c.session, Job: t.Name, Exclusive: t.exclusive()})
		}
		b.unqueued = b.unqueued[n:]
	}
	c.mu.Unlock()
	for chunk := range slices.Chunk(tickets, ticketsPerAck) {
		if err := c.publish(chunk); err != nil {
			return err
		}
	}
	return nil
}

// publish waits only for the last ticket to be stored. repairQueue notices the loss of another.
func (c *Coordinator) publish(tickets []ticket) error {
	ctx, cancel := c.withTimeout(c.ctx, requestTimeout)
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

// rebuildQueue replaces the queue with an empty one, which a NATS cluster puts on a node that is up.
// Leases are not affected.
func (c *Coordinator) rebuildQueue(ctx context.Context) error {
	c.mu.Lock()
	if c.batch != nil {
		c.batch.unqueued = c.batch.waiting()
	}
	c.mu.Unlock()

	// It is the queue's own node that confirms a deletion. If that is lost, the deletion happens
	// all the same. Should it not have happened, the queue's name is still in use below.
	if err := c.deleteQueue(ctx); err != nil && !transient(err) {
		return err
	}
	ctx, cancel := c.withTimeout(ctx, requestTimeout)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	stream, err := c.js.CreateStream(ctx, jetstream.StreamConfig{
		Name:        c.stream(),
		Description: c.session,
		Subjects:    []string{c.subject("queue")},
		Retention:   jetstream.WorkQueuePolicy,
		MaxBytes:    queueBytes,
	})
	if err != nil {
		return err
	}
	c.queueCreated.Store(stream.CachedInfo().Created.UnixNano())
	// JetStream's own lease on a message covers just the way from the queue to the claim. It would not do for
	// the job: any earlier holder can renew or end it, and it runs out unnoticed while the server is down.
	_, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Durable:       consumerName,
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       3 * heartbeatOf(c.o.Lease),
		MaxWaiting:    1 << 16,
		MaxAckPending: -1,
	})
	return err
}

func (c *Coordinator) deleteQueue(ctx context.Context) error {
	ctx, cancel := c.withTimeout(ctx, requestTimeout)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	return c.js.DeleteStream(ctx, c.stream())
}
