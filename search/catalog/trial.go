package catalog

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/search/study"
)

// A Trial is one trial of a study, with its Input and Network filled in.
type Trial struct {
	study.Trial
	Study *study.Study
}

// FindTrial returns the trial that arg names as DIR:ID. It returns nil if arg is a file, or DIR holds no study.
func FindTrial(arg string) (*Trial, error) {
	colon := strings.LastIndex(arg, ":")
	if _, err := os.Stat(arg); err == nil || colon < 1 {
		return nil, nil
	}
	dir := arg[:colon]
	if _, err := os.Stat(filepath.Join(dir, study.DatabaseFile)); err != nil {
		return nil, nil //nolint:nilerr // It may be a genome.
	}
	s, err := study.Read(dir)
	if err != nil {
		return nil, err
	}
	id, err := strconv.Atoi(arg[colon+1:])
	if err != nil || id < 1 || id > len(s.Trials) {
		return nil, fmt.Errorf("the study in %s has no trial %q; its trials are 1 to %d",
			dir, arg[colon+1:], len(s.Trials))
	}
	t := &Trial{s.Trial(id), s}
	t.Input = cmp.Or(t.Input, s.Data.Shape)
	if t.Network, err = NetworkOf(s, t.Trial); err != nil {
		return nil, fmt.Errorf("%s: %w", arg, err)
	}
	return t, nil
}

// NetworkOf returns a trial's network.
func NetworkOf(s *study.Study, t study.Trial) (*arch.Network, error) {
	if t.Network != nil {
		return t.Network, nil
	}
	return Decode(t.Genome, cmp.Or(t.Input, s.Data.Shape), len(s.Data.Classes), t.Width)
}

// resolve is Resolve for a trial. The width multiplies its own.
func (t *Trial) resolve(input arch.Shape, classes int, width float64) (*arch.Network, error) {
	input, classes = cmp.Or(input, t.Input), cmp.Or(classes, t.Network.Classes)
	if _, err := Parse(t.Genome); err == nil {
		return Decode(t.Genome, input, classes, t.Width*width)
	}
	net := t.Network.Fit(input, classes, width)
	_, err := net.Resolve()
	return net, err
}
