// Package pooltest helps to test pools without a study.
package pooltest

import (
	"io/fs"
	"sync"
)

// Memory is a pool.Store. Its zero value is empty.
type Memory struct{ files sync.Map }

// Get returns a file.
func (m *Memory) Get(name string) ([]byte, error) {
	content, _ := m.files.Load(name)
	if content, ok := content.([]byte); ok {
		return content, nil
	}
	return nil, &fs.PathError{Op: "get", Path: name, Err: fs.ErrNotExist}
}

// Put stores a file.
func (m *Memory) Put(name string, content []byte) error {
	m.files.Store(name, content)
	return nil
}
