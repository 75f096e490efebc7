// Package stages is the space of the default search: networks of a stem, stages and a head.
//
// A genome says only how a network differs from the baseline, so it suits images of any size. Each stage
// halves the map, and is a plain or residual run of convolutions, inverted residual blocks,
// a DNA chain with skips, or an Inception module.
package stages

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nasgpu/nasgpu/search/dna"
	"github.com/nasgpu/nasgpu/search/pbil"
)

// Prefix starts the text of every genome.
const Prefix = "net:"

// A Stem says whether the first layer halves the image.
type Stem string

// The stems.
const (
	BySize Stem = ""       // from 56x56 pixels up
	Fine   Stem = "fine"   // never
	Coarse Stem = "coarse" // always
)

// A Head turns the last map into logits.
type Head string

// The heads.
const (
	Max    Head = ""       // each channel's maximum
	Mean   Head = "mean"   // each channel's average
	Flat   Head = "flat"   // the whole map, which keeps position
	Hidden Head = "hidden" // the whole map, through a hidden dense layer
)

// A Kind is a kind of stage.
type Kind string

// The kinds.
const (
	Plain     Kind = "plain"
	Residual  Kind = "res"
	Inverted  Kind = "inv" // MobileNetV2's blocks: a 1x1 convolution widens, a depthwise one filters, and a 1x1 narrows
	Chain     Kind = "dna"
	Inception Kind = "pbil"
)

// Limits on a genome.
const (
	MaxDepth  = 6
	MaxKernel = 11
	MaxTaper  = 4
	// AllStages, as Genome.Cut, leaves a network of dense layers alone.
	AllStages = 9
)

// A Stage is a convolution and a pool, and then what its kind adds.
type Stage struct {
	Kind   Kind
	Kernel int        // of the first convolution; in a plain or residual stage, of all
	Depth  int        // convolutions in a plain or residual stage, and blocks in an inverted one
	Expand int        // how many times an inverted block widens its channels
	Chain  dna.Genome // its kernels and skips are used, but not its pools and channels
	Module pbil.Bits
}

// The places of a genome's stages. Early stands for all before the last two.
const (
	Early = iota
	Middle
	Last
	places
)

var placeNames = [places]string{"early", "middle", "last"}

// A Genome is a network at no particular width or size. Its text lists what differs from the baseline,
// as in "net:cut=1,last=plain2k5,head=flat".
type Genome struct {
	Stem    Stem
	Stages  [places]Stage
	Cut     int // stages that are left off the end
	Head    Head
	Dropout bool // before each dense layer

	Strided bool // a stage's first convolution halves the map, in place of a pool, at a quarter of the cost
	// Fit lets a network fill a cost limit: its channels follow the width in steps of 1 to 4, not in whole vectors.
	Fit bool
	// Taper, from -MaxTaper to MaxTaper, moves channels to the later stages, which trades multiply-adds for parameters.
	Taper int
}

// Baseline returns the genome of arch.Baseline.
func Baseline() Genome {
	plain, residual := Stage{Kind: Plain, Kernel: 3, Depth: 2}, Stage{Kind: Residual, Kernel: 3, Depth: 3}
	return Genome{Stages: [places]Stage{plain, residual, residual}}
}

func (s Stage) String() string {
	switch s.Kind {
	case Chain:
		return s.Chain.String()
	case Inception:
		return pbil.Genome{Bits: s.Module}.String()
	case Inverted:
		return fmt.Sprintf("%s%dk%dx%d", s.Kind, s.Depth, s.Kernel, s.Expand)
	default:
		return fmt.Sprintf("%s%dk%d", s.Kind, s.Depth, s.Kernel)
	}
}

func (g Genome) String() string { return Prefix + strings.Join(g.fields(Stage.String), ",") }

// Key describes the genome in a few words.
func (g Genome) Key(float64) string {
	fields := g.fields(func(s Stage) string {
		switch s.Kind {
		case Chain:
			return "dna(" + s.chainSummary() + ")"
		case Inception:
			return fmt.Sprint("inception", s.Module.Decode().Kernels)
		default:
			return s.String()
		}
	})
	if len(fields) == 0 {
		return "baseline"
	}
	return strings.Join(fields, " ")
}

