package data

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// hidden reports whether a name is clutter left by an operating system or tool.
func hidden(name string) bool {
	switch strings.ToLower(name) {
	case "__macosx", "__pycache__", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "system volume information", "lost+found":
		return true
	}
	return strings.HasPrefix(name, ".")
}

// isImage reports whether a name is that of a picture. Some of the kinds cannot
// be decoded; they are listed so that such files are named, not passed over.
func isImage(name string) bool {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif", ".pbm", ".pgm", ".ppm",
		".heic", ".heif", ".avif", ".jxl":
		return true
	}
	return false
}

// list returns the names in a folder that are not hidden, in order. Links count as what they lead to.
func list(dir string) (files, folders []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		kind := e.Type()
		if kind&fs.ModeSymlink != 0 {
			kind = 0 // a broken link is a file, and is named when it cannot be read
			if info, err := os.Stat(filepath.Join(dir, e.Name())); err == nil {
				kind = info.Mode()
			}
		}
		switch {
		case hidden(e.Name()):
		case kind.IsDir():
			folders = append(folders, e.Name())
		case kind.IsRegular():
			files = append(files, e.Name())
		}
	}
	return files, folders, withoutPath(err)
}

// walk visits every file under path that is not hidden. It follows links, but not back into a folder above.
func walk(path string, above []fs.FileInfo, visit func(string, error) bool) bool {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return visit(path, withoutPath(err))
	}
	if slices.ContainsFunc(above, func(a fs.FileInfo) bool { return os.SameFile(a, info) }) {
		return true
	}
	files, folders, err := list(path)
	if err != nil {
		return visit(path, err)
	}
	for _, name := range files {
		if !visit(filepath.Join(path, name), nil) {
			return false
		}
	}
	for _, name := range folders {
		if !walk(filepath.Join(path, name), append(above, info), visit) {
			return false
		}
	}
	return true
}

func withoutPath(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}
