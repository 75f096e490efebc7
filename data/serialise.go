package data

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/nasgpu/nasgpu/data/internal/raster"
)

const wireVersion = 2

// A wireHeader is the line of JSON that comes before the pixels.
type wireHeader struct {
	Version    int
	Set        *Set
	Labels     []int32
	Train, Val int
}

// Encode returns the set, without Examples.Files, for Decode to read on another machine.
// The encoding is the segments one after another. They share the set's pixels.
func (s *Set) Encode() (segments [][]byte, err error) {
	all := s.All()
	header, err := json.Marshal(wireHeader{wireVersion, s, all.Labels, s.Train.Len(), s.Val.Len()})
	if err != nil {
		return nil, err
	}
	return append([][]byte{append(header, '\n'), all.Pixels}, s.smaller...), nil
}

// Decode reads a set that Encode returned.
func Decode(r io.Reader) (*Set, error) {
	buffered := bufio.NewReader(r)
	line, err := buffered.ReadBytes('\n')
	if err != nil {
		return nil, fmt.Errorf("encoded data set: %w", raster.CutShort(err))
	}
	var h wireHeader
	err = json.Unmarshal(line, &h)
	if h.Version > wireVersion {
		return nil, fmt.Errorf("the data set was encoded by a newer nasgpu (format %d, not %d); upgrade",
			h.Version, wireVersion)
	}
	if err != nil || !h.valid() {
		return nil, errors.New("not an encoded data set")
	}
	size := h.Set.Shape.Size()
	for _, shape := range h.Set.Smaller {
		size += shape.Size()
	}
	pixels := make([]byte, len(h.Labels)*size)
	if err := readAll(buffered, pixels); err != nil {
		return nil, fmt.Errorf("encoded data set: %w", err)
	}
	take := func(shape Shape) (taken []byte) {
		n := len(h.Labels) * shape.Size()
		taken, pixels = pixels[:n:n], pixels[n:]
		return taken
	}
	h.Set.divide(Examples{Pixels: take(h.Set.Shape), Labels: h.Labels}, h.Train, h.Val)
	for _, shape := range h.Set.Smaller {
		h.Set.smaller = append(h.Set.smaller, take(shape))
	}
	return h.Set, nil
}

func (h wireHeader) valid() bool {
	n := len(h.Labels)
	unsound := func(s Shape) bool { return checkSize(n, s) != nil }
	return h.Version == wireVersion && h.Set != nil && !unsound(h.Set.Shape) &&
		!slices.ContainsFunc(h.Set.Smaller, unsound) &&
		min(h.Train, h.Val) > 0 && h.Train < n-h.Val &&
		slices.Min(h.Labels) >= 0 &&
		int(slices.Max(h.Labels)) < len(h.Set.Classes)
}
