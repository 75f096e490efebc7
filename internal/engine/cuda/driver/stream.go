//go:build gpu

package driver

// #include <cuda.h>
import "C"

import (
	"errors"
	"time"
	"unsafe"

	"gorgonia.org/cu"
)

// A Stream is a queue of work on a card, independent of every other. It serves one goroutine at a time.
type Stream struct {
	card   *Card
	stream cu.Stream
	done   *Event // for Sync
}

// NewStream makes a stream that does not synchronise with the default one.
func (c *Card) NewStream() (*Stream, error) {
	done, err := newEvent(C.CU_EVENT_DISABLE_TIMING)
	if err != nil {
		return nil, err
	}
	stream, err := cu.MakeStream(C.CU_STREAM_NON_BLOCKING)
	if err != nil {
		return nil, errors.Join(wrap("making a stream", err), done.Close())
	}
	return &Stream{card: c, stream: stream, done: done}, nil
}

// Card returns the stream's card.
func (s *Stream) Card() *Card { return s.card }

// Raw returns the CUstream, for NVIDIA's other libraries.
func (s *Stream) Raw() unsafe.Pointer { return unsafe.Pointer(s.stream.C()) }

func (s *Stream) c() C.CUstream { return C.CUstream(s.Raw()) }

// Sync sleeps until the stream's work is done. A kernel's fault shows here.
func (s *Stream) Sync() error {
	if err := s.Record(s.done); err != nil {
		return err
	}
	return s.done.Wait()
}

// Close releases the stream. Work that is queued still runs.
func (s *Stream) Close() error {
	return errors.Join(s.done.Close(), wrap("closing a stream", s.stream.Destroy()))
}

// An Event marks a point in a stream.
type Event struct{ event cu.Event }

// NewEvent makes an event that records its time.
func (c *Card) NewEvent() (*Event, error) { return newEvent(0) }

func newEvent(flags cu.EventFlags) (*Event, error) {
	event, err := cu.MakeEvent(flags | C.CU_EVENT_BLOCKING_SYNC)
	if err != nil {
		return nil, wrap("making an event", err)
	}
	return &Event{event}, nil
}

// Record moves e to the end of the stream's work so far.
func (s *Stream) Record(e *Event) error {
	return wrap("recording an event", e.event.Record(s.stream))
}

// Wait sleeps until the card has reached e. An event that was never recorded has been reached.
func (e *Event) Wait() error { return wrap("waiting for the card", e.event.Synchronize()) }

// Since returns the time from start to e. The card must have reached both.
func (e *Event) Since(start *Event) (time.Duration, error) {
	ms, err := start.event.Elapsed(e.event)
	return time.Duration(ms * float64(time.Millisecond)), wrap("timing the card", err)
}

// Close releases the event.
func (e *Event) Close() error { return wrap("closing an event", cu.DestroyEvent(&e.event)) }
