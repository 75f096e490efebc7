package devices

import (
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/cpu"
)

func openCPU(o Options) (engine.Device, error) {
	dev, err := cpu.Open(cpu.Options{Precision: o.Precision, ISA: o.ISA})
	if err != nil {
		return nil, err
	}
	if o.Slots > 0 {
		return withSlots{dev, o.Slots}, nil
	}
	return dev, nil
}

// withSlots is a device for which the user chose how many sessions to run at once.
type withSlots struct {
	engine.Device
	slots int
}

func (d withSlots) Info() engine.Info {
	info := d.Device.Info()
	info.Slots = d.slots
	return info
}
