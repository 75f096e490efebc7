package cpu

import "golang.org/x/sys/unix"

// allocate returns zeroed pages outside Go's heap, so that release gives them back at once.
func allocate(bytes int) ([]byte, error) {
	pages, err := unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err == nil {
		_ = unix.Madvise(pages, unix.MADV_HUGEPAGE) // small pages are only slower
	}
	return pages, err
}

func release(pages []byte) error { return unix.Munmap(pages) }
