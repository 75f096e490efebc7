// Package container reads and writes the safetensors files that hold models and checkpoints.
//
// A file has float32 tensors and four metadata entries: "format" (always "nasgpu"),
// "kind", "version" (of that kind) and "header", a JSON object that the kind defines.
package container

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/google/renameio/v2"
	"github.com/nlpodyssey/safetensors"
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

// ErrForeign means that a file was not written by this program.
var ErrForeign = errors.New("not a nasgpu model file")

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

func (f *File) parts() (map[string]view, map[string]string, error) {
	header, err := json.Marshal(f.Header)
	if err != nil {
		return nil, nil, fmt.Errorf("encoding the %s header: %w", f.Kind, err)
	}
	views := make(map[string]view, len(f.Tensors))
	for name, t := range f.Tensors {
		views[name] = view{t}
	}
	return views, map[string]string{"format": format, "kind": string(f.Kind), "version": strconv.Itoa(f.Version), "header": string(header)}, nil
}

// Encode returns f as bytes. Equal files give equal bytes.
func (f *File) Encode() ([]byte, error) {
	views, metadata, err := f.parts()
	if err != nil {
		return nil, err
	}
	return safetensors.Serialize(views, metadata)
}

// Save writes f to path. The path holds its old contents or all of the new, whatever happens meanwhile.
func (f *File) Save(path string) error {
	views, metadata, err := f.parts()
	if err != nil {
		return err
	}
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666))
	if err == nil {
		defer pending.Cleanup() //nolint:errcheck // it only removes a file that a reported error left behind
		w := bufio.NewWriter(pending)
		if err = safetensors.SerializeToWriter(views, metadata, w); err == nil {
			err = w.Flush()
		}
	}
	if err == nil {
		err = pending.CloseAtomicallyReplace()
	}
	if err != nil {
		return fmt.Errorf("saving %s: %w", path, err)
	}
	return nil
}

// Decode fills in f's Header and Tensors from b, which must be of f's Kind and no newer than its Version.
// Version becomes that of b.
func (f *File) Decode(b []byte) error {
	metadata, err := readMetadata(bytes.NewReader(b))
	if err != nil {
		return err
	}
	version, err := strconv.Atoi(metadata["version"])
	switch {
	case Kind(metadata["kind"]) != f.Kind:
		return fmt.Errorf("its kind is %q, where %q is needed", metadata["kind"], f.Kind)
	case err != nil || version < 1:
		return fmt.Errorf("damaged: its format version is %q", metadata["version"])
	case version > f.Version:
		return fmt.Errorf("its format version is %d, but this nasgpu reads up to %d; upgrade nasgpu", version, f.Version)
	}
	stored, err := safetensors.Deserialize(b)
	if err != nil {
		return fmt.Errorf("truncated or damaged (%w); copy it again", err)
	}
	if err := json.Unmarshal([]byte(metadata["header"]), f.Header); err != nil {
		return fmt.Errorf("damaged header: %w", err)
	}
	f.Version, f.Tensors = version, map[string]Tensor{}
	for _, named := range stored.Tensors() {
		v := named.TensorView
		if v.DType() != safetensors.F32 {
			return fmt.Errorf("tensor %q is %v, not F32", named.Name, v.DType())
		}
		t, raw := Tensor{Values: make([]float32, v.DataLen()/4)}, v.Data()
		for i := range t.Values {
			t.Values[i] = math.Float32frombits(binary.LittleEndian.Uint32(raw[4*i:]))
		}
		for _, d := range v.Shape() {
			t.Dims = append(t.Dims, int(d))
		}
		f.Tensors[named.Name] = t
	}
	return nil
}

// Read returns the bytes of the file at path. It refuses a foreign file without reading all of it.
func Read(path string) ([]byte, error) {
	if _, err := KindOf(path); err != nil {
		return nil, err
	}
	return os.ReadFile(Locate(path))
}

// FileName is what a run's folder calls its model.
const FileName = "model.safetensors"

// Locate returns the model in the folder at path, if there is one, and otherwise path.
func Locate(path string) string {
	inside := filepath.Join(path, FileName)
	if _, err := os.Stat(inside); err == nil && path != "" {
		return inside
	}
	return path
}

// Load is Decode for the file at path.
func (f *File) Load(path string) error {
	b, err := Read(path)
	if err != nil {
		return err
	}
	if err := f.Decode(b); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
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

// KindOf returns the kind of the file at path, reading only its head. The error wraps ErrForeign if it has none.
func KindOf(path string) (Kind, error) {
	path = Locate(path)
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return "", fmt.Errorf("%s is a folder without a %s, so %w; if its search was stopped, nasgpu resume finishes it",
			path, FileName, ErrForeign)
	}
	metadata, err := readMetadata(file)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return Kind(metadata["kind"]), nil
}

// readMetadata reads the head of a file alone, which the safetensors package cannot.
func readMetadata(r io.Reader) (map[string]string, error) {
	var start [9]byte
	if _, err := io.ReadFull(r, start[:]); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("%w: it is empty or truncated", ErrForeign)
	} else if err != nil {
		return nil, err
	}
	size := binary.LittleEndian.Uint64(start[:])
	if size < 2 || size > maxHeader || start[8] != '{' {
		return nil, ErrForeign
	}
	var head struct {
		Metadata map[string]string `json:"__metadata__"`
	}
	text := io.MultiReader(bytes.NewReader(start[8:]), io.LimitReader(r, int64(size)-1))
	if err := json.NewDecoder(text).Decode(&head); err != nil {
		return nil, fmt.Errorf("truncated or damaged (%w); copy it again", err)
	}
	if head.Metadata["format"] != format {
		return nil, fmt.Errorf("%w: another program wrote this safetensors file", ErrForeign)
	}
	return head.Metadata, nil
}
