//go:build gpu

package cudnn

// #include "table.h"
import "C"

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/internal/engine/cuda/driver"
)

// A Handle runs convolutions on one stream. It serves one goroutine at a time.
// Making one is slow and closing one waits for the whole card, so keep it for reuse.
type Handle struct {
	lib    *Library
	card   *driver.Card
	handle C.uintptr_t
	// target names the card to each kind of descriptor that asks for it.
	target struct{ graph, heuristics, plan []attribute }
	users  atomic.Int64 // its owner and the plans that it built
}

// NewHandle makes a handle whose work goes to the stream.
func (l *Library) NewHandle(stream *driver.Stream) (*Handle, error) {
	major, _, _ := strings.Cut(driver.Version(), ".")
	if supported, _ := strconv.Atoi(major); supported < l.CUDA {
		return nil, fmt.Errorf("driver mismatch: %s is built for CUDA %d but the driver supports CUDA %s; "+
			"upgrade the driver, or install the cuDNN for its CUDA ('pip install nvidia-cudnn-cu%s')",
			l.Path, l.CUDA, driver.Version(), major)
	}
	h := &Handle{lib: l, card: stream.Card()}
	var handle C.uintptr_t
	l.creating.Lock()
	err := l.check(C.createHandle(l.calls, &handle))
	l.creating.Unlock()
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", l.Path, h.explain(err))
	}
	h.handle = handle
	h.target.graph = []attribute{attr(graphHandle, typeHandle, handle)}
	h.target.plan = []attribute{attr(planHandle, typeHandle, handle)}
	h.users.Store(1)
	if err := l.check(C.setStream(l.calls, handle, stream.Raw())); err != nil {
		return nil, errors.Join(h.explain(err), h.Close())
	}
	return h, nil
}

// mistrustsBLAS reports whether the card is of the RTX 50 generation, where the cuBLASLt of releases 13.5 to 13.6.0
// accesses illegal addresses on behalf of cuDNN. Other engines serve every convolution, so the release is not asked
// for.
func (h *Handle) mistrustsBLAS() bool { return h.card != nil && h.card.Major == 12 }

// explain adds to an error of cuDNN's that the card is lost or full, if it is. The status need not tell.
func (h *Handle) explain(err error) error {
	if err == nil || h.card == nil { // planning from a description needs no card
		return err
	}
	const nearlyFull = 64 << 20 // bytes, in which cuDNN may fail to load its kernels
	_, declined := errors.AsType[unsupported](err)
	switch free, _, fault := h.card.Memory(); {
	case errors.Is(fault, engine.ErrDeviceLost):
		return fmt.Errorf("%w; %w", err, fault)
	case fault == nil && free < nearlyFull && !declined && !errors.Is(err, engine.ErrNoMemory):
		return fmt.Errorf("%w; %w", err, engine.ErrNoMemory)
	}
	return err
}

// Run queues a plan, and may be captured. For every pass, x, w and y are the tensors of those shapes,
// aligned to 16 bytes. Work that may overlap on the card needs separate workspaces.
func (h *Handle) Run(p *Plan, x, w, y, workspace driver.Ptr) error {
	if (x|w|y|workspace)%alignment != 0 {
		return fmt.Errorf("running the %v: an address is not a multiple of %d", p.problem, alignment)
	}
	s := scope{lib: h.lib}
	defer s.close()
	pack := s.pack(x, w, y, workspace)
	if s.err == nil {
		p.running.Lock()
		s.err = h.lib.check(C.execute(h.lib.calls, h.handle, C.uintptr_t(p.plan), C.uintptr_t(pack)))
		p.running.Unlock()
	}
	if s.err != nil {
		return fmt.Errorf("running the %v: %w", p.problem, h.explain(s.err))
	}
	return nil
}

// pack describes where a plan's tensors are.
func (s *scope) pack(x, w, y, workspace driver.Ptr) descriptor {
	return s.build(kindPack,
		attr(packWorkspace, typePointer, workspace),
		attr(packPointers, typePointer, x, w, y),
		ints(packIDs, idX, idW, idY))
}

// Close releases the handle, once the plans that it built are closed too.
// It must not be called during a capture.
func (h *Handle) Close() error {
	if h.users.Add(-1) != 0 {
		return nil
	}
	return h.card.BetweenCaptures(func() error { return h.lib.check(C.destroyHandle(h.lib.calls, h.handle)) })
}
