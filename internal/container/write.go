package container

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"strconv"

	"github.com/google/renameio/v2"
	"github.com/nlpodyssey/safetensors"
)

// Encode returns f as bytes. Equal files give equal bytes.
func (f *File) Encode() ([]byte, error) {
	views, meta, err := f.parts()
	if err != nil {
		return nil, err
	}
	return safetensors.Serialize(views, meta)
}

// Save writes f to path. The path holds its old contents or all of the new, whatever happens meanwhile.
func (f *File) Save(path string) error {
	if err := f.save(path); err != nil {
		return fmt.Errorf("saving %s: %w", path, err)
	}
	return nil
}

func (f *File) save(path string) error {
	views, meta, err := f.parts()
	if err != nil {
		return err
	}
	pending, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666))
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // it only removes a file that a reported error left behind
	w := bufio.NewWriter(pending)
	if err := safetensors.SerializeToWriter(views, meta, w); err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

func (f *File) parts() (map[string]view, metadata, error) {
	header, err := json.Marshal(f.Header)
	if err != nil {
		return nil, nil, fmt.Errorf("encoding the %s header: %w", f.Kind, err)
	}
	views := make(map[string]view, len(f.Tensors))
	for name, t := range f.Tensors {
		views[name] = view{t}
	}
	meta := metadata{
		formatKey:  format,
		kindKey:    string(f.Kind),
		versionKey: strconv.Itoa(f.Version),
		headerKey:  string(header),
	}
	meta[checksumKey] = checksum(meta, views)
	return views, meta, nil
}

// view encodes a tensor only when its turn comes, so that writing holds one at a time.
type view struct{ Tensor }

func (v view) DType() safetensors.DType { return safetensors.F32 }
func (v view) DataLen() uint64          { return 4 * uint64(len(v.Values)) }

func (v view) Shape() []uint64 {
	shape := make([]uint64, len(v.Dims))
	for i, d := range v.Dims {
		shape[i] = uint64(d)
	}
	return shape
}

func (v view) Data() []byte {
	b := make([]byte, v.DataLen())
	for i, x := range v.Values {
		binary.LittleEndian.PutUint32(b[4*i:], math.Float32bits(x))
	}
	return b
}
