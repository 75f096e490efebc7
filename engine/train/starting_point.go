package train

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/nasgpu/nasgpu/engine/arch"
)

// A StartingPoint is what a job takes over from a network that was trained before.
// Jobs may share one, and its tensors with other starting points, so it must not change.
type StartingPoint struct {
	// Weights are tensors by name. Those that the network lacks are ignored, and its others start as usual.
	Weights arch.Values
	// Mean and Std, if not nil, normalise each channel's pixels, from 0 to 255, in place of the data's own.
	Mean, Std []float32
}

// has reports whether s, which may be nil, gives the tensor.
func (s *StartingPoint) has(tensor string) bool { return s != nil && s.Weights[tensor] != nil }

// check returns an error unless s gives some of net's tensors, each at its size.
func (s *StartingPoint) check(net *arch.Network) error {
	nodes, err := net.Resolve()
	if err != nil {
		return err
	}
	if c := net.Input.C; s.Mean != nil && (len(s.Mean) != c || len(s.Std) != c || !(slices.Min(s.Std) > 0)) {
		return fmt.Errorf("the starting weights need a mean and a positive deviation for each of %d channels", c)
	}
	shared := false
	for _, t := range nodes.Tensors() {
		values, ok := s.Weights[t.Name]
		if ok && len(values) != t.Len() {
			return fmt.Errorf("tensor %q of the starting weights has %d values, but the network needs %d",
				t.Name, len(values), t.Len())
		}
		shared = shared || ok
	}
	if !shared {
		return errors.New("the starting weights are of another network: they have none of this one's tensors")
	}
	return nil
}

// digest identifies the weights.
func (s *StartingPoint) digest() string {
	h := sha256.New()
	var buffer []byte
	for _, name := range slices.Sorted(maps.Keys(s.Weights)) {
		buffer = fmt.Appendf(buffer[:0], "%q %d\n", name, len(s.Weights[name]))
		for _, v := range s.Weights[name] {
			buffer = binary.LittleEndian.AppendUint32(buffer, math.Float32bits(v))
		}
		h.Write(buffer)
	}
	return hex.EncodeToString(h.Sum(nil))
}
