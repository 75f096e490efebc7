package pbil

import (
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/nasgpu/nasgpu/engine/arch"
)

// Prefix starts the text of every genome.
const Prefix = "pbil:"

// Paper is the text of the paper's best individual.
const Paper = Prefix + "01010100001010011001000101011101010111101101111110001001010"

// MaxStride is the largest stride of a stem.
const MaxStride = 64

// A Form is the part of a network that the bits leave open. The zero Form is the paper's.
type Form struct {
	// Stride is how much the stem shrinks the image: a power of two, with one convolution for each halving.
	Stride int `json:"stride,omitempty"`
	// Global ends the network with a global average and one dense layer, in place of flattening and two.
	Global bool `json:"global,omitempty"`
}

// Check reports a stride that is out of range.
func (f Form) Check() error {
	if f.Stride < 0 || f.Stride > MaxStride || bits.OnesCount(uint(f.Stride)) > 1 {
		return fmt.Errorf("the stem's stride must be a power of two from 1 to %d, not %d", MaxStride, f.Stride)
	}
	return nil
}

func (f Form) text() string {
	text := ""
	if f.Stride > 1 {
		text = fmt.Sprintf("stride%d:", f.Stride)
	}
	if f.Global {
		text += "global:"
	}
	return text
}

// A Genome is a whole network. Its text is "pbil:" and the bits, with
// "strideN:" and "global:" between them where its form is not the paper's.
type Genome struct {
	Bits Bits
	Form Form
}

func (g Genome) String() string { return Prefix + g.Form.text() + g.Bits.String() }

// Parse reads a genome's text. Letter case and white space do not matter.
func Parse(text string) (Genome, error) {
	g, err := parse(strings.ToLower(strings.Join(strings.Fields(text), "")))
	if err != nil {
		return Genome{}, fmt.Errorf("PBIL genome: %w", err)
	}
	return g, nil
}

func parse(text string) (g Genome, err error) {
	rest, prefixed := strings.CutPrefix(text, Prefix)
	if !prefixed {
		return g, errors.New(`it must start with "pbil:"`)
	}
	words := strings.Split(rest, ":")
	for _, word := range words[:len(words)-1] {
		number, strided := strings.CutPrefix(word, "stride")
		if stride, err := strconv.Atoi(number); strided && err == nil && stride > 0 && g.Form.Stride == 0 {
			g.Form.Stride = stride
		} else if word == "global" && !g.Form.Global {
			g.Form.Global = true
		} else {
			return g, fmt.Errorf(`unexpected %.20q; before the bits may stand "strideN:" and "global:", once each`, word)
		}
	}
	digits := words[len(words)-1]
	for i, digit := range digits {
		if digit != '0' && digit != '1' {
			return g, fmt.Errorf("bit %d is %q; use 0 and 1", i+1, digit)
		}
	}
	if len(digits) != Length {
		return g, fmt.Errorf("it has %d bits, but needs %d", len(digits), Length)
	}
	for i := range g.Bits {
		g.Bits[i] = digits[i] == '1'
	}
	return g, g.Form.Check()
}

// Settings decodes the bits, with filter counts scaled by width.
func (g Genome) Settings(width float64) Settings {
	s := g.Bits.Decode()
	for i, filters := range s.Filters {
		s.Filters[i] = arch.Scale(filters, width)
	}
	return s
}

// Key describes the network at a width in a few words: the number of modules and their four branches.
// Two genomes have the same key exactly if they decode to the same network.
func (g Genome) Key(width float64) string {
	s := g.Settings(width)
	f, k := s.Filters, s.Kernels
	return fmt.Sprintf("%s%dx(a%d c1x%d | c%dx%d | c1x%d c%dx%d | c1x%d c%dx%d c%dx%d)",
		g.Form.text(), s.Modules, s.Pool, f[0], k[0], f[1], f[2], k[1], f[3], f[4], k[2], f[5], k[2], f[6])
}
