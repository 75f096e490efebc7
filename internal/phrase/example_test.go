package phrase_test

import (
	"fmt"
	"strings"

	"github.com/nasgpu/nasgpu/internal/phrase"
)

func ExampleSome() {
	fmt.Println(phrase.Some(strings.Split("abcdefgh", "")))
	fmt.Println(phrase.Some(strings.Split("abcdefghij", "")))
	// Output:
	// a, b, c, d, e, f, g, h
	// a, b, c, d, e, f, g, h and 2 more
}
