//go:build gpu

package driver

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The driver starts once in a process, so each case runs in a new one, beside a libcuda.so.1
// that only starts as the case says.
func TestBrokenDriversAreNamed(t *testing.T) {
	const child = "NASGPU_TEST_BROKEN_DRIVER"
	if os.Getenv(child) != "" {
		_, err := Cards()
		fmt.Println(err, "absent:", errors.Is(err, ErrNoGPU))
		return
	}
	if _, err := exec.LookPath("cc"); err != nil {
		t.Skip("no C compiler")
	}
	for _, c := range []struct {
		result, version int
		want            []string
	}{
		{803, 13000, []string{"driver mismatch", "kernel module", "reboot", "absent: false"}},
		{804, 13000, []string{"driver mismatch", "cuda-compat", "absent: false"}},
		{34, 13000, []string{"stub", "LD_LIBRARY_PATH", "absent: false"}},
		{999, 13000, []string{"nvidia-smi", "999", "absent: false"}},
		{100, 13000, []string{"sees no card", "CUDA_VISIBLE_DEVICES", "absent: true"}},
		{0, 11080, []string{"supports CUDA 11.8", "525", "absent: false"}},
	} {
		dir := t.TempDir()
		compile := exec.CommandContext(t.Context(), "cc", "-shared", "-fPIC", "-xc", "-o",
			filepath.Join(dir, "libcuda.so.1"), "-")
		compile.Stdin = strings.NewReader(fmt.Sprintf(
			"int cuInit(unsigned f) { return %d; } int cuDriverGetVersion(int *v) { *v = %d; return 0; }", c.result, c.version))
		if out, err := compile.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		run := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		run.Env = append(os.Environ(), child+"=1", "LD_LIBRARY_PATH="+dir)
		out, err := run.CombinedOutput()
		for _, want := range c.want {
			if err != nil || !strings.Contains(string(out), want) {
				t.Errorf("cuInit = %d, version %d: want %q, got %s (%v)", c.result, c.version, want, out, err)
			}
		}
	}
}
