package container

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/nlpodyssey/safetensors"
)

// Decode fills in f's Header and Tensors from b, which must be of f's Kind and no newer than its Version.
// Version becomes that of b.
func (f *File) Decode(b []byte) error {
	meta, err := readMetadata(bytes.NewReader(b))
	if err != nil {
		return err
	}
	version, err := strconv.Atoi(meta[versionKey])
	switch {
	case Kind(meta[kindKey]) != f.Kind:
		return fmt.Errorf("its kind is %q, where %q is needed", meta[kindKey], f.Kind)
	case err != nil || version < 1:
		return damaged(fmt.Errorf("its format version is %q", meta[versionKey]))
	case version > f.Version:
		return fmt.Errorf("its format version is %d, but this nasgpu reads up to %d; upgrade nasgpu",
			version, f.Version)
	}
	views, err := readTensors(b, meta)
	if err != nil {
		return err
	}
	if err := json.Unmarshal([]byte(meta[headerKey]), f.Header); err != nil {
		return fmt.Errorf("damaged header: %w", err)
	}
	f.Version, f.Tensors = version, map[string]Tensor{}
	for name, v := range views {
		if v.DType() != safetensors.F32 {
			return fmt.Errorf("tensor %q is %v, not F32", name, v.DType())
		}
		f.Tensors[name] = decodeTensor(v)
	}
	return nil
}

// Verify returns an error unless b is a whole file, of any kind.
func Verify(b []byte) error {
	meta, err := readMetadata(bytes.NewReader(b))
	if err != nil {
		return err
	}
	_, err = readTensors(b, meta)
	return err
}

func damaged(cause error) error { return fmt.Errorf("%w (%w); copy it again", ErrDamaged, cause) }

// readMetadata reads the head of a file alone, which the safetensors package cannot.
func readMetadata(r io.Reader) (metadata, error) {
	var start [9]byte // the size of the head, and its first byte
	_, err := io.ReadFull(r, start[:])
	size := binary.LittleEndian.Uint64(start[:])
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return nil, fmt.Errorf("%w: it is empty, %w", ErrForeign, ErrDamaged)
	case err != nil:
		return nil, err
	case start == [9]byte{}: // as a power cut can leave a file
		return nil, fmt.Errorf("%w: it starts with zeros, so may be %w", ErrForeign, ErrDamaged)
	case size < 2 || size > maxHeader || start[8] != '{':
		return nil, ErrForeign
	}
	var head struct {
		Metadata metadata `json:"__metadata__"`
	}
	text := io.MultiReader(bytes.NewReader(start[8:]), io.LimitReader(r, int64(size)-1))
	if err := json.NewDecoder(text).Decode(&head); err != nil {
		return nil, damaged(err)
	}
	if head.Metadata[formatKey] != format {
		return nil, fmt.Errorf("%w: another program wrote this safetensors file", ErrForeign)
	}
	return head.Metadata, nil
}

// readTensors returns views into b, once they have matched the checksum.
func readTensors(b []byte, meta metadata) (map[string]safetensors.TensorView, error) {
	stored, err := safetensors.Deserialize(b)
	if err != nil {
		return nil, damaged(err)
	}
	views := map[string]safetensors.TensorView{}
	for _, named := range stored.Tensors() {
		views[named.Name] = named.TensorView
	}
	if want, ok := meta[checksumKey]; ok && checksum(meta, views) != want {
		return nil, damaged(errors.New("it does not match its checksum"))
	}
	return views, nil
}

func decodeTensor(v safetensors.TensorView) Tensor {
	raw := v.Data()
	t := Tensor{Values: make([]float32, len(raw)/4)}
	for i := range t.Values {
		t.Values[i] = math.Float32frombits(binary.LittleEndian.Uint32(raw[4*i:]))
	}
	for _, d := range v.Shape() {
		t.Dims = append(t.Dims, int(d))
	}
	return t
}
