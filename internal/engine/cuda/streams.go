//go:build gpu

package cuda

import (
	"errors"

	"github.com/nasgpu/nasgpu/internal/engine/cuda/cudnn"
	"github.com/nasgpu/nasgpu/internal/engine/cuda/driver"
)

// A pooledStream is a stream with its cuDNN handle. Handles are slow to make and
// closing one stalls the card, so they pass from one session to the next.
type pooledStream struct {
	stream *driver.Stream
	handle *cudnn.Handle
	events []*driver.Event // two, to pace the host
}

func (d *Device) takeStream() (*pooledStream, error) {
	d.mu.Lock()
	if last := len(d.idle) - 1; last >= 0 {
		defer d.mu.Unlock()
		l := d.idle[last]
		d.idle = d.idle[:last]
		return l, nil
	}
	d.mu.Unlock()

	stream, err := d.card.NewStream()
	if err != nil {
		return nil, err
	}
	l := &pooledStream{stream: stream}
	if l.handle, err = d.cudnn.NewHandle(stream); err == nil {
		l.events, err = d.newEvents(2)
	}
	if err != nil {
		return nil, errors.Join(err, l.close())
	}
	return l, nil
}

func (d *Device) returnStream(l *pooledStream) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.idle = append(d.idle, l)
}

// withStream calls f in the card's context, with a stream to itself.
func (d *Device) withStream(f func(*pooledStream) error) error {
	return d.card.Do(func() error {
		l, err := d.takeStream()
		if err != nil {
			return err
		}
		defer d.returnStream(l)
		return f(l)
	})
}

func (l *pooledStream) close() (err error) {
	if l.handle != nil {
		err = l.handle.Close()
	}
	return errors.Join(err, closeEvents(l.events), l.stream.Close())
}

func (d *Device) newEvents(n int) (events []*driver.Event, err error) {
	for range n {
		event, err := d.card.NewEvent()
		if err != nil {
			return nil, errors.Join(err, closeEvents(events))
		}
		events = append(events, event)
	}
	return events, nil
}

func closeEvents(events []*driver.Event) (err error) {
	for _, event := range events {
		err = errors.Join(err, event.Close())
	}
	return err
}
