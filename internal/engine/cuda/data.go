//go:build gpu

package cuda

import (
	"errors"
	"fmt"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/internal/engine/cuda/driver"
)

// data is a set of images as bytes: on the card, or in pinned host
// memory, from which the feed kernel streams each batch over the bus.
type data struct {
	engine.Images
	device                  *Device // nil once closed
	pixels, labels, targets driver.Ptr
	resident                int64 // bytes of the device's room
	mapped                  *driver.Mapped
}

// Load implements engine.Device. Images stay on the card while they leave half of it to sessions.
func (d *Device) Load(images engine.Images) (engine.Data, error) {
	if err := images.Check(); err != nil {
		return nil, err
	}
	set := &data{Images: images, device: d}
	bytes := int64(len(images.Pixels))
	err := d.withStream(func(l *pooledStream) (err error) {
		if set.labels, err = upload(l.stream, images.Labels); err != nil {
			return err
		}
		if images.Targets != nil {
			if set.targets, err = upload(l.stream, images.Targets); err != nil {
				return err
			}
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

// loaded returns d if this session's kernels can read it.
func (s *session) loaded(d engine.Data) (*data, error) {
	set, ok := d.(*data)
	switch {
	case s.pooledStream == nil:
		return nil, engine.ErrClosed
	case !ok || set.device == nil || set.device.card.Ordinal != s.device.card.Ordinal:
		return nil, fmt.Errorf("the images are not loaded on %s", s.device.name())
	}
	return set, nil
}

func (set *data) Close() error {
	d := set.device
	if d == nil {
		return nil
	}
	set.device = nil
	d.resident.Add(-set.resident)
	defer d.room.Release(set.resident)
	return d.withStream(func(l *pooledStream) error {
		err := errors.Join(l.stream.Free(set.labels), l.stream.Free(set.targets))
		if set.mapped != nil {
			return errors.Join(err, set.mapped.Close(), l.stream.Sync())
		}
		return errors.Join(err, l.stream.Free(set.pixels), l.stream.Sync())
	})
}
