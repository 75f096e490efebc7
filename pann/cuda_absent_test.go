//go:build !gpu

package pann

import (
	"strings"
	"testing"
)

func cards(testing.TB) []Device { return nil }

func TestOpenCUDANamesTheBuild(t *testing.T) {
	if _, err := OpenCUDA(0); err == nil || !strings.Contains(err.Error(), "build-gpu.sh") {
		t.Errorf("got %v", err)
	}
}
