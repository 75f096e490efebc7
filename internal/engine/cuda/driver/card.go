//go:build gpu

package driver

// #include <cuda.h>
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"sync"

	"gorgonia.org/cu"
)

// CardInfo describes a GPU.
type CardInfo struct {
	Ordinal      int
	Name         string
	Major, Minor int   // compute capability
	SMs          int   // multiprocessors
	SharedMemory int   // the most bytes that one block may ask for
	Memory       int64 // bytes
}

// Cards lists the GPUs, at least one. Its error gives the cause and the remedy.
func Cards() ([]CardInfo, error) {
	if err := start(); err != nil {
		return nil, err
	}
	n, err := cu.NumDevices()
	if err != nil {
		return nil, wrap("counting GPUs", err)
	}
	if n == 0 {
		return nil, startError(C.CUDA_ERROR_NO_DEVICE)
	}
	cards := make([]CardInfo, n)
	for i := range cards {
		if cards[i], err = describe(i); err != nil {
			return nil, wrap(fmt.Sprintf("describing cuda:%d", i), err)
		}
	}
	return cards, nil
}

func describe(ordinal int) (CardInfo, error) {
	info := CardInfo{Ordinal: ordinal}
	device, err := cu.GetDevice(ordinal)
	if err != nil {
		return info, err
	}
	for attribute, value := range map[cu.DeviceAttribute]*int{
		C.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:          &info.Major,
		C.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:          &info.Minor,
		C.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:              &info.SMs,
		C.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: &info.SharedMemory,
	} {
		if *value, err = device.Attribute(attribute); err != nil {
			return info, err
		}
	}
	if info.Name, err = device.Name(); err != nil {
		return info, err
	}
	info.Memory, err = device.TotalMem()
	return info, err
}

// A Card is a GPU's primary context, which it shares with cuDNN.
// Its methods may be called from several goroutines.
type Card struct {
	CardInfo
	device   cu.Device
	context  cu.CUContext
	pool     C.CUmemoryPool // nil if the card has none
	captures *sync.RWMutex  // read-locked by each capture
}

// captureLocks holds a *sync.RWMutex for each ordinal. It belongs to the process, as a primary context does.
var captureLocks sync.Map

// Open opens a GPU. Cards that are opened with the same ordinal share their context and pool.
func Open(ordinal int) (*Card, error) {
	cards, err := Cards()
	if err != nil {
		return nil, err
	}
	if ordinal < 0 || ordinal >= len(cards) {
		return nil, fmt.Errorf("there is no cuda:%d; the driver sees %d GPU(s), numbered from 0", ordinal, len(cards))
	}
	captures, _ := captureLocks.LoadOrStore(ordinal, new(sync.RWMutex))
	c := &Card{CardInfo: cards[ordinal], captures: captures.(*sync.RWMutex)}
	if c.Major*10+c.Minor < 75 {
		return nil, fmt.Errorf("cuda:%d (%s) has compute capability %d.%d but nasgpu needs 7.5 (T4, RTX 20) or later; "+
			"use --device cpu",
			ordinal, c.Name, c.Major, c.Minor)
	}
	if c.device, err = cu.GetDevice(ordinal); err == nil {
		c.context, err = c.device.RetainPrimaryCtx()
	}
	if err != nil {
		if mode, _ := c.device.Attribute(C.CU_DEVICE_ATTRIBUTE_COMPUTE_MODE); mode == C.CU_COMPUTEMODE_PROHIBITED {
			return nil, fmt.Errorf("cuda:%d is in the compute mode Prohibited; "+
				"its administrator can change that with nvidia-smi -c", ordinal)
		}
		return nil, wrap(fmt.Sprintf("opening cuda:%d", ordinal), err)
	}
	if err := c.Do(c.openPool); err != nil {
		return nil, errors.Join(err, c.device.ReleasePrimaryCtx())
	}
	return c, nil
}

// Do calls f on a thread where the card's context is current. Calls may nest.
// A goroutine that f starts needs its own Do.
func (c *Card) Do(f func() error) (err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cu.PushCurrentCtx(c.context); err != nil {
		return wrap("entering the card's context", err)
	}
	defer func() {
		_, popErr := cu.PopCurrentCtx()
		if err == nil {
			err = wrap("leaving the card's context", popErr)
		}
	}()
	return f()
}

// BetweenCaptures calls f while none of the card's streams is capturing. It is for calls that
// wait for the whole card, which would invalidate another thread's capture.
// It must not be called during a capture.
func (c *Card) BetweenCaptures(f func() error) error {
	c.captures.Lock()
	defer c.captures.Unlock()
	return f()
}

// Close returns the pool's spare memory and releases the context.
func (c *Card) Close() error {
	return errors.Join(c.Do(c.Trim), wrap("closing the card", c.device.ReleasePrimaryCtx()))
}
