package pretrained

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nlpodyssey/safetensors"
)

// A stateDict holds PyTorch's tensors by name.
type stateDict map[string]safetensors.TensorView

func parseStateDict(file []byte) (stateDict, error) {
	const headerStart = 8 // after its length
	switch {
	case bytes.HasPrefix(file, []byte("version https://git-lfs")):
		return nil, errors.New("it is a Git LFS pointer, not the weights; run git lfs pull")
	case len(file) <= headerStart:
		return nil, errors.New("it is empty or truncated; copy it again")
	case file[headerStart] != '{':
		return nil, errors.New("it is not a safetensors file")
	}
	stored, err := safetensors.Deserialize(file)
	if err != nil {
		return nil, fmt.Errorf("it is truncated or damaged (%w); copy it again", err)
	}
	state := stateDict{}
	for _, t := range stored.Tensors() {
		state[t.Name] = t.TensorView
	}
	return state, nil
}

func (s stateDict) has(name string) bool {
	_, ok := s[name]
	return ok
}

// dim returns the length of one of a tensor's axes, or 0 if there is none.
func (s stateDict) dim(name string, axis int) int {
	if shape := s[name].Shape(); axis < len(shape) {
		return int(min(shape[axis], math.MaxInt32))
	}
	return 0
}

// take removes a tensor, which must have these dimensions, and returns its values.
func (s stateDict) take(name string, dims ...int) ([]float32, error) {
	t, ok := s[name]
	if !ok {
		return nil, fmt.Errorf("tensor %q is missing", name)
	}
	delete(s, name)
	if !slices.EqualFunc(t.Shape(), dims, func(got uint64, want int) bool { return got == uint64(want) }) {
		return nil, fmt.Errorf("tensor %q has shape %v, where this network needs %v", name, t.Shape(), dims)
	}
	widen, ok := wideners[t.DType()]
	if !ok {
		return nil, fmt.Errorf("tensor %q is %v, not F32, F16 or BF16", name, t.DType())
	}
	raw, size := t.Data(), int(t.DType().Size())
	values := make([]float32, len(raw)/size)
	for i := range values {
		values[i] = widen(raw[i*size:])
		if finite := math.Abs(float64(values[i])) <= math.MaxFloat32; !finite {
			return nil, fmt.Errorf("tensor %q holds values that are not finite", name)
		}
	}
	return values, nil
}

// wideners read the value at the start of b, for each number format.
var wideners = map[safetensors.DType]func(b []byte) float32{
	safetensors.F32: func(b []byte) float32 { return math.Float32frombits(binary.LittleEndian.Uint32(b)) },
	safetensors.BF16: func(b []byte) float32 {
		return math.Float32frombits(uint32(binary.LittleEndian.Uint16(b)) << 16)
	},
	safetensors.F16: func(b []byte) float32 { return widenHalf(binary.LittleEndian.Uint16(b)) },
}

// widenHalf converts an IEEE half: a sign, 5 bits of exponent and 10 of fraction.
func widenHalf(half uint16) float32 {
	const exponentMask = 0x7c00
	if half&exponentMask == exponentMask {
		return float32(math.NaN()) // or infinite, which is refused alike
	}
	// In a float32's fields its bits stand for a value that is too small by the difference of the exponents' biases.
	return math.Float32frombits(uint32(half&0x8000)<<16|uint32(half&0x7fff)<<13) * (1 << (127 - 15))
}
