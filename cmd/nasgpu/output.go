package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/urfave/cli/v2"
)

// newRunDir creates an empty folder with a new name, such as runs/dna-20270102-081500.
func newRunDir(kind string) (string, error) {
	err := os.MkdirAll("runs", 0o777)
	base := filepath.Join("runs", kind+time.Now().Format("-20060102-150405"))
	for n, dir := 2, base; err == nil || errors.Is(err, fs.ErrExist); n++ {
		if err = os.Mkdir(dir, 0o777); err == nil {
			return dir, nil
		}
		dir = fmt.Sprintf("%s-%d", base, n)
	}
	return "", fmt.Errorf("%w; choose another place with --out", err)
}

// outputFile checks, before any work is done, that path can be written, and creates
// its folder. It refuses a file that exists unless the command was given --force.
func outputFile(c *cli.Context, path string) error {
	if path == "" || path == "-" || os.IsPathSeparator(path[len(path)-1]) {
		return usagef("%q is not the name of a file to write", path)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is a folder or device; name a file to write", path)
	} else if err == nil && !c.Bool("force") {
		return fmt.Errorf("%s exists; choose another name, or add --force to replace it", path)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	probe, err := os.CreateTemp(dir, ".nasgpu-*")
	if err != nil {
		return fmt.Errorf("cannot write in %s: %w", dir, errors.Unwrap(err))
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// writeFile replaces path in one step.
func writeFile(path string, content []byte) error {
	if err := renameio.WriteFile(path, content, 0o666, renameio.WithTempDir(filepath.Dir(path))); err != nil {
		return fmt.Errorf("saving %s: %w", path, err)
	}
	return nil
}

// checkModelOut checks the model file that --out names, if it names one.
func checkModelOut(c *cli.Context) error {
	switch path := c.String("out"); {
	case path == "":
		return nil
	case strings.EqualFold(filepath.Ext(path), ".onnx"):
		return usagef("--out names a safetensors file; make ONNX from that with nasgpu export")
	default:
		return outputFile(c, path)
	}
}

// outFile returns the file that --out names, checked by checkModelOut, or else name in a new folder under runs/.
func outFile(c *cli.Context, kind, name string) (string, error) {
	if path := c.String("out"); path != "" {
		return path, checkModelOut(c)
	}
	dir, err := newRunDir(kind)
	return filepath.Join(dir, name), err
}
