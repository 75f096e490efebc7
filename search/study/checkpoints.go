package study

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

func (w *Writer) checkpoint(name string) (string, error) {
	if !filepath.IsLocal(name) || filepath.Base(name) != name {
		return "", fmt.Errorf("%q is not the name of a checkpoint", name)
	}
	return filepath.Join(w.dir, checkpointDir, name), nil
}

// Get returns a checkpoint, or an error that wraps fs.ErrNotExist.
func (w *Writer) Get(name string) ([]byte, error) {
	path, err := w.checkpoint(name)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// Put stores a checkpoint, whole or not at all.
func (w *Writer) Put(name string, content []byte) error {
	path, err := w.checkpoint(name)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return w.failed(err)
	}
	if _, err := w.queue.tryCommit(); err != nil { // A run that goes on from it will not report its curve again.
		return w.failed(err)
	}
	if err := w.replace(path, content); err != nil {
		return err
	}
	w.queue.confirm()
	return nil
}

// FrontFile names the place'th model of a front, counted from 1.
func FrontFile(place int) string { return filepath.Join(frontDir, fmt.Sprint(place, ".safetensors")) }

// PutModel writes ModelFile or a FrontFile, whole or not at all.
func (w *Writer) PutModel(name string, content []byte) error {
	path := filepath.Join(w.dir, name)
	for _, dir := range []string{filepath.Join(w.dir, checkpointDir), filepath.Dir(path)} {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return w.failed(err)
		}
	}
	return w.replace(path, content)
}

// replace writes by way of the checkpoints' folder, where Prune clears away what a killed process leaves.
func (w *Writer) replace(path string, content []byte) error {
	tempDir := renameio.WithTempDir(filepath.Join(w.dir, checkpointDir))
	return w.failed(renameio.WriteFile(path, content, 0o666, tempDir))
}

// Prune deletes every checkpoint that is not needed. Nothing may be writing one that needed rejects.
func (w *Writer) Prune(needed func(name string) bool) error {
	dir := filepath.Join(w.dir, checkpointDir)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var unneeded []string
	for _, e := range entries {
		if !needed(e.Name()) {
			unneeded = append(unneeded, filepath.Join(dir, e.Name()))
		}
	}
	if err == nil && len(unneeded) > 0 {
		err = w.remove(unneeded)
	}
	_ = os.Remove(dir) // fails unless it is empty
	return w.failed(err)
}

// Delete removes a checkpoint, if there is one, once the records so far are on disk. It does not wait for that.
func (w *Writer) Delete(name string) error {
	path, err := w.checkpoint(name)
	if err != nil {
		return err
	}
	w.queue.deleteAfterCommit(path)
	return nil
}

// remove deletes files once the records that made them unnecessary are on disk. Until then it leaves them to Prune.
func (w *Writer) remove(paths []string) error {
	if committed, err := w.queue.tryCommit(); !committed {
		return err
	}
	for _, path := range paths {
		// NFS renames a deleted file that is still open, and is then too busy to delete that.
		err := os.Remove(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.EBUSY) {
			return err
		}
	}
	return nil
}
