package data

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// A role is the split that examples came in. Unsplit data is all for training.
type role int

const (
	trainRole role = iota
	valRole
	testRole
	roles
)

func (r role) String() string { return [...]string{"train", "val", "test"}[r] }

type digest = [sha256.Size]byte

// A pile is the examples of one role.
type pile struct {
	Examples
	names []string // each example's class, until Labels are numbered
	// digests identify the examples as stored, before any decoding or fitting that could vary between machines.
	digests []digest
}

// A source is data as it was given: fitted to one shape, but not yet split.
type source struct {
	shape   Shape
	piles   [roles]pile
	classes []string
	flip    bool
	Findings
}

func (s *source) note(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

// An array is labelled images that are stored at one shape.
type array struct {
	shape  Shape
	pixels []byte
	names  []string
}

// fromArrays fits each role's array to want. The source takes over their memory.
func fromArrays(ctx context.Context, arrays [roles]array, want Shape) (*source, error) {
	s := new(source)
	for r, a := range arrays {
		n := len(a.names)
		if n == 0 {
			continue
		}
		if s.shape == (Shape{}) {
			s.shape = defaultShape(want, a.shape)
			if s.shape != a.shape {
				s.note("images of %v are fitted to %v", a.shape, s.shape)
			}
		}
		p := pile{Examples: Examples{Pixels: a.pixels}, names: a.names, digests: make([]digest, n)}
		if a.shape != s.shape {
			if err := checkSize(n, s.shape); err != nil {
				return nil, err
			}
			p.Pixels = make([]byte, n*s.shape.Size())
		}
		err := parallel(ctx, n, func(i int) {
			stored := a.pixels[i*a.shape.Size():][:a.shape.Size()]
			p.digests[i] = sha256.Sum256(stored)
			if a.shape != s.shape {
				Fit(p.Pixels[i*s.shape.Size():], ToImage(stored, a.shape), s.shape)
			}
		})
		if err != nil {
			return nil, err
		}
		s.piles[r] = p
	}
	return s, nil
}

// number orders the class names and turns each example's name into a label.
func (s *source) number() {
	labels := map[string]int32{}
	for _, p := range s.piles {
		for _, name := range p.names {
			labels[name] = 0
		}
	}
	s.classes = slices.Sorted(maps.Keys(labels))
	values, numeric := map[string]float64{}, true
	for _, name := range s.classes {
		v, err := strconv.ParseFloat(name, 64)
		values[name], numeric = v, numeric && err == nil
	}
	if numeric {
		slices.SortStableFunc(s.classes, func(a, b string) int { return cmp.Compare(values[a], values[b]) })
	}
	for i, name := range s.classes {
		labels[name] = int32(i)
	}
	for r := range s.piles {
		p := &s.piles[r]
		p.Labels = make([]int32, len(p.names))
		for i, name := range p.names {
			p.Labels[i] = labels[name]
		}
		p.names = nil
	}
}

// hash identifies the content, whatever its files are called and whichever order they come in.
func (s *source) hash() string {
	h := sha256.New()
	for r, p := range s.piles {
		byClass := make([][]digest, len(s.classes))
		for i, label := range p.Labels {
			byClass[label] = append(byClass[label], p.digests[i])
		}
		for label, digests := range byClass {
			fmt.Fprintf(h, "%d %q %d\n", r, s.classes[label], len(digests))
			slices.SortFunc(digests, func(a, b digest) int { return bytes.Compare(a[:], b[:]) })
			for i := range digests {
				h.Write(digests[i][:])
			}
		}
	}
	return fmt.Sprintf("%x", h.Sum(nil))
}

// parallel calls do(0) to do(n-1) on all cores, unless ctx ends first.
func parallel(ctx context.Context, n int, do func(i int)) error {
	var group errgroup.Group
	var next atomic.Int64
	for range min(n, runtime.GOMAXPROCS(0)) {
		group.Go(func() error {
			for i := int(next.Add(1)) - 1; i < n && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				do(i)
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

// some lists the first few names for a message.
func some(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
