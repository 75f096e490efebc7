package devices

import (
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/cpu"
)

func openCPU(o Options) (engine.Device, error) { return cpu.Open(cpu.Options{Precision: o.Precision}) }