func (g Genome) fields(describe func(Stage) string) (fields []string) {
	add := func(differs bool, name string, value any) {
		if differs {
			fields = append(fields, fmt.Sprint(name, "=", value))
		}
	}
	add(g.Stem != BySize, "stem", g.Stem)
	for place, s := range g.Stages {
		add(s.String() != Baseline().Stages[place].String(), placeNames[place], describe(s))
	}
	add(g.Cut > 0, "cut", g.Cut)
	add(g.Head != Max, "head", g.Head)
	add(g.Dropout, "dropout", "on")
	add(g.Strided, "strided", "on")
	add(g.Taper != 0, "taper", g.Taper)
	add(g.Fit, "fit", "on")
	return fields
}

// Parse reads a genome's text. Letter case and white space do not matter.
func Parse(text string) (Genome, error) {
	rest, prefixed := strings.CutPrefix(strings.ToLower(strings.Join(strings.Fields(text), "")), Prefix)
	if !prefixed {
		return Genome{}, fmt.Errorf("a genome of stages must start with %q", Prefix)
	}
	g := Baseline()
	for _, field := range strings.FieldsFunc(rest, func(r rune) bool { return r == ',' }) {
		name, value, _ := strings.Cut(field, "=")
		if err := g.set(name, value); err != nil {
			return Genome{}, fmt.Errorf("in the genome, %.40q: %w", field, err)
		}
	}
	return g, nil
}

func (g *Genome) set(name, value string) (err error) {
	switch place := slices.Index(placeNames[:], name); {
	case place >= 0:
		g.Stages[place], err = parseStage(value)
	case name == "stem" && (Stem(value) == Fine || Stem(value) == Coarse):
		g.Stem = Stem(value)
	case name == "head" && slices.Contains([]Head{Mean, Flat, Hidden}, Head(value)):
		g.Head = Head(value)
	case name == "dropout" && value == "on":
		g.Dropout = true
	case name == "strided" && value == "on":
		g.Strided = true
	case name == "fit" && value == "on":
		g.Fit = true
	case name == "taper" && taperText.MatchString(value):
		g.Taper, err = strconv.Atoi(value)
	case name == "cut" && len(value) == 1 && value >= "0" && value <= "9":
		g.Cut, err = strconv.Atoi(value)
	default:
		err = errors.New("use stem=fine|coarse, early=STAGE, middle=STAGE, last=STAGE, cut=N, " +
			"head=mean|flat|hidden, taper=-4..4, dropout=on, strided=on or fit=on")
	}
	return err
}

var (
	runText   = regexp.MustCompile(`^(plain|res|inv)([1-6])k(1|3|5|7|9|11)(?:x([1-6]))?$`)
	taperText = regexp.MustCompile(`^-?[0-4]$`)
)

func parseStage(text string) (s Stage, err error) {
	switch match := runText.FindStringSubmatch(text); {
	case strings.HasPrefix(text, dna.Prefix):
		s = Stage{Kind: Chain, Kernel: 3}
		s.Chain, err = dna.Parse(text)
	case strings.HasPrefix(text, pbil.Prefix):
		var g pbil.Genome
		g, err = pbil.Parse(text)
		s = Stage{Kind: Inception, Kernel: 3, Module: g.Bits}
	case match != nil && (Kind(match[1]) == Inverted) == (match[4] != ""):
		s.Kind = Kind(match[1])
		s.Depth, _ = strconv.Atoi(match[2]) // The pattern admits only numbers.
		s.Kernel, _ = strconv.Atoi(match[3])
		s.Expand, _ = strconv.Atoi(match[4])
	default:
		err = fmt.Errorf(
			"a stage is a DNA or PBIL genome, or like plain2k3, res3k5 or inv2k3x4, "+
				"with up to %d layers and odd kernels up to %d",
			MaxDepth, MaxKernel,
		)
	}
	return s, err
}
