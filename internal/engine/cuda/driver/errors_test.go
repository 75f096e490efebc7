//go:build gpu

package driver

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/nasgpu/nasgpu/engine"
)

// A status is an error as gorgonia.org/cu returns it.
type status int

func (status) Error() string { return "" }

func TestEveryFaultThatTheHeaderCallsFatalLosesTheCard(t *testing.T) {
	header, err := os.ReadFile(filepath.Join(os.Getenv("CUDA_HOME"), "targets/x86_64-linux/include/cuda.h"))
	if err != nil {
		t.Skip("no cuda.h under CUDA_HOME")
	}
	words := regexp.MustCompile(`[\s*]+`).ReplaceAllString(string(header), " ")
	pattern := regexp.MustCompile(`(?:process must be terminated|context cannot be used)[^/]*/ (CUDA_ERROR_\w+) = (\d+)`)
	fatal := pattern.FindAllStringSubmatch(words, -1)
	if len(fatal) < 10 {
		t.Fatalf("the header names only %d such faults", len(fatal))
	}
	for _, fault := range fatal {
		code, _ := strconv.Atoi(fault[2])
		if err := wrap("working", status(code)); !errors.Is(err, engine.ErrDeviceLost) {
			t.Errorf("%s gave %v", fault[1], err)
		}
	}
	const invalidValue = 1
	if err := wrap("working", status(invalidValue)); err == nil || errors.Is(err, engine.ErrDeviceLost) {
		t.Errorf("a bad argument gave %v", err)
	}
}
