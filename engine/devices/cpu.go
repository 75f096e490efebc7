package devices

import (
	"errors"

	"github.com/nasgpu/nasgpu/engine"
)

func openCPU(Options) (engine.Device, error) { return nil, errors.New("this build has no CPU device") }
