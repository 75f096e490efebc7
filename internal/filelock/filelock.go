// Package filelock makes the locks by which processes, on one machine or several, keep out of each other's files.
package filelock

import (
	"os"

	"github.com/gofrs/flock"
)

// New returns a lock, not yet taken, on a file that it creates if need be.
//
// The file is opened for writing, which NFS demands of an exclusive lock. It must serve as nothing
// but the lock, because SMB refuses reads and writes of a locked file through any other descriptor.
func New(path string) *flock.Flock {
	return flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
}

// Held reports whether someone has the lock. It needs no right to write, and takes a shared lock for an instant.
func Held(path string) bool {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}
