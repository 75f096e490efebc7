package filelock

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// NFS refuses an exclusive lock with EBADF unless the descriptor can write: see flock(2).
func TestTheLockedFileIsOpenForWriting(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	path := filepath.Join(dir, "lock")
	lock := New(path)
	if locked, err := lock.TryLock(); !locked || !Held(path) {
		t.Fatalf("locked %v, held %v, %v", locked, Held(path), err)
	}
	var modes []string // A descriptor's link has the permissions that it was opened with.
	links, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range links {
		if target, _ := os.Readlink(link); target == path {
			info, _ := os.Lstat(link)
			modes = append(modes, info.Mode().Perm().String())
		}
	}
	if fmt.Sprint(modes) != "[-rwx------]" {
		t.Errorf("the file is open as %v", modes)
	}
	if err := lock.Close(); err != nil || Held(path) {
		t.Errorf("after Close: held %v, %v", Held(path), err)
	}
}
