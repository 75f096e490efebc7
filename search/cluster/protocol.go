// Package cluster spreads the jobs of one search over many machines, through NATS JetStream.
//
// A Coordinator is the search's pool.Pool, and Work runs a worker. The coordinator puts a ticket
// for each job in a work queue. A worker takes a ticket, claims its job, and renews that lease
// until it reports the outcome. Data, checkpoints and models pass through an object store.
//
// The server holds nothing that matters. The coordinator alone decides which attempt at a job
// counts, and makes the queue and the object store anew whenever it doubts them.
package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

const (
	// protocol changes with the messages below. It travels with the program's version in
	// versionHeader, so that it can be read whatever becomes of them.
	protocol      = 3
	versionHeader = "Nasgpu-Version"

	patience = 5 * time.Second // for a request that moves no file
	grace    = 7 * time.Second // for jobs to save their state after a signal
	tries    = 3               // that a job gets without storing a checkpoint

	dataFile = "data" // the name under which a worker asks for the data set
)

func fullVersion(release string) string {
	return fmt.Sprintf("nasgpu %s (protocol %d)", release, protocol)
}

// beat returns how often a lease is renewed.
func beat(lease time.Duration) time.Duration { return min(lease/5, time.Second) }

// A ticket in the queue says that a job waits. One that is out of date or repeated does no harm.
type ticket struct {
	Session string `json:"session"` // one start of a coordinator
	Job     string `json:"job"`
	// Alone marks a last try. Nothing may share its worker, so that a crash shows which job is at fault.
	Alone bool `json:"alone,omitempty"`
}

type kind string

// The kinds of message. All but the first three are about an attempt, and renew its lease.
const (
	kindPing  kind = "ping"  // is there a coordinator?
	kindHello kind = "hello" // a worker is there, with these devices
	kindData  kind = "data"  // put the data set in the object store
	kindClaim kind = "claim"
	kindRenew kind = "renew"
	kindFind  kind = "find"  // describe a file of the study
	kindFetch kind = "fetch" // put it in the object store
	kindStore kind = "store" // take a file from there
	kindEnd   kind = "end"
)

// A message is a worker's request to the coordinator. Each may be sent again if its reply is lost.
type message struct {
	Kind    kind           `json:"kind"`
	Worker  string         `json:"worker"`
	Devices []study.Device `json:"devices,omitempty"` // that can take a job now

	ticket
	Attempt  string        `json:"attempt,omitempty"`
	Device   string        `json:"device,omitempty"`
	Progress float64       `json:"progress,omitempty"`
	Points   []study.Point `json:"points,omitempty"`
	File     file          `json:"file,omitzero"`

	// An attempt that ends with none of these was stopped on purpose.
	Outcome *study.Outcome `json:"outcome,omitempty"`
	Lost    string         `json:"lost,omitempty"`    // why the device was lost
	Trouble string         `json:"trouble,omitempty"` // why a file could not be moved
}

type reply struct {
	Refused string `json:"refused,omitempty"` // why this worker must leave
	Failed  string `json:"failed,omitempty"`  // why the request should be made again
	Gone    bool   `json:"gone,omitempty"`    // the attempt does not count
	Pass    bool   `json:"pass,omitempty"`    // leave the ticket to another worker
	Stop    bool   `json:"stop,omitempty"`    // save the job's state and end the attempt

	Session string        `json:"session,omitempty"`
	Lease   time.Duration `json:"lease,omitempty"`
	Job     *pool.Job     `json:"job,omitempty"`
	File    file          `json:"file,omitzero"`
}

// A file describes bytes that travel through the object store.
type file struct {
	Name   string `json:"name"`
	Hash   string `json:"hash,omitempty"` // SHA-256
	Size   int64  `json:"size,omitempty"`
	Object string `json:"object,omitempty"` // its name there
}

func describe(name string, content []byte) file {
	sum := sha256.Sum256(content)
	return file{Name: name, Hash: hex.EncodeToString(sum[:]), Size: int64(len(content))}
}

// pause waits for a while, and reports whether ctx has outlasted that.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// nudge wakes the reader of a channel of capacity 1.
func nudge(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
