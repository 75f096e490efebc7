//go:build gpu

package doctor

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/nasgpu/nasgpu/internal/engine/cuda/cudnn"
	"github.com/nasgpu/nasgpu/internal/engine/cuda/driver"
)

// inspect checks the driver and cuDNN.
// If a GPU is optional, having none is not a failure, though a broken driver is.
func inspect(optional bool) []Check {
	_, err := driver.Cards()
	software := []Check{outcome("driver", "supports CUDA "+driver.Version(), err)}
	if version, err := os.ReadFile("/sys/module/nvidia/version"); err == nil {
		software[0].Detail += "; the kernel module is " + strings.TrimSpace(string(version))
	}
	if optional && errors.Is(err, driver.ErrNoGPU) {
		software[0].Status = Absent
	}
	if lib, err := cudnn.Load(); err == nil {
		software = append(software, Check{"cudnn", OK, fmt.Sprintf("%s for CUDA %d, at %s", lib.Version, lib.CUDA, lib.Path)})
	} else if software[0].Status == Absent {
		software = append(software, Check{"cudnn", Absent, err.Error()})
	} else {
		software = append(software, outcome("cudnn", "", err))
	}
	return software
}

// describe opens a card and says what it is.
func describe(ordinal int) (string, error) {
	card, err := driver.Open(ordinal)
	if err != nil {
		return "", err
	}
	var free, total int64
	err = card.Do(func() (err error) {
		free, total, err = card.Memory()
		return err
	})
	return fmt.Sprintf("%s, compute capability %d.%d, %d multiprocessors, %.1f of %.1f GiB free",
			card.Name, card.Major, card.Minor, card.SMs, float64(free)/(1<<30), float64(total)/(1<<30)),
		errors.Join(err, card.Close())
}
