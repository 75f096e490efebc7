package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
)

const (
	spoolMemory = 256 << 20
	maxSpool    = 256 << 30
)

// A Spool keeps files that can only be read in order, so that they can be read in any order.
// The first are held in memory, and the rest in a temporary file that has no name. The zero Spool is empty.
type Spool struct {
	inMemory, inFile int64
	file             *os.File
}

// Add takes size bytes from r, and returns what opens them.
func (s *Spool) Add(r io.Reader, size int64) (func() (*File, error), error) {
	if size <= spoolMemory-s.inMemory {
		s.inMemory += size
		content := make([]byte, size)
		_, err := io.ReadFull(r, content)
		return section(bytes.NewReader(content), 0, size), err
	}
	if size > maxSpool-s.inFile {
		return nil, fmt.Errorf("it is over the limit of %d GiB; unpack it and give the folder", maxSpool>>30)
	}
	err := s.create()
	if err == nil {
		_, err = io.CopyN(s.file, r, size)
	}
	if _, ofDisk := errors.AsType[*os.PathError](err); ofDisk {
		return nil, fmt.Errorf("no room to read it in %s (%w); set TMPDIR to another folder",
			os.TempDir(), WithoutPath(err))
	}
	s.inFile += size
	return section(s.file, s.inFile-size, size), err
}

func (s *Spool) create() (err error) {
	if s.file != nil {
		return nil
	}
	if s.file, err = os.CreateTemp("", "nasgpu"); err != nil {
		return err
	}
	return os.Remove(s.file.Name()) // It lasts until it is closed, however the process ends.
}

// Close frees the temporary file.
func (s *Spool) Close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}
