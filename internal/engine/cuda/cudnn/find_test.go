//go:build gpu

package cudnn

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// installed returns a file of the cuDNN under CUDA_HOME, or skips the test.
func installed(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(os.Getenv("CUDA_HOME"), name)
	if _, err := os.Stat(path); err != nil || os.Getenv("CUDA_HOME") == "" {
		t.Skipf("no %s under CUDA_HOME", name)
	}
	return path
}

func read(t *testing.T, path string) string {
	t.Helper()
	b, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(b)
}

func TestConstantsMatchTheHeader(t *testing.T) {
	header := read(t, installed(t, "include/cudnn_graph.h"))
	source := read(t, "constants.go")
	constants := regexp.MustCompile(`= (\d+) +// (CUDNN_\w+)`).FindAllStringSubmatch(source, -1)
	if want := strings.Count(source, " = "); len(constants) != want {
		t.Fatalf("%d of %d constants name their origin", len(constants), want)
	}
	for _, c := range constants {
		if strings.HasSuffix(c[2], "_COUNT") { // grows with each release
			continue
		}
		if !regexp.MustCompile(c[2] + `( +CUDNN_DEPRECATED_ENUM)? += ` + c[1] + `\b`).MatchString(header) {
			t.Errorf("%s is not %s in the header", c[2], c[1])
		}
	}
}

func touch(t *testing.T, parts ...string) string {
	t.Helper()
	path := filepath.Join(parts...)
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPlaces(t *testing.T) {
	root := filepath.Join(t.TempDir(), "my [envs]")
	site := filepath.Join(root, "venv/lib/python3.12/site-packages")
	pip, conda := touch(t, site, pipFolder, soname), touch(t, root, "conda/lib", soname)
	t.Setenv("NASGPU_CUDNN", "")
	t.Setenv("VIRTUAL_ENV", filepath.Join(root, "venv"))
	t.Setenv("CONDA_PREFIX", filepath.Join(root, "conda"))
	t.Setenv("CUDA_HOME", root)
	want := []string{soname, pip, conda}
	if _, err := exec.LookPath("python3"); err == nil {
		t.Setenv("PYTHONPATH", filepath.Join(root, "packages"))
		want = append(want, touch(t, root, "packages", pipFolder, soname))
	}
	if got := slices.Collect(candidatePaths()); len(got) < len(want) || !slices.Equal(got[:len(want)], want) {
		t.Errorf("got %q, want %q first", got, want)
	}
	for _, setting := range []string{conda, filepath.Dir(conda)} {
		t.Setenv("NASGPU_CUDNN", setting)
		if got := slices.Collect(candidatePaths()); !slices.Equal(got, []string{conda}) {
			t.Errorf("NASGPU_CUDNN=%s gave %q", setting, got)
		}
	}
	if _, err := load(); err == nil || !strings.Contains(err.Error(), "NASGPU_CUDNN") ||
		!strings.Contains(err.Error(), conda) {
		t.Errorf("loading an empty file gave %v", err)
	}

	want = []string{touch(t, site, "nvidia/cublas/lib/libcublasLt.so.12"),
		touch(t, site, "nvidia/cu13/lib/libnvrtc.so.13")}
	if got := pipNeighbours(pip); !slices.Equal(got, want) {
		t.Errorf("got neighbours %q, want %q", got, want)
	}
}

// A library stays open once it is opened, so this runs in a new process.
func TestIncompleteLibraryIsRefused(t *testing.T) {
	const child = "NASGPU_TEST_INCOMPLETE_CUDNN"
	if os.Getenv(child) != "" {
		if _, err := load(); err == nil || !strings.Contains(err.Error(), "is incomplete") {
			t.Errorf("got %v", err)
		}
		return
	}
	if exec.CommandContext(t.Context(), "sh", "-c", "ldconfig -p | grep libcudnn_graph").Run() == nil {
		t.Skip("the system's cuDNN would supply the missing parts")
	}
	alone := filepath.Join(t.TempDir(), soname)
	if err := os.WriteFile(alone, []byte(read(t, installed(t, "lib/"+soname))), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), child+"=1", "NASGPU_CUDNN="+alone, "LD_LIBRARY_PATH=")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v: %.500s", err, out)
	}
}
