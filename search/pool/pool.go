// Package pool runs jobs on devices.
//
// A Job is a small value that reads and writes as JSON, and Execute runs one on one device.
// All else that a job reads or leaves behind is bytes in a Store. A Pool spreads jobs
// over devices: Local over those of this process.
package pool

import (
	"context"
	"errors"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/pretrained"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/method"
	"github.com/nasgpu/nasgpu/search/study"
)

// A Pool runs jobs on one data set.
type Pool interface {
	// Devices lists the devices that can take a job now.
	Devices() []study.Device
	// Run starts the jobs in their order and returns when each has had exactly one Event with an Outcome.
	// A job's own failure is such an outcome. Run fails if ctx ends, if the store or report fails, or if no
	// device is left. Calls of report do not overlap, and a job's files are in the store before its outcome.
	Run(ctx context.Context, jobs []Job, store Store, report func(Event) error) error
}

// An Elastic is a Pool that may start without devices.
type Elastic interface {
	// Ready returns once a device can take a job.
	Ready(ctx context.Context) error
}

// A Job trains or tests one network. Given the data and the kind of device, its fields
// decide its outcome, unless it has a Limit.
type Job struct {
	// Name identifies the job within its store, and starts the names of its files. It has no dot or slash.
	Name    string        `json:"name"`
	Network *arch.Network `json:"network"`
	Recipe  train.Recipe  `json:"recipe"`
	Seed    uint64        `json:"seed"`
	// Train is how many images to learn from: the first of the training, validation and test images, in that order.
	Train int           `json:"train"`
	Val   int           `json:"val,omitempty"`   // score the last so many validation images after each epoch
	Gates []method.Gate `json:"gates,omitempty"` // need Val
	From  string        `json:"from,omitempty"`  // start from the weights that the job of this name kept
	Keep  bool          `json:"keep,omitempty"`  // leave the trained model in the store, as ModelFile(Name)
	// Limit, if not 0, shortens the schedule as far as is needed to finish so many seconds after the job starts.
	Limit float64 `json:"limit,omitempty"`
	// Folds, if not 0, scores only at the end, and gives the outcome its Blocks. Above 1 it takes the place of
	// Train and Val: so many trainings each hold out another part of the training and validation images.
	Folds int  `json:"folds,omitempty"`
	Head  Head `json:"head,omitempty"` // of From's weights
	// Probe, in place of training, fits the network's head to frozen features. It needs Folds,
	// and From names a pretrained backbone.
	Probe *pretrained.Transfer `json:"probe,omitempty"`
	// Gauge, in place of training, gives train.MeasureSpeed's result as the outcome's Speed. It reads no other field.
	Gauge bool `json:"gauge,omitempty"`
	// Test, in place of training, leaves From's train.Evaluation on the test split as JSON in TestFile(Name).
	// It reads no other field.
	Test bool `json:"test,omitempty"`
	// Look, in place of training, gives the data's train.Invariance in the outcome.
	// It reads only Seed, and Limit as the budget of which it may take a few hundredths.
	Look bool `json:"look,omitempty"`
	// Faults counts the devices that were lost under this job so far.
	Faults int `json:"faults,omitempty"`
}

// ModelFile names the model that a job keeps.
func ModelFile(job string) string { return job + ".model" }

// TestFile names the evaluation that a Test job leaves.
func TestFile(job string) string { return job + ".test" }

// CheckpointFile names the state from which an interrupted job goes on.
func CheckpointFile(job string) string { return job + ".checkpoint" }

// An Event is news of a job. One with no field set beyond Device says that the job has started.
// Epochs count from the start of the job.
type Event struct {
	Job      string         `json:"job"`
	Device   string         `json:"device"`
	Progress float64        `json:"progress,omitempty"` // the share of the job that is done
	Point    *study.Point   `json:"point,omitempty"`
	Lost     string         `json:"lost,omitempty"` // why the device was lost; the job will start again
	Outcome  *study.Outcome `json:"outcome,omitempty"`
}

// A Store holds files by name. Its methods may be called from several goroutines.
type Store interface {
	// Get returns an error that wraps fs.ErrNotExist if there is no such file.
	Get(name string) ([]byte, error)
	// Put replaces a file, whole or not at all.
	Put(name string, content []byte) error
}

// Slots returns how many jobs some devices run at once.
func Slots(devices []study.Device) int {
	n := 0
	for _, d := range devices {
		n += d.Slots
	}
	return max(n, 1)
}

// ErrNoDevice means that every device of a pool has been lost.
var ErrNoDevice = errors.New("no device is left")
