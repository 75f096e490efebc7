// Package catalog turns any of the ways to name an architecture into a network: a genome, an
// architecture JSON file, a model, a study's trial as DIR:ID, or "baseline", "residual" or "pbil-paper".
package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/model"
	"github.com/nasgpu/nasgpu/search/dna"
	"github.com/nasgpu/nasgpu/search/method"
	"github.com/nasgpu/nasgpu/search/pbil"
	"github.com/nasgpu/nasgpu/search/stages"
	"github.com/nasgpu/nasgpu/search/study"
)

// maxJSON limits an architecture file, at far more than arch.MaxLayers layers need.
const maxJSON = 16 << 20

var errUnknown = errors.New("not a genome or a known name")

// Resolve returns the checked network that arg names, for the given images and classes, with its
// channels scaled by width. Where input or classes is zero, a file keeps its own; failing that they
// are MNIST's. A width of zero means 1. A genome or name comes before a file that is called the same.
func Resolve(arg string, input arch.Shape, classes int, width float64) (*arch.Network, error) {
	width = cmp.Or(width, 1)
	if trial, err := FindTrial(arg); err != nil {
		return nil, err
	} else if trial != nil {
		return trial.resolve(input, classes, width)
	}
	mnist := arch.Network{Input: arch.Shape{H: 28, W: 28, C: 1}, Classes: 10}
	net, err := Decode(arg, cmp.Or(input, mnist.Input), cmp.Or(classes, mnist.Classes), width)
	if !errors.Is(err, errUnknown) {
		return net, err
	}
	if net, err = read(arg); err != nil {
		return nil, err
	}
	net = net.Fit(cmp.Or(input, net.Input, mnist.Input), cmp.Or(classes, net.Classes, mnist.Classes), width)
	if _, err := net.Resolve(); err != nil {
		return nil, fmt.Errorf("%s: %w", arg, err)
	}
	return net, nil
}

// Decode is Resolve for a genome or a name, with no defaults. It never opens a file.
func Decode(text string, input arch.Shape, classes int, width float64) (*arch.Network, error) {
	genome, err := Parse(text)
	if err != nil {
		return nil, err
	}
	net := genome.Network(input, classes, width)
	if _, err := net.Resolve(); err != nil {
		return nil, err
	}
	return net, nil
}

// A named is the genome of one of package arch's own networks.
type named struct {
	name  string
	build func(input arch.Shape, classes int, width float64) *arch.Network
}

func (n named) String() string { return n.name }

func (n named) Network(input arch.Shape, classes int, width float64) *arch.Network {
	return n.build(input, classes, width)
}

// Baseline is the genome of arch.Baseline.
func Baseline() method.Genome { return named{arch.BaselineName, arch.Baseline} }

// Parse reads a genome or a name.
func Parse(text string) (method.Genome, error) {
	switch name := strings.ToLower(strings.TrimSpace(text)); {
	case name == arch.ResidualName:
		return named{name, arch.Residual}, nil
	case name == arch.BaselineName:
		return Baseline(), nil
	case name == "pbil-paper":
		return pbil.Parse(pbil.Paper)
	case strings.HasPrefix(name, pbil.Prefix):
		return pbil.Parse(text)
	case strings.HasPrefix(name, dna.Prefix):
		return dna.Parse(text)
	case strings.HasPrefix(name, stages.Prefix):
		return stages.Parse(text)
	}
	return nil, fmt.Errorf("%.80q is %w", text, errUnknown)
}

// File returns the network in the file that arg names, or nil if arg is a genome or a name.
func File(arg string) (*arch.Network, error) {
	if _, err := Parse(arg); !errors.Is(err, errUnknown) {
		return nil, err
	}
	return read(arg)
}

// Layers describes a genome's network at a width in a few words. Any other text comes back as it is.
func Layers(text string, width float64) string {
	genome, err := Parse(text)
	if described, ok := genome.(interface{ Key(width float64) string }); ok && err == nil {
		return described.Key(width)
	}
	return text
}

// Describe is Layers for a trial, with its size and the way it is trained where it has its own.
func Describe(t study.Trial) string {
	text := Layers(t.Genome, t.Width)
	if t.Input != (arch.Shape{}) {
		text += fmt.Sprintf(" at %dx%d", t.Input.H, t.Input.W)
	}
	if t.Recipe != (method.Recipe{}) {
		text += fmt.Sprint("; ", t.Recipe)
	}
	return text
}

// Fields returns what the bits of a genome mean, if it is made of bits.
// Their values are those that some probabilities of each bit make likeliest.
func Fields(text string, probabilities []float64) []method.Field {
	if _, err := pbil.Parse(text); err != nil || len(probabilities) != pbil.Length {
		return nil
	}
	var likeliest pbil.Bits
	for i, p := range probabilities {
		likeliest[i] = p > 0.5
	}
	return likeliest.Fields()
}

func read(path string) (*arch.Network, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENAMETOOLONG) {
		return nil, fmt.Errorf(
			"no architecture %.80q, and no such file; give a genome (net:..., dna:... or pbil:...), "+
				"a JSON or model file, a trial as DIR:ID, baseline, residual or pbil-paper",
			path,
		)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxJSON+1))
	switch {
	case isSafetensors(text) || errors.Is(err, syscall.EISDIR): // Load explains a folder.
		m, err := model.Load(path)
		if err != nil {
			return nil, err
		}
		return m.Network, nil
	case err != nil:
		return nil, err
	case len(text) > maxJSON:
		return nil, fmt.Errorf("%s is not a model, and is past the limit of %d MiB for an architecture",
			path, maxJSON>>20)
	}
	net, err := arch.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return net, nil
}

// isSafetensors looks for a 64-bit length, whose upper half is zero, before a JSON header.
func isSafetensors(start []byte) bool {
	return len(start) > 8 && string(start[4:9]) == "\x00\x00\x00\x00{"
}
