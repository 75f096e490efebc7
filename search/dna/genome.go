package dna

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nasgpu/nasgpu/engine/arch"
)

// Prefix starts the text of every genome.
const Prefix = "dna:"

// The range of a genome's maximum depth. Below it every layer would pool; above it a tail would not fit its fragment.
const (
	MinDepth = poolCodes + 1
	MaxDepth = fragmentValues - 1
)

// A Genome is a chain of 1 to N strands that starts at position 0. Its text is "dna:N:" and the strands' letters.
type Genome struct {
	N       int // the maximum depth, which also sets the share of pooling layers: about 4 in N
	Strands []Strand
}

func checkDepth(n int) error {
	if n < MinDepth || n > MaxDepth {
		return fmt.Errorf("the maximum depth must be %d to %d, not %d", MinDepth, MaxDepth, n)
	}
	return nil
}

// Parse reads a genome's text. Letter case and white space do not matter.
func Parse(text string) (Genome, error) {
	g, err := parse(strings.ToUpper(strings.Join(strings.Fields(text), "")))
	if err != nil {
		return Genome{}, fmt.Errorf("DNA genome: %w", err)
	}
	return g, nil
}

func parse(text string) (g Genome, err error) {
	rest, prefixed := strings.CutPrefix(text, strings.ToUpper(Prefix))
	depth, letters, cut := strings.Cut(rest, ":")
	if g.N, err = strconv.Atoi(depth); err != nil || !prefixed || !cut {
		return g, errors.New(`it must start with "dna:N:", where N is the maximum depth`)
	}
	if err := checkDepth(g.N); err != nil {
		return g, err
	}
	for i, letter := range letters {
		if !strings.ContainsRune(alphabet, letter) {
			return g, fmt.Errorf("letter %d, in layer %d, is %q; use A, G, C and T", i+1, i/strandLetters, letter)
		}
	}
	if len(letters) == 0 || len(letters)%strandLetters != 0 {
		return g, fmt.Errorf("layer %d has %d of its %d letters", len(letters)/strandLetters,
			len(letters)%strandLetters, strandLetters)
	}
	if layers := len(letters) / strandLetters; layers > g.N {
		return g, fmt.Errorf("it has %d layers, but its maximum depth is %d", layers, g.N)
	}
	for i := range len(letters) / strandLetters {
		s := parseStrand(letters[i*strandLetters:])
		if s.Head != Fragment(i) {
			return g, fmt.Errorf("the head of layer %d is %v, but must be %v", i, s.Head, Fragment(i))
		}
		if tail := Fragment(i + 1).Complement(); s.Tail != tail {
			return g, fmt.Errorf("the tail of layer %d is %v, but must be %v to pair with the next head", i, s.Tail, tail)
		}
		g.Strands = append(g.Strands, s)
	}
	return g, nil
}

func (g Genome) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s%d:", Prefix, g.N)
	for _, s := range g.Strands {
		text.WriteString(s.String())
	}
	return text.String()
}

// Truncate returns the genome of g's first layers, at least one.
func (g Genome) Truncate(layers int) Genome {
	layers = min(max(layers, 1), len(g.Strands))
	return Genome{g.N, g.Strands[:layers:layers]}
}

// Layers decodes the strands, with channel counts scaled by width.
func (g Genome) Layers(width float64) []Layer {
	layers := make([]Layer, len(g.Strands))
	for i, s := range g.Strands {
		if layers[i] = s.Decode(g.N); !layers[i].Pool {
			layers[i].Channels = arch.Scale(layers[i].Channels, width)
		}
	}
	return layers
}

// Key describes the layers at a width in a few words, such as "c3x32 p2 c5x64+0".
// Two genomes have the same key exactly if they decode to the same layers.
func (g Genome) Key(width float64) string {
	var words []string
	for _, l := range g.Layers(width) {
		word := fmt.Sprintf("c%dx%d", l.Kernel, l.Channels)
		if l.Pool {
			word = fmt.Sprintf("p%d", l.Kernel)
		}
		if l.Skip != NoSkip {
			word += fmt.Sprintf("+%d", l.Skip)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}
