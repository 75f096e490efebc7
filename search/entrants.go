package search

import (
	"cmp"
	"fmt"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/search/catalog"
	"github.com/nasgpu/nasgpu/search/method"
)

// An entrant is one of the user's own networks. It is stored, so a study outlives the file.
type entrant struct {
	Name    string
	Network *arch.Network // nil for a genome or a name
}

func (s *search) readEntrants() (entrants []entrant, err error) {
	for _, name := range s.Arch {
		e := entrant{Name: name}
		if e.Network, err = catalog.File(name); err != nil {
			return nil, err
		}
		c := s.entered(e)
		if _, err := s.network(c).Resolve(); err != nil {
			return nil, fmt.Errorf("%.80s on images of %v: %w", name, c.Input, err)
		}
		if _, fits := s.narrowed(c); !fits {
			return nil, fmt.Errorf("%.80s does not have %v at any width", name, s.limits())
		}
		entrants = append(entrants, e)
	}
	return entrants, nil
}

// entered returns an entrant's candidate: at its own width, and as near to its own size as the data has.
func (s *search) entered(e entrant) Candidate {
	c := Candidate{Width: cmp.Or(s.Width, 1), Input: s.problem.Input, Change: fmt.Sprintf("your network %.40s", e.Name)}
	if e.Network == nil {
		c.Genome, _ = catalog.Parse(e.Name) // catalog.File has parsed it.
		return c
	}
	c.Genome = method.Layers{Name: e.Name, Of: e.Network}
	if in := e.Network.Input; in.H > 0 {
		c.Input = s.nearestSize((in.H + in.W) / 2)
	}
	return c
}
