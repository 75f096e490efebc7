package hub

import (
	"errors"
	"fmt"
	"strings"
)

var (
	// ErrNotFound means that the hub has no such model or file, or does not show it to this user.
	ErrNotFound = errors.New("not found on the hub")
	// ErrChecksum means that a file is not the one that the hub has published.
	ErrChecksum = errors.New("wrong checksum")
)

// An OfflineError means that files are not in the cache and the hub cannot, or may not, be reached.
type OfflineError struct {
	Model string
	Files []string // to copy from a machine that is online
	Cause error
}

func (e *OfflineError) Error() string {
	return fmt.Sprintf("cannot download %s (%v); copy %s from %s/%s into a folder, and name that folder instead",
		e.Model, e.Cause, strings.Join(e.Files, ", "), DefaultEndpoint, e.Model)
}

func (e *OfflineError) Unwrap() error { return e.Cause }
