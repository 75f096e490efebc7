package model

import (
	"context"
	"errors"
	"fmt"
	"image"
	"iter"
	"math"
	"slices"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/cpu"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/engine/train"
)

// A batch spreads the cost of reading the weights. On the processor it has about cpuPixels, within these limits.
const (
	leastCPUBatch, mostCPUBatch, gpuBatch = 64, 256, 512
	cpuPixels                             = 256 * 32 * 32
)

// A Prediction is a model's answer for one image.
type Prediction struct {
	Input         string // the file, if the image came from one
	Label         string
	Probabilities []float32 // in the order of Model.Labels
}

// A FileError says why one file could not be read.
type FileError struct {
	Path string
	Err  error
}

func (e *FileError) Error() string { return e.Path + ": " + e.Err.Error() }
func (e *FileError) Unwrap() error { return e.Err }

// A Predictor runs a model on a device. It serves one goroutine at a time.
type Predictor struct {
	*Model
	// Cache and Skipped, which may be left unset, are as in data.Reader.
	Cache   string
	Skipped func(path string)

	dev     engine.Device
	ownsDev bool
	session engine.Session // opened for the number of images first asked for, and again for more
	batch   int
	limit   int // on batch
}

// Open loads the model at path to run on the CPU in float32.
func Open(path string) (*Predictor, error) {
	m, err := Load(path)
	if err != nil {
		return nil, err
	}
	dev, err := cpu.Open(cpu.Options{Precision: engine.FP32})
	if err != nil {
		return nil, err
	}
	p := m.On(dev)
	p.ownsDev = true
	return p, nil
}

// On returns a predictor that runs m on dev, which must outlive it.
func (m *Model) On(dev engine.Device) *Predictor {
	if dev.Info().Wide {
		return &Predictor{Model: m, dev: dev, limit: gpuBatch}
	}
	area := max(m.Network.Input.H*m.Network.Input.W, 1)
	return &Predictor{Model: m, dev: dev, limit: min(max(cpuPixels/area, leastCPUBatch), mostCPUBatch)}
}

// Close frees what the predictor holds.
func (p *Predictor) Close() error {
	err := p.closeSession()
	if p.ownsDev {
		err, p.ownsDev = errors.Join(err, p.dev.Close()), false
	}
	return err
}

func (p *Predictor) closeSession() error {
	s := p.session
	p.session, p.batch = nil, 0
	if s != nil {
		return s.Close()
	}
	return nil
}

// prepare makes sure of a session suited to n images, with as large a batch as memory allows.
func (p *Predictor) prepare(ctx context.Context, n int) error {
	for p.batch < min(n, p.limit) {
		if err := p.closeSession(); err != nil {
			return err
		}
		batch := min(n, p.limit)
		if err := p.open(ctx, batch); errors.Is(err, engine.ErrNoMemory) && batch > 1 {
			p.limit = batch / 2
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (p *Predictor) open(ctx context.Context, batch int) error {
	planned, err := plan.New(p.Network, p.dev, plan.Options{PredictBatch: batch, Mean: p.Mean, Std: p.Std})
	if err != nil {
		return err
	}
	session, err := p.dev.Open(ctx, planned)
	if err != nil {
		return err
	}
	stored := make([]float32, planned.Params.Len)
	if err = planned.Params.Pack(stored, p.Weights); err == nil {
		err = session.Write(engine.Weights, stored)
	}
	if err != nil {
		return errors.Join(err, session.Close())
	}
	p.session, p.batch = session, batch
	return nil
}

// with calls use while the device holds the images, with the index of each.
func (p *Predictor) with(ctx context.Context, pixels []byte, use func(images engine.Data, all []int32) error) error {
	size := p.Network.Input.Size()
	if len(pixels) == 0 || len(pixels)%size != 0 {
		return fmt.Errorf("%d bytes are not one or more images of %v", len(pixels), p.Network.Input)
	}
	images, err := p.dev.Load(engine.Images{Shape: p.Network.Input, Pixels: pixels})
	if err != nil {
		return err
	}
	all := make([]int32, len(pixels)/size)
	for i := range all {
		all[i] = int32(i)
	}
	if err = p.prepare(ctx, len(all)*max(len(p.Views), 1)); err == nil {
		err = use(images, all)
	}
	return errors.Join(err, images.Close())
}

// Pixels labels images that already have the network's input shape, as (image, row, column, channel).
func (p *Predictor) Pixels(ctx context.Context, pixels []byte) ([]Prediction, error) {
	var logits []float32
	err := p.with(ctx, pixels, func(images engine.Data, all []int32) (err error) {
		logits, err = train.Logits(ctx, p.session, images, len(p.Labels), all, p.Views)
		return err
	})
	if err != nil {
		return nil, err
	}
	var predictions []Prediction
	for row := range slices.Chunk(logits, len(p.Labels)) {
		p.Calibration.Apply(row)
		best, logSum := train.Softmax(row)
		if math.IsNaN(logSum) {
			return nil, errors.New("the model's output is not finite; its weights are damaged")
		}
		predictions = append(predictions, Prediction{Label: p.Labels[best], Probabilities: row})
	}
	return predictions, nil
}

// Image labels an image of any size and colour type.
func (p *Predictor) Image(ctx context.Context, img image.Image) (Prediction, error) {
	pixels := make([]byte, p.Network.Input.Size())
	if err := p.Intake().Fit(pixels, img); err != nil {
		return Prediction{}, err
	}
	predictions, err := p.Pixels(ctx, pixels)
	if err != nil {
		return Prediction{}, err
	}
	return predictions[0], nil
}

// Files labels image files, and the images at any depth in folders and archives, in order and in bounded memory.
// An unreadable file gives a *FileError and the sequence goes on; any other error ends it.
func (p *Predictor) Files(ctx context.Context, paths ...string) iter.Seq2[Prediction, error] {
	return func(yield func(Prediction, error) bool) {
		reader := data.Reader{Origin: p.Intake(), Cache: p.Cache, Skipped: p.Skipped}
		for batch, err := range reader.Batches(ctx, paths...) {
			var predictions []Prediction
			if err == nil {
				predictions, err = p.Pixels(ctx, batch.Pixels)
			}
			if err != nil {
				yield(Prediction{}, err)
				return
			}
			for i, path := range batch.Paths {
				var err error
				predictions[i].Input = path
				if batch.Errs[i] != nil {
					predictions[i], err = Prediction{Input: path}, &FileError{path, batch.Errs[i]}
				}
				if !yield(predictions[i], err) {
					return
				}
			}
		}
	}
}

// Evaluate scores the model on examples that have its input shape and its classes.
func (p *Predictor) Evaluate(ctx context.Context, e data.Examples) (result train.Evaluation, err error) {
	err = p.with(ctx, e.Pixels, func(images engine.Data, all []int32) error {
		if len(all) != e.Len() {
			return fmt.Errorf("%d images of %v have %d labels", len(all), p.Network.Input, e.Len())
		}
		for i, label := range e.Labels {
			if label < 0 || int(label) >= len(p.Labels) {
				return fmt.Errorf("image %d has label %d, but the model has %d classes", i, label, len(p.Labels))
			}
		}
		scorer := train.Scorer{
			Session: p.session, Images: images, Classes: len(p.Labels), Views: p.Views, Calibration: p.Calibration,
		}
		result, err = scorer.Evaluate(ctx, all, e.Labels)
		return err
	})
	return result, err
}
