package search

import (
	"cmp"
	"fmt"
	"math"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/search/catalog"
	"github.com/nasgpu/nasgpu/search/method"
)

// A userNetwork is one of the user's own networks. It is stored, so a study outlives the file.
type userNetwork struct {
	Name    string
	Genome  string // if Network is nil
	Network *arch.Network
	Width   float64
	Input   arch.Shape `json:",omitzero"`
	Recipe  method.Recipe
}

func readUserNetwork(name string) (e userNetwork, err error) {
	e = userNetwork{Name: name, Genome: name, Width: 1}
	trial, err := catalog.FindTrial(name)
	switch {
	case err != nil:
		return e, err
	case trial == nil:
		e.Network, err = catalog.File(name)
		if e.Network != nil {
			e.Input = e.Network.Input
		}
		return e, err
	case trial.From != "":
		return e, fmt.Errorf("%s starts from pretrained weights; to search over those, give --from %s",
			name, trial.From)
	}
	e.Input, e.Recipe = trial.Input, trial.Recipe
	if _, unknown := catalog.Parse(trial.Genome); unknown != nil {
		e.Network = trial.Network
	} else {
		e.Genome, e.Width = trial.Genome, trial.Width
	}
	return e, nil
}

func (s *search) readUserNetworks() (networks []userNetwork, err error) {
	for _, name := range s.Arch {
		e, err := readUserNetwork(name)
		if err != nil {
			return nil, err
		}
		c := s.userCandidate(e)
		if _, err := s.network(c).Resolve(); err != nil {
			return nil, fmt.Errorf("%.80s on images of %v: %w", name, c.Input, err)
		}
		if _, fits := s.narrowToFit(c, s.costLimits()); !fits {
			return nil, fmt.Errorf("%.80s does not have %v at any width", name, s.costLimits())
		}
		networks = append(networks, e)
	}
	return networks, nil
}

// userCandidate returns a user network's candidate: at its own width, and as near to its own size as the data has.
func (s *search) userCandidate(e userNetwork) Candidate {
	c := Candidate{Width: cmp.Or(s.Width, e.Width), Input: s.problem.Input, Recipe: e.Recipe}
	c.Change = fmt.Sprintf("your network %.40s", e.Name)
	c.Genome = method.Layers{Name: e.Name, Of: e.Network}
	if e.Network == nil {
		c.Genome, _ = catalog.Parse(e.Genome) // readUserNetwork has parsed it.
	}
	if area := e.Input.H * e.Input.W; area > 0 {
		c.Input = s.nearestSize(int(math.Sqrt(float64(area))))
	}
	return c
}
