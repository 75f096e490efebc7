package pbil_test

import (
	"fmt"
	"log"

	"github.com/nasgpu/nasgpu/search/pbil"
)

func ExampleParse() {
	g, err := pbil.Parse(pbil.Paper)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", g.Settings(1))
	// Output: {Pool:3 Filters:[116 118 228 210 120 160 184] Kernels:[7 5 3] Modules:3}
}
