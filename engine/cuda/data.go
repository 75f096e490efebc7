//go:build gpu

package cuda

import (
	"errors"
	"fmt"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/cuda/driver"
)

// data is a set of images as bytes: on the card, or in pinned host
// memory, from which the feed kernel streams each batch over the bus.
type data struct {
	device         *Device
	shape          arch.Shape
	count          int
	pixels, labels driver.Ptr
	resident       int64 // bytes of the device's room
	mapped         *driver.Mapped
}

// Load implements engine.Device. Images stay on the card while they leave half of it to sessions.
func (d *Device) Load(images engine.Images) (engine.Data, error) {
	set := &data{device: d, shape: images.Shape, count: len(images.Pixels) / images.Shape.Size()}
	bytes := int64(len(images.Pixels))
	err := d.withLane(func(l *lane) (err error) {
		if set.labels, err = upload(l.stream, images.Labels); err != nil {
			return err
		}
		if !d.StreamData && d.resident.Load()+bytes <= d.memory/2 && d.room.TryAcquire(bytes) {
			set.resident = bytes
			d.resident.Add(bytes)
			set.pixels, err = upload(l.stream, images.Pixels)
		} else if set.mapped, err = d.card.AllocMapped(max(1, len(images.Pixels))); err == nil {
			copy(set.mapped.Bytes, images.Pixels)
			set.pixels = set.mapped.Ptr
		}
		return err
	})
	if err != nil {
		return nil, errors.Join(err, set.Close())
	}
	return set, nil
}

// check refuses what would send a kernel outside the data, since that would poison the whole card.
func (set *data) check(shape arch.Shape, picks []engine.Pick, training bool) error {
	if set.shape != shape {
		return fmt.Errorf("the images are %v but the network takes %v", set.shape, shape)
	}
	if training && set.labels == 0 {
		return errors.New("training needs labels")
	}
	for _, pick := range picks {
		if pick.Index < 0 || int(pick.Index) >= set.count {
			return fmt.Errorf("there is no image %d among %d", pick.Index, set.count)
		}
	}
	return nil
}

func (set *data) Close() error {
	d := set.device
	d.resident.Add(-set.resident)
	defer d.room.Release(set.resident)
	return d.withLane(func(l *lane) error {
		err := l.stream.Free(set.labels)
		if set.mapped != nil {
			return errors.Join(err, set.mapped.Close(), l.stream.Sync())
		}
		return errors.Join(err, l.stream.Free(set.pixels), l.stream.Sync())
	})
}
