//go:build !gpu

package devices

import (
	"errors"
	"io/fs"
	"os"

	"github.com/nasgpu/nasgpu/engine"
)

func countCards() (int, error) { return 0, plainBuild(os.DirFS("/")) }

func openCard(int, Options) (engine.Device, error) { return nil, plainBuild(os.DirFS("/")) }

// plainBuild explains why this build cannot use a GPU. It looks for the
// files of NVIDIA's driver on Linux, in a container and under WSL.
func plainBuild(root fs.FS) error {
	for _, path := range []string{"proc/driver/nvidia/version", "dev/nvidiactl", "usr/lib/wsl/lib/libcuda.so.1"} {
		if _, err := fs.Stat(root, path); err == nil {
			return errors.New("this machine has an NVIDIA card, but this build is for the CPU only; " +
				"scripts/build-gpu.sh makes the GPU build (see docs/install.md)")
		}
	}
	return errors.New("this build is for the CPU only, and no NVIDIA driver is installed")
}
