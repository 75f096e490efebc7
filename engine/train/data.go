package train

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/internal/parallel"
)

// Data is a data set ready for any number of runs at once. It is loaded onto each device
// once, at first use. Examples are named by index: training, then validation, then test.
type Data struct {
	Set              *data.Set
	Images           engine.Images
	Train, Val, Test []int32   // the first n of Train or Val are a fair sample
	Mean, Std        []float32 // of each channel, over Train alone

	mu      sync.Mutex
	loaded  map[engine.Device]*placement
	smaller map[arch.Shape]*Data
	memoKey string
	memo    any
}

type placement struct {
	sync.Mutex
	data engine.Data
}

// NewData prepares a data set for training. Close it before its devices.
func NewData(set *data.Set) *Data {
	d := &Data{Set: set, loaded: map[engine.Device]*placement{}, smaller: map[arch.Shape]*Data{}}
	images := set.All()
	d.Images = engine.Images{Shape: set.Shape, Pixels: images.Pixels, Labels: images.Labels}
	all := make([]int32, len(d.Images.Labels))
	for i := range all {
		all[i] = int32(i)
	}
	a, b := set.Train.Len(), set.Train.Len()+set.Val.Len()
	d.Train, d.Val, d.Test = all[:a:a], all[a:b:b], all[b:]
	d.Mean, d.Std = moments(set.Train.Pixels, set.Shape.C)
	return d
}

// moments returns each channel's mean and standard deviation. A constant channel gets deviation 1.
func moments(pixels []byte, channels int) (mean, std []float32) {
	n := float64(len(pixels) / channels)
	mean, std = make([]float32, channels), make([]float32, channels)
	parallel.For(channels, func(c int) {
		var sum, squares uint64
		for i := c; i < len(pixels); i += channels {
			v := uint64(pixels[i])
			sum, squares = sum+v, squares+v*v
		}
		m := float64(sum) / n
		deviation := 1.0
		if variance := float64(squares)/n - m*m; variance > 1e-6 {
			deviation = math.Sqrt(variance)
		}
		mean[c], std[c] = float32(m), float32(deviation)
	})
	return mean, std
}

// At returns the same examples at one of the set's smaller sizes.
// For any other it returns d, which devices then resample.
func (d *Data) At(shape arch.Shape) *Data {
	set := d.Set.At(shape)
	if set == nil || set == d.Set {
		return d
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.smaller[shape] == nil {
		d.smaller[shape] = NewData(set)
	}
	return d.smaller[shape]
}

// Remember returns what compute gave the last time, if that was for this data and key. Only one value is kept.
func Remember[T any](d *Data, key string, compute func() (T, error)) (T, error) {
	d.mu.Lock()
	value, known := d.memo.(T)
	known = known && d.memoKey == key
	d.mu.Unlock()
	if known {
		return value, nil
	}
	value, err := compute()
	if err == nil {
		d.mu.Lock()
		d.memoKey, d.memo = key, value
		d.mu.Unlock()
	}
	return value, err
}

// Everything returns the training, validation and test examples together.
func (d *Data) Everything() []int32 { return slices.Concat(d.Train, d.Val, d.Test) }

// TrainVal returns the training and validation examples together.
func (d *Data) TrainVal() []int32 { return slices.Concat(d.Train, d.Val) }

// WholeGroups returns the least number of examples, from n up, that parts no group. See data.Set.Groups.
func (d *Data) WholeGroups(n int) int {
	for groups := d.Set.Groups; n > 0 && n < len(groups) && groups[n] == groups[n-1]; {
		n++
	}
	return n
}

// HeldOut returns the validation images before the first that the job trains on.
func (d *Data) HeldOut(job Job) data.Examples {
	n := len(d.Val)
	for _, example := range job.Examples {
		if i := int(example) - len(d.Train); i >= 0 {
			n = min(n, i)
		}
	}
	return d.Set.Val.Slice(0, n)
}

func (d *Data) on(dev engine.Device) (engine.Data, error) {
	d.mu.Lock()
	if d.loaded[dev] == nil {
		d.loaded[dev] = &placement{}
	}
	p := d.loaded[dev]
	d.mu.Unlock()

	p.Lock()
	defer p.Unlock()
	if p.data == nil {
		images, err := dev.Load(d.Images)
		if err != nil {
			return nil, fmt.Errorf("loading %d images onto %s: %w", len(d.Images.Labels), dev.Info().Name, err)
		}
		p.data = images
	}
	return p.data, nil
}

// Close frees the images on every device. No run may be open.
func (d *Data) Close() error {
	var errs []error
	for _, p := range d.loaded {
		if p.data != nil {
			errs = append(errs, p.data.Close())
		}
	}
	clear(d.loaded)
	for _, small := range d.smaller {
		errs = append(errs, small.Close())
	}
	return errors.Join(errs...)
}
