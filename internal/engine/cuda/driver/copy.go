//go:build gpu

package driver

import (
	"runtime"
	"unsafe"

	"gorgonia.org/cu"
)

// Zero queues the clearing of bytes at p. It may be captured.
func (s *Stream) Zero(p Ptr, bytes int) error {
	if bytes == 0 {
		return nil
	}
	return wrap("clearing memory on the card", cu.MemsetD8Async(cu.DevicePtr(p), 0, int64(bytes), s.stream))
}

// Upload copies src, whose type holds no pointers, to dst after the stream's work so far, and waits for it.
func Upload[T any](s *Stream, dst Ptr, src []T) error {
	return transfer(s, src, func(host unsafe.Pointer, bytes int64) error {
		return wrap("copying to the card", cu.MemcpyHtoDAsync(cu.DevicePtr(dst), host, bytes, s.stream))
	})
}

// Download fills dst, whose type holds no pointers, from src after the stream's work so far, and waits for it.
func Download[T any](s *Stream, src Ptr, dst []T) error {
	if err := s.Sync(); err != nil { // a copy to pageable memory would wait by spinning
		return err
	}
	return transfer(s, dst, func(host unsafe.Pointer, bytes int64) error {
		return wrap("copying from the card", cu.MemcpyDtoHAsync(host, cu.DevicePtr(src), bytes, s.stream))
	})
}

// transfer queues a copy and waits for it. The driver may use the values after the call
// that queues has returned, which cgo allows only while they are pinned.
func transfer[T any](s *Stream, values []T, queue func(host unsafe.Pointer, bytes int64) error) error {
	if len(values) == 0 {
		return nil
	}
	var pinner runtime.Pinner
	pinner.Pin(&values[0])
	defer pinner.Unpin()
	if err := queue(unsafe.Pointer(&values[0]), int64(len(values))*int64(unsafe.Sizeof(values[0]))); err != nil {
		return err
	}
	return s.Sync()
}
