//go:build gpu

package devices

import (
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/internal/engine/cuda"
	"github.com/nasgpu/nasgpu/internal/engine/cuda/driver"
)

func countCards() (int, error) {
	cards, err := driver.Cards()
	return len(cards), err
}

func openCard(ordinal int, o Options) (engine.Device, error) {
	dev, err := cuda.Open(ordinal, cuda.Options{
		Precision: o.Precision, Deterministic: o.Deterministic, Slots: o.Slots, NoGraphs: o.NoGraphs,
		SimplePlans: o.SimplePlans,
	})
	if err != nil {
		return nil, err
	}
	return dev, nil
}
