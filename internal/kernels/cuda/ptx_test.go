package cuda

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func read(t *testing.T, path string) string {
	t.Helper()
	b, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(b)
}

// The tests without a card run the sources, while a card runs the PTX.
func TestPTX(t *testing.T) {
	sources, _ := filepath.Glob("*.cu")
	headers, _ := filepath.Glob("*.cuh")
	if len(sources) == 0 {
		t.Fatal("no .cu files")
	}
	for _, source := range sources {
		t.Run(source, func(t *testing.T) {
			text := read(t, source)
			for _, header := range headers {
				text += read(t, header)
			}
			ptx := read(t, strings.TrimSuffix(source, ".cu")+".ptx")
			if !strings.Contains(ptx, fmt.Sprintf("Sources: %x\n", sha256.Sum256([]byte(text)))) {
				t.Error("the PTX is stale: run go generate ./internal/kernels/cuda")
			}
			if !strings.Contains(ptx, "\n.version 8.0\n") {
				t.Error("the PTX is not of version 8.0, the newest that every CUDA 12 driver loads")
			}
			wide := regexp.MustCompile(`^\s*\.param \.[usfb]64 [^\[]*$`)
			for _, entry := range regexp.MustCompile(`\.entry (\w+)\(([^)]+)\)`).FindAllStringSubmatch(ptx, -1) {
				for i, param := range strings.Split(entry[2], ",") {
					if !wide.MatchString(param) {
						t.Errorf("argument %d of %s is not 8 bytes: %s", i, entry[1], strings.TrimSpace(param))
					}
				}
			}
		})
	}
}
