//go:build gpu

package driver

// #include <cuda.h>
import "C"

import (
	"fmt"
	"unsafe"

	"gorgonia.org/cu"
)

// A Ptr is an address on a card. Adding a number of bytes to it gives another.
type Ptr uint64

// openPool makes the card's pool keep freed memory, which it would return at each wait.
// It keeps no more than leaves room for the driver's own allocations, such as graphs and cuDNN's kernels.
//
// A virtual GPU, such as the share of a card that a cloud rents out, may have no pool.
func (c *Card) openPool() error {
	if has, err := c.device.Attribute(C.CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED); has == 0 {
		return wrap("asking for the card's memory pool", err)
	}
	var pool C.CUmemoryPool
	result := C.cuDeviceGetDefaultMemPool(&pool, C.CUdevice(c.device))
	if err := check("opening the card's memory pool", result); err != nil {
		return err
	}
	c.pool = pool
	keep := C.cuuint64_t(c.CardInfo.Memory / 10 * 8)
	return check("setting up the card's memory pool",
		C.cuMemPoolSetAttribute(pool, C.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, unsafe.Pointer(&keep)))
}

func (c *Card) poolBytes(attribute C.CUmemPool_attribute) (int64, error) {
	if c.pool == nil {
		return 0, nil
	}
	var n C.cuuint64_t
	err := check("reading the card's memory pool", C.cuMemPoolGetAttribute(c.pool, attribute, unsafe.Pointer(&n)))
	return int64(n), err
}

// Used returns the bytes that Alloc has taken from the pool and Free has not given back.
// A Free is certain to count once its stream has been waited for.
func (c *Card) Used() (int64, error) {
	return c.poolBytes(C.CU_MEMPOOL_ATTR_USED_MEM_CURRENT)
}

// Memory returns the bytes that Alloc can still give, the pool's spare memory included, and the card's size.
func (c *Card) Memory() (free, total int64, err error) {
	if free, total, err = cu.MemInfo(); err != nil {
		return 0, 0, wrap("reading the card's free memory", err)
	}
	reserved, err := c.poolBytes(C.CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
	if err != nil {
		return 0, 0, err
	}
	used, err := c.Used()
	return free + max(reserved-used, 0), total, err
}

// Trim returns the pool's spare memory to the driver.
func (c *Card) Trim() error {
	if c.pool == nil {
		return nil
	}
	return check("trimming the card's memory pool", C.cuMemPoolTrimTo(c.pool, 0))
}

// Alloc takes memory on the card, aligned to 256 bytes and not cleared. Another stream
// may use it once this one has been waited for. No bytes give the address 0.
func (s *Stream) Alloc(bytes int) (Ptr, error) {
	if bytes == 0 {
		return 0, nil
	}
	var p C.CUdeviceptr
	alloc := func() C.CUresult {
		if s.card.pool == nil {
			return C.cuMemAlloc(&p, C.size_t(bytes))
		}
		return C.cuMemAllocAsync(&p, C.size_t(bytes), s.c())
	}
	result := alloc()
	if result == C.CUDA_ERROR_OUT_OF_MEMORY && s.Sync() == nil && s.card.Trim() == nil {
		result = alloc() // the pool may have held enough, in pieces or behind pending frees
	}
	if result != C.CUDA_SUCCESS {
		return 0, check(fmt.Sprintf("allocating %.1f MiB on cuda:%d", float64(bytes)/(1<<20), s.card.Ordinal), result)
	}
	return Ptr(p), nil
}

// Free gives p back after the stream's work so far. It waits only on a card without a pool,
// and then for the whole card. The address 0 is ignored.
func (s *Stream) Free(p Ptr) error {
	if p == 0 {
		return nil
	}
	const doing = "freeing memory on the card"
	if s.card.pool != nil {
		return check(doing, C.cuMemFreeAsync(C.CUdeviceptr(p), s.c()))
	}
	if err := s.Sync(); err != nil {
		return err
	}
	return s.card.BetweenCaptures(func() error { return check(doing, C.cuMemFree(C.CUdeviceptr(p))) })
}

// Mapped is pinned host memory that kernels reach over the bus.
type Mapped struct {
	Bytes []byte // as the host sees it
	Ptr   Ptr    // as kernels see it
	card  *Card
}

// AllocMapped pins at least one byte of host memory, not cleared.
func (c *Card) AllocMapped(bytes int) (*Mapped, error) {
	doing := fmt.Sprintf("pinning %.1f MiB of host memory", float64(bytes)/(1<<20))
	var host unsafe.Pointer
	if err := check(doing, C.cuMemHostAlloc(&host, C.size_t(bytes), C.CU_MEMHOSTALLOC_DEVICEMAP)); err != nil {
		return nil, err
	}
	var p C.CUdeviceptr
	if err := check(doing, C.cuMemHostGetDevicePointer(&p, host, 0)); err != nil {
		_ = cu.MemFreeHost(host)
		return nil, err
	}
	return &Mapped{Bytes: unsafe.Slice((*byte)(host), bytes), Ptr: Ptr(p), card: c}, nil
}

// Close frees the memory. It waits for the whole card.
func (m *Mapped) Close() error {
	host := unsafe.Pointer(unsafe.SliceData(m.Bytes))
	m.Bytes = nil
	return m.card.BetweenCaptures(func() error { return wrap("freeing pinned memory", cu.MemFreeHost(host)) })
}
