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
		d.exact[whole(word)] = i
		if _, taken := d.folded[strings.ToLower(word)]; taken {
			i = -1
		}
		d.folded[strings.ToLower(word)] = i
	}
	return d
}

func (d dictionary) find(word string) (index int, ok bool) {
	if index, ok = d.exact[whole(word)]; !ok {
		index, ok = d.folded[strings.ToLower(word)]
	}
	return index, ok && index >= 0
}

// whole returns a whole number without the zero decimals that some programs add, and other words as they are.
func whole(word string) string {
	if at := strings.IndexAny(word, ".,"); at > 0 && (word[at+1:] == "0" || word[at+1:] == "00") && strings.Trim(word[:at], "-0123456789") == "" {
		return word[:at]
	}
	return word
}

// unknown returns the words of counts that are not among known: numbers in their order, then the rest alphabetically.
func unknown(known []string, counts map[string]int) []string {
	d := newDictionary(known)
	words := slices.DeleteFunc(slices.Collect(maps.Keys(counts)), func(word string) bool {
		_, ok := d.find(word)
		return ok
	})
	numbers := make(map[string]float64, len(words))
	for _, word := range words {
		var err error
		if numbers[word], err = strconv.ParseFloat(whole(word), 64); err != nil {
			numbers[word] = math.Inf(1)
		}
	}
	slices.SortFunc(words, func(a, b string) int {
		return cmp.Or(cmp.Compare(numbers[a], numbers[b]), strings.Compare(whole(a), whole(b)), strings.Compare(a, b))
	})
	return slices.CompactFunc(words, func(a, b string) bool { return whole(a) == whole(b) })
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
