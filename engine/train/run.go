package train

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/plan"
)

var (
	// ErrDiverged means that the loss or the network's output is no longer finite.
	ErrDiverged = errors.New("training diverged")
	// ErrTorn means that a run was stopped inside a step, so only an earlier checkpoint can continue it.
	ErrTorn = errors.New("training was stopped inside a step")
)

// A Job is all that decides a run's result, given the data and the device.
type Job struct {
	Network *arch.Network
	Recipe  Recipe
	Seed    uint64
	// Examples are trained on; nil means Data.Train.
	Examples []int32
	// Val is scored after each epoch; nil means nothing is.
	Val []int32
	// ClassWeights, if not nil, multiply the loss of each class's examples, in place of the recipe's.
	ClassWeights []float32
	// From, if not nil, gives the first values of some or all tensors, and the normalisation that those expect.
	From *StartingPoint
	// Weights, if not nil, are trained further in place of fresh ones or those of From.
	Weights arch.Values
	// Brief, if not nil, is what the job was chosen by. Checkpoints keep it, so that it can be chosen again.
	Brief *Brief
}

// Normalisation returns the mean and standard deviation of each channel by which the job
// normalises pixels. They are those of its starting point if that has any, and else the data's.
func (j Job) Normalisation(d *Data) (mean, std []float32) {
	if j.From != nil && j.From.Mean != nil {
		return j.From.Mean, j.From.Std
	}
	return d.Mean, d.Std
}

// An Epoch is one point of a learning curve. The Val fields are zero without Job.Val.
type Epoch struct {
	Epoch       int     `json:"epoch"` // from 1
	Loss        float64 `json:"loss"`  // while training, so with augmentation and smoothing
	Accuracy    float64 `json:"accuracy"`
	ValLoss     float64 `json:"val_loss"`
	ValAccuracy float64 `json:"val_accuracy"`
	Images      int64   `json:"images"`  // trained on so far
	Seconds     float64 `json:"seconds"` // spent so far, set-up excluded
}

// state is what a checkpoint holds beside tensors.
type state struct {
	Steps     int     `json:"steps"`    // taken so far
	Position  float64 `json:"position"` // in the schedule, 0 to 1
	Seconds   float64 `json:"seconds"`
	Curve     []Epoch `json:"curve"`
	Inherited bool    `json:"inherited"` // it started from Job.Weights
	// Of the epoch under way:
	Seen    int     `json:"seen"`
	Loss    float64 `json:"loss"`
	Correct int     `json:"correct"`
}

// A Run is one network being trained on one device. It serves one goroutine at a time.
type Run struct {
	job        Job
	data       *Data
	images     engine.Data
	plan       *plan.Plan
	session    engine.Session
	state      state
	throughput throughput
	ticked     time.Time
	torn       bool
}

func (j *Job) plan(dev engine.Device, d *Data) (*plan.Plan, error) {
	if err := j.Recipe.Check(); err != nil {
		return nil, err
	}
	if len(j.Examples) == 0 {
		return nil, errors.New("there are no images to train on")
	}
	if n := j.Network; n.Input.C != d.Images.Shape.C || n.Classes != len(d.Set.Classes) {
		return nil, fmt.Errorf("the network takes %v images of %d classes, but the data has %v images of %d",
			n.Input, n.Classes, d.Images.Shape, len(d.Set.Classes))
	}
	if j.From != nil {
		if err := j.From.check(j.Network); err != nil {
			return nil, err
		}
	}
	mean, std := j.Normalisation(d)
	o := plan.Options{
		Batch: j.batch(), PredictBatch: j.batch(), Mean: mean, Std: std,
		Smoothing: float32(j.Recipe.Smoothing), ClassWeights: j.ClassWeights, Optimizer: j.Recipe.Optimizer,
	}
	if o.ClassWeights == nil {
		o.ClassWeights = j.Recipe.ClassWeights(d.Labels(j.Examples), j.Network.Classes)
	}
	if dev.Info().Wide { // Prediction keeps no maps for a backward pass, so more of them fit in the same arena.
		o.PredictBatch = max(o.Batch, min(4*o.Batch, 512))
	}
	return plan.New(j.Network, dev, o)
}

// Start opens a run at its beginning or, if checkpoint is not empty, where a run of the same job
// left off on any device. It waits while other runs hold the memory that it needs.
func Start(ctx context.Context, dev engine.Device, d *Data, job Job, checkpoint []byte) (*Run, error) {
	if job.Examples == nil {
		job.Examples = d.Train
	}
	r := &Run{job: job, data: d}
	var err error
	if r.plan, err = job.plan(dev, d); err != nil {
		return nil, err
	}
	if r.images, err = d.on(dev); err != nil {
		return nil, err
	}
	if r.session, err = dev.Open(ctx, r.plan); err != nil {
		return nil, err
	}
	switch {
	case len(checkpoint) > 0:
		err = r.restore(checkpoint)
	case job.Weights != nil:
		r.state.Inherited, err = true, r.write(engine.Weights, job.Weights, r.buffer())
	default:
		err = r.initialise()
	}
	r.job.Weights = nil
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// Close frees the run's memory on its device.
func (r *Run) Close() error { return r.session.Close() }

// Curve returns the epochs finished so far, those before a checkpoint included.
func (r *Run) Curve() []Epoch { return r.state.Curve }

// Done reports whether the schedule has run to its end.
func (r *Run) Done() bool { return r.state.Position >= 1 && r.state.Seen == 0 }

// Elapsed returns the time spent in Train, that before a checkpoint included.
func (r *Run) Elapsed() time.Duration { return time.Duration(r.state.Seconds * float64(time.Second)) }

// Weights reads the network's tensors back from the device.
func (r *Run) Weights() (arch.Values, error) { return r.read(engine.Weights, r.buffer()) }

func (r *Run) read(region engine.Region, buffer []float32) (arch.Values, error) {
	if r.torn {
		return nil, ErrTorn
	}
	stored := r.sized(region, buffer)
	if err := r.session.Read(region, stored); err != nil {
		return nil, err
	}
	return r.plan.Params.Unpack(stored), nil
}

func (r *Run) write(region engine.Region, values arch.Values, buffer []float32) error {
	stored := r.sized(region, buffer)
	if err := r.plan.Params.Pack(stored, values); err != nil {
		return err
	}
	return r.session.Write(region, stored)
}

// buffer returns room for any one region.
func (r *Run) buffer() []float32 { return make([]float32, r.plan.Params.Len) }

func (r *Run) sized(region engine.Region, buffer []float32) []float32 {
	if region == engine.Weights {
		return buffer
	}
	return buffer[:r.plan.Params.Trained]
}
