//go:build gpu

package pann

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sync/errgroup"

	"github.com/nasgpu/nasgpu/internal/engine/cuda/driver"
	kernels "github.com/nasgpu/nasgpu/internal/kernels/cuda"
)

type cudaDevice struct {
	card    *driver.Card
	module  *driver.Module
	kernels map[string]driver.Kernel
	shared  int // the most bytes of shared memory that a block may take
}

// OpenCUDA opens an NVIDIA card. It needs a program built with the tag gpu.
func OpenCUDA(ordinal int) (Device, error) {
	card, err := driver.Open(ordinal)
	if err != nil {
		return nil, err
	}
	d := &cudaDevice{card: card, kernels: map[string]driver.Kernel{}, shared: card.SharedMemory}
	names := []string{"encode", "arrange", "plain", "epoch", "apply", "sums", "tally"}
	err = card.Do(func() (err error) {
		d.module, err = card.Load(kernels.PANN)
		for i := 0; err == nil && i < len(names); i++ {
			d.kernels[names[i]], err = d.module.Kernel("pann_" + names[i])
		}
		return err
	})
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *cudaDevice) Name() string { return fmt.Sprintf("cuda:%d", d.card.Ordinal) }

func (d *cudaDevice) Close() (err error) {
	if d.module != nil {
		err = d.card.Do(d.module.Close)
	}
	return errors.Join(err, d.card.Close())
}

// A queue is a stream with the memory that it has allocated. After an error its methods do nothing.
type queue struct {
	device *cudaDevice
	stream *driver.Stream
	owned  []driver.Ptr
	err    error
}

// do calls f in the card's context and waits for the work that it queued.
// Unless keep is set, it then frees the memory that f allocated.
func (q *queue) do(keep bool, f func()) error {
	return q.device.card.Do(func() error {
		if q.stream == nil {
			q.stream, q.err = q.device.card.NewStream()
		}
		before := len(q.owned)
		f()
		if !keep {
			q.free(before)
		}
		q.try(q.sync)
		return q.err
	})
}

func (q *queue) sync() error { return q.stream.Sync() }

func (q *queue) try(f func() error) {
	if q.err == nil {
		q.err = f()
	}
}

func (q *queue) alloc(bytes int) (p driver.Ptr) {
	q.try(func() (err error) {
		p, err = q.stream.Alloc(bytes)
		q.owned = append(q.owned, p)
		return err
	})
	return p
}

func (q *queue) zeros(bytes int) driver.Ptr {
	p := q.alloc(bytes)
	q.try(func() error { return q.stream.Zero(p, bytes) })
	return p
}

// upload copies values to new memory.
// One thread cannot fill the bus from pageable memory, so several share a large copy.
func upload[T any](q *queue, values []T) driver.Ptr {
	const mostParts, leastPart = 6, 4 << 20
	size := int(unsafe.Sizeof(values[0]))
	p, parts := q.alloc(len(values)*size), min(len(values)*size/leastPart, mostParts)
	if parts < 2 {
		q.try(func() error { return driver.Upload(q.stream, p, values) })
		return p
	}
	q.try(q.sync) // before other streams use the memory
	q.try(func() error {
		var copies errgroup.Group
		for i := range parts {
			from, to, own := len(values)*i/parts, len(values)*(i+1)/parts, &queue{device: q.device}
			copies.Go(func() error {
				send := func() error { return driver.Upload(own.stream, p+driver.Ptr(from*size), values[from:to]) }
				return errors.Join(own.do(true, func() { own.try(send) }), own.close())
			})
		}
		return copies.Wait()
	})
	return p
}

func download[T any](q *queue, p driver.Ptr, n int) []T {
	values := make([]T, n)
	q.try(func() error { return driver.Download(q.stream, p, values) })
	return values
}

func (q *queue) launch(kernel string, grid driver.Dim, threads, shared int, args ...any) {
	q.try(func() error {
		return q.stream.Launch(q.device.kernels[kernel], grid, driver.Dim{X: threads}, shared, args...)
	})
}

// free gives back all but the first n allocations.
func (q *queue) free(n int) {
	for _, p := range q.owned[n:] {
		q.err = errors.Join(q.err, q.stream.Free(p))
	}
	q.owned = q.owned[:n]
}

func (q *queue) close() error {
	if q.stream == nil {
		return nil
	}
	return q.device.card.Do(func() error {
		q.err = nil
		q.free(0)
		return errors.Join(q.err, q.stream.Sync(), q.stream.Close())
	})
}

type cudaData struct {
	queue
	x             *Examples
	values, truth driver.Ptr
}

func (d *cudaDevice) load(x *Examples, truth []float32) (loaded, error) {
	data := &cudaData{queue: queue{device: d}, x: x}
	err := data.do(true, func() {
		if x.Bytes != nil {
			data.values = upload(&data.queue, x.Bytes)
		} else {
			data.values = upload(&data.queue, x.Values)
		}
		data.truth = upload(&data.queue, truth)
	})
	if err != nil {
		return nil, errors.Join(err, data.close())
	}
	return data, nil
}
