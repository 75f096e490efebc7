package cluster

import (
	"fmt"
	"os"
	"sync"
)

// A spool holds the one file that an attempt is reading or writing. It is on disk, so that
// the coordinator's memory does not grow with the number of slow transfers.
type spool struct {
	sync.Mutex
	file file
	temp *os.File // has no name, so even a killed process leaves nothing behind
}

func (s *spool) holds(f file) bool { return s.temp != nil && s.file == f }

// reset empties the spool for another file.
func (s *spool) reset(f file) error {
	s.close()
	temp, err := os.CreateTemp("", "nasgpu-spool-*")
	if err != nil {
		return err
	}
	s.file, s.temp = f, temp
	return os.Remove(temp.Name())
}

func (s *spool) close() {
	if s.temp != nil {
		s.temp.Close()
		s.temp = nil
	}
}

func (s *spool) write(part []byte, offset int64) error {
	_, err := s.temp.WriteAt(part, offset)
	if err != nil {
		s.close()
	}
	return err
}

func (s *spool) read(offset, length int64) ([]byte, error) {
	part := make([]byte, min(length, s.file.Size-offset))
	_, err := s.temp.ReadAt(part, offset)
	return part, err
}

func spoolFailure(err error) reply {
	return reply{Failed: fmt.Sprintf("%v; set the coordinator's TMPDIR to a folder with room for checkpoints", err)}
}
