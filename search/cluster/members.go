package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nasgpu/nasgpu/search/study"
)

// finishTimeout is how long Finish waits for a worker's next heartbeat.
const finishTimeout = 3 * time.Second

// A member is a worker that has been heard from within a lease.
type member struct {
	devices []study.Device
	silent  time.Duration
}

// Ready waits until enough workers have joined and hold the data set.
func (c *Coordinator) Ready(ctx context.Context) error {
	c.log(fmt.Sprintf("waiting for workers at %s (%d needed to start)", c.URL(), c.o.Workers))
	return c.await(ctx, func() bool { return len(c.members) >= c.o.Workers })
}

// Finish tells the workers that the search is complete. Without it, they take Close for an interruption.
func (c *Coordinator) Finish(ctx context.Context) {
	c.mu.Lock()
	c.finished = true
	// One that has replaced the coordinator of a finished search cannot know how many workers are waiting.
	knowsWorkers := c.hasRun && len(c.members) > 0
	c.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, finishTimeout)
	defer cancel()
	_ = c.await(ctx, func() bool { return knowsWorkers && len(c.members) == 0 }) // A worker leaves once it knows.
}

// Dismiss does what Finish does, for the workers of a search whose coordinator may have died before it could.
func Dismiss(ctx context.Context, o Options) error {
	c, err := coordinate(ctx, &sharedData{}, true, o)
	if err != nil {
		return err
	}
	defer c.Close()
	c.Finish(ctx)
	return nil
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

// handleHello, removeMember and expireMembers are called with the coordinator's mutex held.
func (c *Coordinator) handleHello(m message) reply {
	known := c.members[m.Worker] != nil
	available := m.Session == c.session && len(m.Devices) > 0
	if available {
		c.members[m.Worker] = &member{devices: m.Devices}
	}
	switch {
	case available && !known:
		text := fmt.Sprintf("worker %s joined with %d × %s", m.Worker, len(m.Devices), m.Devices[0].Hardware)
		c.log(text, "worker", m.Worker)
		notify(c.changed)
	case known && !available:
		c.removeMember(m.Worker, "left")
	}
	return reply{Session: c.session, Lease: c.o.Lease, File: c.data.file, Finished: c.finished}
}

func (c *Coordinator) removeMember(worker, why string) {
	delete(c.members, worker)
	notify(c.changed)
	if c.finished {
		return
	}
	text := fmt.Sprintf("worker %s %s", worker, why)
	if len(c.members) == 0 {
		text += "; the search waits for another"
	}
	c.log(text, "worker", worker)
}

func (c *Coordinator) expireMembers(elapsed time.Duration) {
	for worker, m := range c.members {
		m.silent += elapsed
		if m.silent > c.o.Lease {
			c.removeMember(worker, fmt.Sprintf("has been silent for %v", c.o.Lease))
		}
	}
}
