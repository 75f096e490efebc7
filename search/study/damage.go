package study

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	sqlite3 "modernc.org/sqlite/lib"
)

// A contentError is about rows that SQLite can read, but that no search wrote.
type contentError struct{ error }

// explain says why the study in dir could not be read, and what to do.
func explain(dir string, err error) error {
	if errors.Is(err, ErrNotFound) {
		if exists(dir, lockFile) && firstOutput(dir) != "" {
			return damaged(dir, errors.New("it is empty or missing, though a search has written here"))
		}
		return fmt.Errorf("%w in %s; give the folder that `nasgpu search` wrote", err, dir)
	}
	switch code := resultCode(err); {
	case code == sqlite3.SQLITE_CORRUPT || code == sqlite3.SQLITE_NOTADB || errors.As(err, new(contentError)):
		return damaged(dir, err)
	case code == sqlite3.SQLITE_BUSY:
		return fmt.Errorf("reading the study in %s: %w; its search is suspended or slow in the middle of a write, "+
			"so let that go on and try again", dir, err)
	case code == sqlite3.SQLITE_READONLY:
		return fmt.Errorf("reading the study in %s: %w; its search was killed in the middle of a write, "+
			"so read it once with the right to write, or read a copy of the whole folder", dir, err)
	}
	return fmt.Errorf("reading the study in %s: %w", dir, err)
}

func damaged(dir string, cause error) error {
	remedy := "restore it from a copy, or search again in another folder"
	if exists(dir, ModelFile) {
		remedy += "; " + filepath.Join(dir, ModelFile) + " works without it"
	}
	return fmt.Errorf("%s is damaged: %w; %s", filepath.Join(dir, DatabaseFile), cause, remedy)
}

func exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}
