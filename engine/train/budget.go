package train

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
)

// A Brief is what was measured and asked for when a job was chosen. The same brief and data give the same job.
type Brief struct {
	// Work is what the budget buys on the device, in the units of ImageWork. It is 0 without a budget.
	Work   float64 `json:"work,omitempty"`
	Epochs int     `json:"epochs,omitempty"` // if the user has fixed them
	Width  float64 `json:"width,omitempty"`  // likewise
	Wide   bool    `json:"wide,omitempty"`   // as engine.Info says of the device
	Invariance
}

// valueWork is how many multiply-adds take as long as handling one value of a feature map.
const valueWork = 90

// ImageWork estimates the time that training on one image takes, in multiply-adds of the forward pass.
func ImageWork(net *arch.Network) float64 {
	nodes, _ := net.Resolve() // Start says what is wrong with a network.
	_, work := nodes.Cost()
	for _, n := range nodes {
		work += valueWork * int64(n.Out.Size())
	}
	return float64(max(work, 1))
}

// SpeedMoment is how long MeasureSpeed trains for, after its first step.
const SpeedMoment = 150 * time.Millisecond

// MeasureSpeed trains the baseline for a moment on blank images, and returns the device's work per second.
func MeasureSpeed(ctx context.Context, dev engine.Device) (speed float64, err error) {
	if dev.Info().Wide {
		return timeBaseline(ctx, dev, 1024, 2, math.Inf(1))
	}
	// Below this speed one full step takes seconds, so small steps have to tell it.
	const slow = 1e10
	if speed, err = timeBaseline(ctx, dev, 32, 0.5, slow); err != nil || speed < slow {
		return speed, err
	}
	return timeBaseline(ctx, dev, 256, 1, math.Inf(1))
}

// timeBaseline returns the best speed within a SpeedMoment, or the first that reaches enough.
func timeBaseline(ctx context.Context, dev engine.Device, batch int, width, enough float64) (speed float64, err error) {
	shape := data.Shape{H: 32, W: 32, C: 3}
	images := data.Examples{Pixels: make([]byte, batch*shape.Size()), Labels: make([]int32, batch)}
	d := NewData(&data.Set{Classes: []string{"a", "b"}, Shape: shape, Train: images})
	defer func() { err = errors.Join(err, d.Close()) }()
	job := Job{Network: arch.Baseline(shape, 2, width)}
	job.Recipe = Recipe{Optimizer: muon, Rate: MinRate, Schedule: Constant, Epochs: MaxEpochs, Batch: batch}
	run, err := Start(ctx, dev, d, job, nil)
	if err != nil {
		return 0, err
	}
	work := ImageWork(job.Network)
	var warm time.Time // when the first step ended
	err = run.Train(ctx, Control{Progress: func(p Progress) error {
		if p.Step == 1 {
			warm = time.Now()
			return nil
		}
		speed = max(speed, p.ImagesPerSecond*work)
		if speed >= enough || time.Since(warm) > SpeedMoment {
			return Stop
		}
		return nil
	}})
	return speed, errors.Join(err, run.Close())
}

const (
	// A baseline is worth its size if it can train on enoughImages, and on one for each workPerImage of its ImageWork.
	// On small data enoughEpochs will do, times its width if that is above 1.
	enoughImages = 150_000
	workPerImage = 750
	enoughEpochs = 40
	mostEpochs   = 1000
)

// Affords reports whether the work trains a network of some width for long enough.
func (b Brief) Affords(net *arch.Network, width float64, examples int) bool {
	work := ImageWork(net)
	wanted := min(max(enoughImages, work/workPerImage), enoughEpochs*max(width, 1)*float64(examples))
	if b.distorts() && width > 1 { // Such data gains more from its full augmentation than from width.
		wanted = max(wanted, float64(cutoutEpochs*examples))
	}
	if b.Epochs > 0 {
		wanted = float64(b.Epochs * examples)
	}
	return b.Work/work >= wanted
}

// Side returns the side of the square to whose area so many images should be shrunk for the baseline.
// It suits data.Options.Side.
// Up to 128 pixels, detail gains more than width does.
func (b Brief) Side(images int) int {
	if b.Work == 0 {
		return data.DefaultSide
	}
	best := 32
	for _, size := range []struct {
		side  int
		width float64
	}{{48, 0.5}, {64, 0.5}, {96, 0.5}, {128, 0.5}, {192, 2}} {
		width := cmp.Or(b.Width, size.width)
		if b.Affords(arch.Baseline(arch.Shape{H: size.side, W: size.side, C: 3}, 2, width), width, images) {
			best = size.side
		}
	}
	return best
}

// BaselineWidth returns the width of the baseline that makes the most of the work.
func (b Brief) BaselineWidth(set *data.Set) float64 {
	if b.Work == 0 || b.Width > 0 {
		return cmp.Or(b.Width, 1)
	}
	best := 0.5
	for _, width := range []float64{1, 1.5, 2, 3, 4} {
		if b.Affords(arch.Baseline(set.Shape, len(set.Classes), width), width,
			set.Train.Len()+set.Val.Len()) {
			best = width
		}
	}
	return best
}

// Job returns the job that trains a network by the default recipe. Under a budget, unless keepVal is set,
// it learns from the validation images too, but for a slice that chooses the views and is scored.
func (b Brief) Job(net *arch.Network, d *Data, keepVal bool) Job {
	job := Job{Network: net, Examples: d.Train, Val: d.Val, Brief: &b}
	course := UsualCourse(d.Set, b.Invariance)
	if b.Work > 0 && !keepVal {
		const share, fewest, most = 40, 50, 500
		slice := min(max((len(d.Train)+len(d.Val))/share, fewest), most, len(d.Val))
		slice = d.WholeGroups(len(d.Train)+slice) - len(d.Train)
		job.Val, job.Examples = d.Val[:slice], slices.Concat(d.Train, d.Val[slice:])
	}
	course.Examples, course.Wide = len(job.Examples), b.Wide
	if b.Epochs > 0 {
		course.Epochs = float64(b.Epochs)
	} else if b.Work > 0 {
		course.Epochs = min(b.Work/ImageWork(net)/float64(course.Examples), mostEpochs)
	}
	job.Recipe = course.Recipe()
	return job
}

// Float32Cost is about how many times as long scoring takes in float32 as in the precision of training.
const Float32Cost = 2

// MostViews returns how many views a model may average, such that scoring them leaves nearly all the work for training.
func (b Brief) MostViews(job Job, d *Data) int {
	const (
		usual        = 8
		share        = 0.125   // of the work
		forwardShare = 1.0 / 3 // of a training step
	)
	if b.Work == 0 {
		return usual
	}
	each := Float32Cost * forwardShare * ImageWork(job.Network) * float64(len(d.Test)+len(job.Val))
	return int(min(max(share*b.Work/each, 2), usual))
}
