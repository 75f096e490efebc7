package dna_test

import (
	"fmt"
	"log"

	"github.com/nasgpu/nasgpu/search/dna"
)

func ExampleParse() {
	g, err := dna.Parse("dna:10:" +
		"AAAAAAAAGAAAAAGAAAAAAAAGGTTTTC" +
		"AAAAGAAAAAAAAAAAAAATAAAAATTTTG" +
		"AAAACAAAGGAAAACAAAAGAAAAATTTTA")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(g.Key(1))
	fmt.Println(g.Key(0.25))
	// Output:
	// c3x32 p2 c5x64+0
	// c3x8 p2 c5x16+0
}
