package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/study"
)

// Local is the Pool of this process's devices. Each runs as many jobs at once as it has slots.
//
// The jobs of a lost device move to another, once. There each runs alone, so that a second
// loss shows which job is at fault and fails no other. Local serves one Run at a time.
type Local struct {
	data    *train.Data
	devices []*localDevice
}

type localDevice struct {
	engine.Device
	slots, busy int
	lost        error
}

// NewLocal returns a pool of devices. They and data remain the caller's to close.
func NewLocal(devices []engine.Device, data *train.Data) *Local {
	l := &Local{data: data}
	for _, d := range devices {
		l.devices = append(l.devices, &localDevice{Device: d, slots: max(1, d.Info().Slots)})
	}
	return l
}

// Describe returns what a study records of a device.
func Describe(d engine.Device) study.Device {
	info := d.Info()
	return study.Device{
		Name: info.Name, Hardware: info.Hardware, Precision: string(info.Precision),
		Slots: max(1, info.Slots), Wide: info.Wide,
	}
}

// Devices lists the devices that have not been lost.
func (l *Local) Devices() []study.Device {
	var devices []study.Device
	for _, m := range l.devices {
		if m.lost == nil {
			devices = append(devices, Describe(m.Device))
		}
	}
	return devices
}

// slotsFor returns how many of m's slots a job occupies.
func (m *localDevice) slotsFor(job Job) int {
	if job.Faults > 0 {
		return m.slots
	}
	return 1
}

// place returns the least busy device with room for a job, or nil.
func (l *Local) place(job Job) *localDevice {
	var best *localDevice
	for _, m := range l.devices {
		if m.lost == nil && m.busy+m.slotsFor(job) <= m.slots && (best == nil || m.busy < best.busy) {
			best = m
		}
	}
	return best
}

// An attempt is a job's stay on one device.
type attempt struct {
	job     Job
	on      *localDevice
	outcome study.Outcome
	err     error
}

// Run runs the jobs. If it fails, it first waits for those under way to save their state.
func (l *Local) Run(ctx context.Context, jobs []Job, store Store, report func(Event) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var mu sync.Mutex
	serial := func(e Event) error {
		mu.Lock()
		defer mu.Unlock()
		return report(e)
	}
	queue := slices.Clip(jobs)
	ended, running := make(chan attempt), 0
	var failure error
	for {
		for len(queue) > 0 && ctx.Err() == nil {
			a := attempt{job: queue[0], on: l.place(queue[0])}
			if a.on == nil {
				break
			}
			queue = queue[1:]
			running++
			a.on.busy += a.on.slotsFor(a.job)
			go func() {
				a.outcome, a.err = Execute(ctx, a.on.Device, l.data, a.job, store, serial)
				ended <- a
			}()
		}
		if running == 0 {
			break
		}
		a := <-ended
		running--
		again, err := a.finish(serial)
		queue = append(queue, again...)
		if err != nil {
			failure = cmp.Or(failure, err)
			cancel()
		}
	}
	if failure != nil || len(queue) == 0 {
		return failure
	}
	return cmp.Or(ctx.Err(), l.noDeviceError())
}

// finish reports how an attempt ended, and returns its job if that must run again.
func (a attempt) finish(report func(Event) error) (again []Job, err error) {
	a.on.busy -= a.on.slotsFor(a.job)
	event := Event{Job: a.job.Name, Device: a.on.Info().Name, Outcome: &a.outcome}
	if errors.Is(a.err, engine.ErrDeviceLost) {
		a.on.lost = cmp.Or(a.on.lost, a.err)
		a.job.Faults++
		if a.job.Faults == 1 {
			event.Outcome, event.Lost = nil, a.err.Error()
			again = []Job{a.job}
		} else {
			a.outcome = study.Outcome{State: study.Failed, Error: "a second device was lost under it: " + a.err.Error()}
		}
	} else if a.err != nil {
		return nil, a.err
	}
	return again, report(event)
}

func (l *Local) noDeviceError() error {
	err := ErrNoDevice
	for _, m := range l.devices {
		err = fmt.Errorf("%w; %s: %w", err, m.Info().Name, m.lost)
	}
	return err
}
