//go:build gpu

package cuda

import (
	"os"
	"strconv"
)

// tune reads a setting under trial from the environment.
func tune(name string, fallback int) int {
	if v, err := strconv.Atoi(os.Getenv("TUNE_" + name)); err == nil {
		return v
	}
	return fallback
}
