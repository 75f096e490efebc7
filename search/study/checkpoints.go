package study

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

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
	return w.replace(path, content)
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
	return w.failed(renameio.WriteFile(path, content, 0o666, renameio.WithTempDir(filepath.Join(w.dir, checkpointDir))))
}

// Prune deletes every checkpoint that is not needed. Nothing may be writing one that needed rejects.
func (w *Writer) Prune(needed func(name string) bool) error {
	dir := filepath.Join(w.dir, checkpointDir)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	synced := false
	for _, e := range entries {
		if err != nil || needed(e.Name()) {
			continue
		}
		if !synced { // A power cut must not undo the records that made these files unnecessary.
			_, err = w.db.Exec(`PRAGMA wal_checkpoint(passive)`)
			synced = true
		}
		if err == nil {
			err = os.Remove(filepath.Join(dir, e.Name()))
		}
	}
	_ = os.Remove(dir) // fails unless it is empty
	return w.failed(err)
}

// Delete removes a checkpoint that no record depends on, if there is one.
func (w *Writer) Delete(name string) error {
	path, err := w.checkpoint(name)
	if err == nil {
		err = os.Remove(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return w.failed(err)
}
