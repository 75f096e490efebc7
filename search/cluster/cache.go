package cluster

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// A cache keeps the most recently used files in a folder, named by their hashes. Several processes may share it
// without locks: all write the same bytes at the same offsets, and a damaged file does not match its name.
// A failure to write only means that the file must be fetched again.
type cache struct {
	dir      string // none if empty
	maxFiles int
	maxBytes int64
}

func isHash(name string) bool {
	sum, err := hex.DecodeString(name)
	return err == nil && len(sum) == sha256.Size
}

func (c cache) accepts(f file) bool { return c.dir != "" && isHash(f.Hash) && f.Size <= c.maxBytes }

func (c cache) path(f file) string { return filepath.Join(c.dir, f.Hash) }

// read returns whatever is stored for f, unchecked.
func (c cache) read(f file) []byte {
	if !c.accepts(f) {
		return nil
	}
	content, _ := os.ReadFile(c.path(f))
	return content
}

// get returns f if it is there whole.
func (c cache) get(f file) ([]byte, bool) {
	content := c.read(f)
	if !f.matches(content) {
		return nil, false
	}
	_ = os.Chtimes(c.path(f), time.Time{}, time.Now())
	return content, true
}

// prefix returns what an unfinished download has left of f. Only the whole can be checked.
func (c cache) prefix(f file) []byte {
	content := c.read(f)
	if int64(len(content)) >= f.Size {
		c.remove(f)
		return nil
	}
	return content
}

func (c cache) put(f file, content []byte) error {
	if err := c.reserve(f); err != nil {
		return err
	}
	return c.writeAt(f, content, 0)
}

// reserve makes room for f by evicting the least recently used of the other files.
func (c cache) reserve(f file) error {
	if !c.accepts(f) {
		return nil
	}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	entries, _ := os.ReadDir(c.dir)
	var others []fs.FileInfo
	for _, e := range entries {
		if info, err := e.Info(); err == nil && isHash(e.Name()) && e.Name() != f.Hash {
			others = append(others, info)
		}
	}
	slices.SortFunc(others, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	files, bytes := 1, f.Size
	for _, other := range others {
		files++
		bytes += other.Size()
		if files > c.maxFiles || bytes > c.maxBytes {
			os.Remove(filepath.Join(c.dir, other.Name()))
		}
	}
	return nil
}

// writeAt stores a part of a file that has been reserved.
func (c cache) writeAt(f file, part []byte, offset int64) error {
	if !c.accepts(f) {
		return nil
	}
	out, err := os.OpenFile(c.path(f), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = out.WriteAt(part, offset)
	if err = errors.Join(err, out.Close()); err != nil {
		c.remove(f) // The disk may be full.
	}
	return err
}

func (c cache) remove(f file) {
	if c.accepts(f) {
		os.Remove(c.path(f))
	}
}
