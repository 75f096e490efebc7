// Package container reads and writes the safetensors files that hold models and checkpoints.
//
// A file has float32 tensors and five metadata entries: "format" (always "nasgpu"), "kind", "version" (of that kind),
// "header" (a JSON object that the kind defines) and "crc32". A file without the last is read unchecked.
package container

import (
	"errors"
	"fmt"
	"slices"
)

const (
	format    = "nasgpu"
	maxHeader = 100_000_000 // the limit that safetensors sets
)

// A Kind says what a file holds.
type Kind string

// The kinds.
const (
	Image      Kind = "image"
	PANN       Kind = "pann"
	Checkpoint Kind = "checkpoint"
)

var (
	// ErrForeign means that a file was not written by this program.
	ErrForeign = errors.New("not a nasgpu model file")
	// ErrDamaged means that a file no longer holds what was written to it.
	ErrDamaged = errors.New("truncated or damaged")
)

// A Tensor is a row-major array.
type Tensor struct {
	Dims   []int
	Values []float32
}

// A File is what one safetensors file holds.
type File struct {
	Kind    Kind
	Version int
	Header  any // stored as JSON; to read it, put a pointer here
	Tensors map[string]Tensor
}

// Values returns the named tensor, which must have exactly these dimensions.
func (f *File) Values(name string, dims ...int) ([]float32, error) {
	t, ok := f.Tensors[name]
	if !ok {
		return nil, fmt.Errorf("tensor %q is missing", name)
	}
	if !slices.Equal(t.Dims, dims) {
		return nil, fmt.Errorf("tensor %q has shape %v, not %v", name, t.Dims, dims)
	}
	return t.Values, nil
}

// metadata is what the head of a file says besides where its tensors lie.
type metadata map[string]string

// The keys of metadata.
const (
	formatKey   = "format"
	kindKey     = "kind"
	versionKey  = "version"
	headerKey   = "header"
	checksumKey = "crc32"
)
