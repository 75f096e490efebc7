package data

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
)

const wireVersion = 1

// A wireHeader is the line of JSON that comes before the three splits' pixels.
type wireHeader struct {
	Version int
	Set     *Set
	Labels  [roles][]int32
}

func (s *Set) splits() [roles]*Examples { return [roles]*Examples{&s.Train, &s.Val, &s.Test} }

// Encode writes the set, without its file names, for Decode to read on another machine.
func (s *Set) Encode(w io.Writer) error {
	if err := json.NewEncoder(w).Encode(wireHeader{wireVersion, s, [roles][]int32{s.Train.Labels, s.Val.Labels, s.Test.Labels}}); err != nil {
		return err
	}
	for _, e := range s.splits() {
		if _, err := w.Write(e.Pixels); err != nil {
			return err
		}
	}
	return nil
}

// Decode reads a set that Encode wrote.
func Decode(r io.Reader) (*Set, error) {
	buffered := bufio.NewReader(r)
	line, err := buffered.ReadBytes('\n')
	if err != nil {
		return nil, fmt.Errorf("encoded data set: %w", cutShort(err))
	}
	h := wireHeader{Set: new(Set)}
	err = json.Unmarshal(line, &h)
	if h.Version > wireVersion {
		return nil, fmt.Errorf("the data set was encoded by a newer nasgpu (format %d, not %d); upgrade", h.Version, wireVersion)
	}
	if err != nil || h.Version < 1 || h.Set == nil {
		return nil, fmt.Errorf("not an encoded data set")
	}
	for r, e := range h.Set.splits() {
		e.Labels = h.Labels[r]
		for _, label := range e.Labels {
			if label < 0 || int(label) >= len(h.Set.Classes) {
				return nil, fmt.Errorf("encoded data set: label %d is not one of its %d classes", label, len(h.Set.Classes))
			}
		}
		if err := checkSize(e.Len(), h.Set.Shape); err != nil {
			return nil, fmt.Errorf("encoded data set: %w", err)
		}
		e.Pixels = make([]byte, e.Len()*h.Set.Shape.Size())
		if _, err := io.ReadFull(buffered, e.Pixels); err != nil {
			return nil, fmt.Errorf("encoded data set: %w", cutShort(err))
		}
	}
	return h.Set, atEnd(buffered)
}
