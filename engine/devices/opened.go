package devices

import "github.com/nasgpu/nasgpu/engine"

// opened is a device with the options that it was opened with.
type opened struct {
	engine.Device
	options Options
}

func (d opened) Info() engine.Info {
	info := d.Device.Info()
	if d.options.Slots > 0 {
		info.Slots = d.options.Slots
	}
	return info
}

// Reopen opens dev's hardware a second time, in another precision. If Open gave dev, the other options carry over.
func Reopen(dev engine.Device, precision engine.Precision) (engine.Device, error) {
	first, _ := dev.(opened)
	first.options.Precision = precision
	devs, _, err := Open(dev.Info().Name, first.options)
	if err != nil {
		return nil, err
	}
	return devs[0], nil
}
