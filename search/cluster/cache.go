package cluster

import (
	"encoding/hex"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// A cache keeps the most recently used files in a folder, named by their hashes. Several processes may
// share it without locks: a file that is half written or damaged does not match its name, and is a miss.
type cache struct {
	dir   string // none if empty
	files int
	bytes int64
}

func (c cache) get(f file) ([]byte, bool) {
	if _, err := hex.DecodeString(f.Hash); err != nil || c.dir == "" {
		return nil, false
	}
	path := filepath.Join(c.dir, f.Hash)
	content, err := os.ReadFile(path)
	if err != nil || describe(f.Name, content).Hash != f.Hash {
		return nil, false
	}
	_ = os.Chtimes(path, time.Time{}, time.Now())
	return content, true
}

// put stores the content that f describes. A failure only means that it must be fetched again.
func (c cache) put(f file, content []byte) error {
	if c.dir == "" || f.Size > c.bytes {
		return nil
	}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	c.makeRoom(f.Size)
	path := filepath.Join(c.dir, f.Hash)
	err := os.WriteFile(path, content, 0o600)
	if err != nil {
		os.Remove(path)
	}
	return err
}

func (c cache) makeRoom(bytes int64) {
	entries, _ := os.ReadDir(c.dir)
	var files []fs.FileInfo
	for _, e := range entries {
		if info, err := e.Info(); err == nil && len(e.Name()) == 64 {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for i, f := range files {
		if bytes += f.Size(); bytes > c.bytes || i+1 >= c.files {
			os.Remove(filepath.Join(c.dir, f.Name()))
		}
	}
}
