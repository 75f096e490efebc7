//go:build !gpu

package devices

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestPlainBuildPointsToTheGPUBuildOnlyBesideACard(t *testing.T) {
	for path, want := range map[string]bool{"dev/nvidiactl": true, "proc/driver/nvidia/version": true, "dev/null": false} {
		if err := plainBuild(fstest.MapFS{path: {}}); strings.Contains(err.Error(), "scripts/build-gpu.sh") != want {
			t.Errorf("with %s: %v", path, err)
		}
	}
}
