package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// ErrHidden is what Walk says of a hidden file or folder, which it does not enter.
var ErrHidden = errors.New("hidden")

// isHidden reports whether a name is clutter left by an operating system or tool.
func isHidden(name string) bool {
	switch strings.ToLower(name) {
	case "__macosx", "__pycache__", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin",
		"system volume information", "lost+found":
		return true
	}
	return strings.HasPrefix(name, ".")
}

// Folder lists the files at any depth in a folder.
func Folder(dir string) (*Store, error) {
	s := Files(dir)
	var failed error
	Walk(dir, func(path string, err error) bool {
		switch {
		case errors.Is(err, ErrHidden):
		case err != nil && path == dir:
			failed = err
		case err != nil:
			s.Faults = append(s.Faults, fmt.Sprintf("%s: %v", path, err))
		default:
			inside, _ := filepath.Rel(dir, path) // path begins with dir
			s.Paths = append(s.Paths, filepath.ToSlash(inside))
		}
		return true
	})
	return s, failed
}

// Files returns a store of just some files in a folder.
func Files(dir string, names ...string) *Store {
	return &Store{Name: dir, Paths: names, open: func(path string) (*File, error) {
		return OpenFile(filepath.Join(dir, path))
	}}
}

// OpenFile opens a regular file. Its errors do not name it.
func OpenFile(path string) (*File, error) {
	// Package os would set and clear O_NONBLOCK, and system calls are most of the cost of a small image.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, WithoutPath(err)
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New("not a regular file")
	}
	if err != nil {
		return nil, errors.Join(WithoutPath(err), f.Close())
	}
	return &File{Reader: f, Size: info.Size(), Stamp: func() string { return stamp(f) }, close: f.Close}, nil
}

// stamp includes the time of the last change to the inode, which, unlike the file's own, no program can set back.
func stamp(f *os.File) string {
	var info unix.Stat_t
	path, err := filepath.Abs(f.Name())
	if err != nil || unix.Fstat(int(f.Fd()), &info) != nil {
		return ""
	}
	return fmt.Sprintf("%q %d %d %d %d", path, info.Ino, info.Size, info.Mtim.Nano(), info.Ctim.Nano())
}

// Walk visits path if it is a file, and otherwise the files under it by name, until visit returns false.
// It follows links, but not back into a folder above.
func Walk(path string, visit func(path string, err error) bool) bool { return walk(path, nil, visit) }

func walk(path string, above []fs.FileInfo, visit func(string, error) bool) bool {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return visit(path, WithoutPath(err))
	}
	if slices.ContainsFunc(above, func(a fs.FileInfo) bool { return os.SameFile(a, info) }) {
		return true
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return visit(path, WithoutPath(err))
	}
	var folders []string
	for _, e := range entries {
		child, more := filepath.Join(path, e.Name()), true
		switch {
		case isHidden(e.Name()):
			more = visit(child, ErrHidden)
		case isFolder(child, e):
			folders = append(folders, child)
		default:
			more = visit(child, nil)
		}
		if !more {
			return false
		}
	}
	return !slices.ContainsFunc(folders, func(folder string) bool { return !walk(folder, append(above, info), visit) })
}

// isFolder takes a link for what it leads to. A broken one is a file, and is named when it cannot be read.
func isFolder(path string, e fs.DirEntry) bool {
	if e.Type()&fs.ModeSymlink == 0 {
		return e.IsDir()
	}
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
