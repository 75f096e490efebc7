//go:build !gpu

package doctor

import (
	"errors"

	"github.com/nasgpu/nasgpu/engine/devices"
)

// inspect says why this build has no GPU.
func inspect(optional bool) []Check {
	_, why, _ := devices.Cards("auto")
	if optional {
		return []Check{{"driver", Absent, why}}
	}
	return []Check{{"driver", Failed, why}}
}

func describe(int) (string, error) { return "", errors.ErrUnsupported }
