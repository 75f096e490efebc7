package data

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

const wireVersion = 1

// A wireHeader is the line of JSON that comes before the pixels.
type wireHeader struct {
	Version    int
	Set        *Set
	Labels     []int32
	Train, Val int
}

// Encode writes the set, without Examples.Files, for Decode to read on another machine.
func (s *Set) Encode(w io.Writer) error {
	all := s.All()
	if err := json.NewEncoder(w).Encode(wireHeader{wireVersion, s, all.Labels, s.Train.Len(), s.Val.Len()}); err != nil {
		return err
	}
	_, err := w.Write(all.Pixels)
	return err
}

// Decode reads a set that Encode wrote.
func Decode(r io.Reader) (*Set, error) {
	buffered := bufio.NewReader(r)
	line, err := buffered.ReadBytes('\n')
	if err != nil {
		return nil, fmt.Errorf("encoded data set: %w", cutShort(err))
	}
	var h wireHeader
	err = json.Unmarshal(line, &h)
	if h.Version > wireVersion {
		return nil, fmt.Errorf("the data set was encoded by a newer nasgpu (format %d, not %d); upgrade", h.Version, wireVersion)
	}
	if err != nil || !h.valid() {
		return nil, errors.New("not an encoded data set")
	}
	all := Examples{Pixels: make([]byte, len(h.Labels)*h.Set.Shape.Size()), Labels: h.Labels}
	if err := readAll(buffered, all.Pixels); err != nil {
		return nil, fmt.Errorf("encoded data set: %w", err)
	}
	h.Set.divide(all, h.Train, h.Val)
	return h.Set, nil
}

func (h wireHeader) valid() bool {
	n := len(h.Labels)
	return h.Version == wireVersion && h.Set != nil && checkSize(n, h.Set.Shape) == nil &&
		min(h.Train, h.Val) > 0 && h.Train < n-h.Val &&
		slices.Min(h.Labels) >= 0 && int(slices.Max(h.Labels)) < len(h.Set.Classes)
}
