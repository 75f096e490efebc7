package pann

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/nasgpu/nasgpu/data/table"
)

// A dictionary finds a word as it is written or, if that leaves no doubt, in another letter case. 5.0 is 5.
type dictionary struct{ exact, folded map[string]int }

func newDictionary(words []string) dictionary {
	d := dictionary{map[string]int{}, map[string]int{}}
	for i, word := range words {
		d.exact[trimZeroDecimals(word)] = i
		if _, taken := d.folded[strings.ToLower(word)]; taken {
			i = -1
		}
		d.folded[strings.ToLower(word)] = i
	}
	return d
}

func (d dictionary) find(word string) (index int, ok bool) {
	if index, ok = d.exact[trimZeroDecimals(word)]; !ok {
		index, ok = d.folded[strings.ToLower(word)]
	}
	return index, ok && index >= 0
}

// trimZeroDecimals returns a whole number without the decimals that some programs add, and other words as they are.
func trimZeroDecimals(word string) string {
	separator := strings.IndexAny(word, ".,")
	if separator <= 0 {
		return word
	}
	integer, decimals := word[:separator], word[separator+1:]
	if (decimals == "0" || decimals == "00") && strings.Trim(integer, "-0123456789") == "" {
		return integer
	}
	return word
}

// newWords returns the words of counts that are not among known:
// numbers in their order, then the rest alphabetically.
func newWords(known []string, counts map[string]int) []string {
	d := newDictionary(known)
	words := slices.DeleteFunc(slices.Collect(maps.Keys(counts)), func(word string) bool {
		_, ok := d.find(word)
		return ok
	})
	numbers := make(map[string]float64, len(words))
	for _, word := range words {
		var err error
		if numbers[word], err = strconv.ParseFloat(trimZeroDecimals(word), 64); err != nil {
			numbers[word] = math.Inf(1)
		}
	}
	slices.SortFunc(words, func(a, b string) int {
		return cmp.Or(
			cmp.Compare(numbers[a], numbers[b]),
			strings.Compare(trimZeroDecimals(a), trimZeroDecimals(b)),
			strings.Compare(a, b),
		)
	})
	return slices.CompactFunc(words, func(a, b string) bool { return trimZeroDecimals(a) == trimZeroDecimals(b) })
}

// lookalikes returns a note if two of a column's values may be one word typed in two ways.
// They are not merged, as AA and Aa may well differ.
func lookalikes(c *table.Column, words []string) []string {
	seen := map[string]string{}
	for _, word := range words {
		key := strings.TrimRight(strings.ToLower(norm.NFKC.String(word)), ".")
		if other, ok := seen[key]; ok && len(key) > 1 {
			return []string{fmt.Sprintf("%v has both %q and %q, which count as different values", c, other, word)}
		}
		seen[key] = word
	}
	return nil
}
