// Package store gives the files of a folder or an archive in one way.
package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// A Store is a tree of files, without the hidden ones. Several goroutines may read it.
type Store struct {
	Name   string   // where it lies, for messages
	Paths  []string // inside it, with slashes
	Faults []string // "path: cause" for each folder that could not be listed
	Hidden []string // an archive's files that are not in Paths

	open  func(path string) (*File, error)
	close func() error
}

// A File is an open file.
type File struct {
	io.Reader
	Size int64
	// Stamp returns a text that changes whenever the content does, or "" if there is none.
	Stamp func() string
	close func() error
}

// Close closes the file.
func (f *File) Close() error {
	if f.close == nil {
		return nil
	}
	return f.close()
}

// Bytes returns the content, unless it is longer than limit.
func (f *File) Bytes(limit int64) ([]byte, error) {
	if f.Size > limit {
		return nil, fmt.Errorf("the file is over the limit of %d MiB", limit>>20)
	}
	content := make([]byte, f.Size)
	_, err := io.ReadFull(f, content)
	if checked, ok := f.Reader.(zipMember); ok && err == nil {
		_, err = io.Copy(io.Discard, checked) // Its checksum is verified at the end.
	}
	return content, err
}

// Start returns up to n of the first bytes.
func (f *File) Start(n int) []byte {
	start := make([]byte, n)
	n, _ = io.ReadFull(f, start)
	return start[:n]
}

// At returns the content for reading in any order. A member of a zip archive is unpacked into memory for that.
func (f *File) At() (io.ReaderAt, error) {
	if at, ok := f.Reader.(io.ReaderAt); ok {
		return at, nil
	}
	content, err := f.Bytes(maxNested)
	return bytes.NewReader(content), err
}

const maxNested = 4 << 30

// Open opens one of the Paths. Its errors do not name it.
func (s *Store) Open(path string) (*File, error) { return s.open(path) }

// With gives use one of the Paths, and names that in any error.
func (s *Store) With(path string, use func(*File) error) error {
	f, err := s.Open(path)
	if err == nil {
		err = errors.Join(use(f), f.Close())
	}
	if err != nil {
		return &namedError{path, err}
	}
	return nil
}

type namedError struct {
	path string
	err  error
}

func (e *namedError) Error() string { return e.path + ": " + e.err.Error() }
func (e *namedError) Unwrap() error { return e.err }

// WithoutName returns an error of With's without its path, if that is the one given.
func WithoutName(err error, path string) error {
	if named, ok := errors.AsType[*namedError](err); ok && named.path == path {
		return named.err
	}
	return err
}

// Close frees what an archive holds.
func (s *Store) Close() error {
	if s.close == nil {
		return nil
	}
	return s.close()
}

// Locate returns how to name one of the Paths to a user.
func (s *Store) Locate(path string) string { return filepath.Join(s.Name, path) }

// Top returns the names of the files and the folders at the top.
func (s *Store) Top() (files, folders []string) {
	for _, path := range s.Paths {
		if folder, _, nested := strings.Cut(path, "/"); !nested {
			files = append(files, path)
		} else if len(folders) == 0 || folders[len(folders)-1] != folder {
			folders = append(folders, folder)
		}
	}
	slices.Sort(folders)
	return files, slices.Compact(folders)
}

// Sub returns one of the top folders. It needs no closing.
func (s *Store) Sub(folder string) *Store {
	sub := &Store{Name: s.Locate(folder), Faults: s.Faults}
	sub.open = func(path string) (*File, error) { return s.open(folder + "/" + path) }
	prefix := folder + "/"
	for _, path := range s.Paths {
		if rest, ok := strings.CutPrefix(path, prefix); ok {
			sub.Paths = append(sub.Paths, rest)
		}
	}
	return sub
}

// Embedded returns the files of one folder that is built into the program.
func Embedded(files fs.FS, dir string) *Store {
	s := &Store{open: func(path string) (*File, error) {
		content, err := fs.ReadFile(files, dir+"/"+path)
		return &File{Reader: bytes.NewReader(content), Size: int64(len(content)), Stamp: noStamp}, err
	}}
	entries, _ := fs.ReadDir(files, dir) // An empty store says that it holds nothing.
	for _, e := range entries {
		s.Paths = append(s.Paths, e.Name())
	}
	return s
}

func noStamp() string { return "" }

// WithoutPath returns the cause of an error about a file.
func WithoutPath(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}
