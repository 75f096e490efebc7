package cluster

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/nasgpu/nasgpu/data"
)

// sharedData is the data set as workers get it.
type sharedData struct {
	set      data.Set
	file     file
	segments [][]byte // of its encoding
}

func shareData(set *data.Set) (*sharedData, error) {
	d := &sharedData{set: *set, file: file{Name: dataFile}}
	d.set.Name, d.set.Findings = "", data.Findings{} // so that the hash is of the content, wherever it lay
	var err error
	if d.segments, err = d.set.Encode(); err != nil {
		return nil, err
	}
	hash := sha256.New()
	for _, segment := range d.segments {
		hash.Write(segment)
		d.file.Size += int64(len(segment))
	}
	d.file.Hash = hex.EncodeToString(hash.Sum(nil))
	return d, nil
}

// part returns length bytes of the encoding from offset on, or fewer where a segment ends.
func (d *sharedData) part(offset, length int64) []byte {
	for _, segment := range d.segments {
		size := int64(len(segment))
		if offset < size {
			return segment[offset:min(offset+length, size)]
		}
		offset -= size
	}
	return nil
}
