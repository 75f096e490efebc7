//go:build gpu

package cudnn

import (
	"context"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const (
	soname    = "libcudnn.so.9"
	pipFolder = "nvidia/cudnn/lib" // under site-packages
)

// candidatePaths yields the files to try, in order. A bare name is for the loader to find.
// NASGPU_CUDNN, a file or its folder, rules out all others.
func candidatePaths() iter.Seq[string] {
	return func(yield func(string) bool) {
		if path := os.Getenv("NASGPU_CUDNN"); path != "" {
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				path = filepath.Join(path, soname)
			}
			path, _ = filepath.Abs(path)
			yield(path)
			return
		}
		if !yield(soname) {
			return
		}
		for _, folders := range []func() []string{prefixFolders, pythonFolders} {
			for _, folder := range folders() {
				path := filepath.Join(folder, soname)
				if _, err := os.Stat(path); err == nil && !yield(path) {
					return
				}
			}
		}
	}
}

// prefixFolders lists where conda, pip and NVIDIA's archives put cuDNN under the active prefixes.
func prefixFolders() (folders []string) {
	for _, name := range []string{"VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME"} {
		if prefix := os.Getenv(name); prefix != "" {
			folders = append(folders, filepath.Join(prefix, "lib"), filepath.Join(prefix, "lib64"))
			folders = append(folders, glob(prefix, "lib/python3*/site-packages/"+pipFolder)...)
		}
	}
	return folders
}

// pythonFolders lists where python3 would have the cuDNN that comes with PyTorch or JAX.
func pythonFolders() (folders []string) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	out, _ := exec.CommandContext(ctx, "python3", "-c", `import sys; print(*sys.path, sep="\n")`).Output()
	for folder := range strings.SplitSeq(string(out), "\n") {
		if filepath.IsAbs(folder) { // never the working directory
			folders = append(folders, filepath.Join(folder, pipFolder))
		}
	}
	return folders
}

// pipNeighbours lists the libraries that a cuDNN installed by pip opens by name as it needs them.
// They are in other packages' folders, which the loader does not search in every release.
func pipNeighbours(path string) (libraries []string) {
	nvidia, ok := strings.CutSuffix(filepath.Dir(path), "/cudnn/lib")
	if !ok {
		return nil
	}
	for _, name := range []string{"libcublasLt.so.*", "libnvrtc-builtins.so.*", "libnvrtc.so.*"} {
		libraries = append(libraries, glob(nvidia, "cu*/lib/"+name)...)
	}
	return libraries
}

// glob matches a pattern under a folder whose own name is not a pattern.
func glob(folder, pattern string) []string {
	quoted := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(folder)
	matches, _ := filepath.Glob(filepath.Join(quoted, pattern))
	return matches
}
