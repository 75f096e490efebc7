//go:build gpu

package cudnn

// #include "table.h"
import "C"

import (
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/nasgpu/nasgpu/engine"
)

// An unsupported error says that cuDNN does not serve a problem in some way, and nothing about the card's state.
type unsupported struct{ error }

// check turns a status into an error with cuDNN's account of it, which belongs to the thread.
func (l *Library) check(status C.int) error {
	switch status {
	case 0:
		return nil
	case statusNoMemory:
		return engine.ErrNoMemory
	}
	text := C.GoString(C.getErrorString(l.calls, status))
	var detail [512]C.char
	C.getLastErrorString(l.calls, &detail[0], C.size_t(len(detail)-1))
	if words := strings.Fields(C.GoString(&detail[0])); len(words) > 0 {
		text += " (" + strings.Join(words, " ") + ")"
	}
	if status == statusVersionMismatch || status == statusLoadingFailed {
		text += fmt.Sprintf("; the libraries beside %s are incomplete or mixed with another cuDNN's: "+
			"reinstall it, and take any other out of LD_LIBRARY_PATH", l.Path)
	}
	err := fmt.Errorf("cuDNN: %s", text)
	if status/1000 == statusUnsupported/1000 {
		return unsupported{err}
	}
	return err
}

// A descriptor is one of the graph API's objects.
type descriptor C.uintptr_t

// An attribute is an array of values to set on a descriptor or get from it.
type attribute struct {
	name, typ C.int
	count     int
	values    unsafe.Pointer
}

// attr makes an attribute whose T has the size of the C type that typ names. An enumeration is an int32.
func attr[T ~int32 | ~int64 | ~uint64 | ~float32](name, typ C.int, values ...T) attribute {
	return attribute{name, typ, len(values), unsafe.Pointer(unsafe.SliceData(values))}
}

func ints(name C.int, values ...int) attribute {
	wide := make([]int64, len(values))
	for i, v := range values {
		wide[i] = int64(v)
	}
	return attr(name, typeInt64, wide...)
}

// A scope owns descriptors. After its first error its methods do nothing.
type scope struct {
	lib   *Library
	owned []descriptor
	err   error
}

// create makes an empty descriptor for cuDNN to fill.
func (s *scope) create(kind C.int) descriptor {
	var d C.uintptr_t
	if s.err == nil {
		s.err = s.lib.check(C.createDescriptor(s.lib.calls, kind, &d))
	}
	if s.err != nil {
		return 0
	}
	s.owned = append(s.owned, descriptor(d))
	return descriptor(d)
}

// build makes a descriptor, sets its attributes and finalises it.
func (s *scope) build(kind C.int, attributes ...attribute) descriptor {
	d := s.create(kind)
	if s.err != nil {
		return 0
	}
	for _, a := range attributes {
		status := C.setAttribute(s.lib.calls, C.uintptr_t(d), a.name, a.typ, C.int64_t(a.count), a.values)
		if err := s.lib.check(status); err != nil {
			s.err = fmt.Errorf("setting attribute %d: %w", a.name, err)
			return 0
		}
	}
	if err := s.lib.check(C.finalize(s.lib.calls, C.uintptr_t(d))); err != nil {
		s.err = fmt.Errorf("finalising a descriptor of type %d: %w", kind, err)
	}
	return d
}

// get fills a's values from d and returns how many it filled, or how many there are if a has none.
func (s *scope) get(d descriptor, a attribute) int {
	if s.err != nil {
		return 0
	}
	var n C.int64_t
	status := C.getAttribute(s.lib.calls, C.uintptr_t(d), a.name, a.typ, C.int64_t(a.count), &n, a.values)
	if err := s.lib.check(status); err != nil {
		s.err = fmt.Errorf("getting attribute %d: %w", a.name, err)
		return 0
	}
	if a.count == 0 {
		return int(n)
	}
	return min(int(n), a.count)
}

// give hands d over to another scope.
func (s *scope) give(d descriptor, to *scope) {
	s.owned = slices.DeleteFunc(s.owned, func(o descriptor) bool { return o == d })
	to.owned = slices.Insert(to.owned, 0, d)
}

// close destroys the descriptors, newest first.
func (s *scope) close() {
	for _, d := range slices.Backward(s.owned) {
		C.destroyDescriptor(s.lib.calls, C.uintptr_t(d))
	}
	s.owned = nil
}
