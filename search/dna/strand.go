// Package dna encodes networks as strands of DNA and mixes random strands into
// whole genomes, as the DNA computing search does. It touches no tensors.
//
// A fragment is five of the letters A, G, C and T, read as a number in base 4. A strand
// is six fragments and describes one layer. A genome is a chain of strands in which
// each tail pairs with the next head.
package dna

import (
	"math/rand/v2"
	"strings"
)

const (
	alphabet        = "AGCT"
	fragmentLetters = 5
	fragmentValues  = 1 << (2 * fragmentLetters)
	strandFragments = 6
	strandLetters   = strandFragments * fragmentLetters
	poolCodes       = 4 // of every N type codes
)

// A Fragment is five letters, as their value from 0 to 1023.
type Fragment uint16

// parseFragment reads five letters of the alphabet.
func parseFragment(letters string) Fragment {
	var f Fragment
	for _, letter := range letters {
		f = f<<2 | Fragment(strings.IndexRune(alphabet, letter))
	}
	return f
}

func (f Fragment) String() string {
	var letters [fragmentLetters]byte
	for i := range letters {
		letters[i] = alphabet[f>>(2*(fragmentLetters-1-i))&3]
	}
	return string(letters[:])
}

// Complement returns the fragment that pairs with f: A with T and G with C, letter by letter.
func (f Fragment) Complement() Fragment { return fragmentValues - 1 - f }

// A Strand describes one layer. Head is its position, and Tail pairs with the next position's head.
type Strand struct{ Head, Type, Kernel, Channels, Skip, Tail Fragment }

func randomStrand(rng *rand.Rand, position int) Strand {
	draw := func() Fragment { return Fragment(rng.IntN(fragmentValues)) }
	return Strand{Fragment(position), draw(), draw(), draw(), draw(), Fragment(position + 1).Complement()}
}

// parseStrand reads thirty letters of the alphabet.
func parseStrand(letters string) Strand {
	at := func(i int) Fragment { return parseFragment(letters[i*fragmentLetters:][:fragmentLetters]) }
	return Strand{at(0), at(1), at(2), at(3), at(4), at(5)}
}

func (s Strand) String() string {
	return s.Head.String() + s.Type.String() + s.Kernel.String() + s.Channels.String() + s.Skip.String() + s.Tail.String()
}

// NoSkip is the Skip of a layer that has none.
const NoSkip = -1

// A Layer is what a strand means.
type Layer struct {
	Pool     bool // max pooling of stride 2; otherwise a convolution
	Kernel   int
	Channels int // 0 for pooling
	Skip     int // the earlier layer whose output is added to this one's, or NoSkip
}

// Decode returns the meaning of s in a genome of maximum depth n.
func (s Strand) Decode(n int) Layer {
	l := Layer{Kernel: 1 + 2*int(s.Kernel%4), Channels: 32 * (1 + int(s.Channels%6)), Skip: NoSkip}
	if int(s.Type)%n < poolCodes {
		l.Pool, l.Kernel, l.Channels = true, 2+int(s.Kernel%2), 0
	}
	if s.Head >= 2 && s.Skip%s.Head < s.Head-1 {
		l.Skip = int(s.Skip % s.Head)
	}
	return l
}
