package cluster

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

const (
	// protocol changes with the messages below. It travels with the program's version in
	// versionHeader, so that it can be read whatever becomes of them.
	protocol      = 4
	versionHeader = "Nasgpu-Version"

	maxAttempts = 3 // that a job gets without storing a checkpoint

	dataFile = "data" // the name under which a worker asks for the data set
)

func fullVersion(release string) string {
	return fmt.Sprintf("nasgpu %s (protocol %d)", release, protocol)
}

// A ticket in the queue says that a job waits. One that is out of date or repeated does no harm.
type ticket struct {
	Session string `json:"session"` // one start of a coordinator
	Job     string `json:"job"`
	// Exclusive marks a last attempt. Nothing may share its worker, so that a crash shows which job is at fault.
	Exclusive bool `json:"exclusive,omitempty"`
}

type kind string

// The kinds of message. All but the first three are about an attempt, and renew its lease.
const (
	kindPing   kind = "ping"  // is there a coordinator?
	kindHello  kind = "hello" // a worker is there, with these devices
	kindData   kind = "data"  // send a part of the data set
	kindClaim  kind = "claim"
	kindRenew  kind = "renew"
	kindStat   kind = "stat"   // describe a file of the study
	kindRead   kind = "read"   // send a part of it
	kindWrite  kind = "write"  // take a part of a file
	kindCommit kind = "commit" // all parts are there: put the file in the study
	kindEnd    kind = "end"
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

	File   file   `json:"file,omitzero"`
	Offset int64  `json:"offset,omitempty"` // of the part in the file
	Length int64  `json:"length,omitempty"` // of the part to read, at most
	Part   []byte `json:"-"`                // to write

	// An attempt that ends with none of these was stopped on purpose.
	Outcome       *study.Outcome `json:"outcome,omitempty"`
	Lost          string         `json:"lost,omitempty"`           // why the device was lost
	TransferError string         `json:"transfer_error,omitempty"` // why a file could not be moved
}

type reply struct {
	Refused  string `json:"refused,omitempty"`  // why this worker must leave
	Failed   string `json:"failed,omitempty"`   // why the request should be made again
	Gone     bool   `json:"gone,omitempty"`     // the attempt does not count
	Pass     bool   `json:"pass,omitempty"`     // leave the ticket to another worker
	Stop     bool   `json:"stop,omitempty"`     // save the job's state and end the attempt
	Finished bool   `json:"finished,omitempty"` // the search is complete

	Session string        `json:"session,omitempty"`
	Lease   time.Duration `json:"lease,omitempty"`
	Job     *pool.Job     `json:"job,omitempty"`
	File    file          `json:"file,omitzero"`
	Part    []byte        `json:"-"` // that was read
}

// encode returns a message or a reply as it travels: a line of JSON, and then the bytes of its part.
func encode(value any, part []byte) ([]byte, error) {
	line, err := json.Marshal(value)
	return append(append(line, '\n'), part...), err
}

func decode(payload []byte, value any) (part []byte, err error) {
	line, part, _ := bytes.Cut(payload, []byte{'\n'})
	return part, json.Unmarshal(line, value)
}

// A file describes bytes that travel in parts.
type file struct {
	Name string `json:"name"`
	Hash string `json:"hash,omitempty"` // SHA-256
	Size int64  `json:"size,omitempty"`
}

func describe(name string, content []byte) file {
	sum := sha256.Sum256(content)
	return file{Name: name, Hash: hex.EncodeToString(sum[:]), Size: int64(len(content))}
}

func (f file) matches(content []byte) bool { return describe(f.Name, content) == f }
