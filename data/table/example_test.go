package table_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/nasgpu/nasgpu/data/table"
)

func ExampleRead() {
	t, err := table.Read(strings.NewReader("Harvest 2024\n\nmass;sugar;grade\n1,5;12;good\n2,25;NA;poor\n"),
		table.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(t.Notes)
	fmt.Println(t.Label())
	fmt.Println(t.Columns[0].Numbers())
	// Output:
	// [the text above line 3 is taken for a title]
	// column 3 ("grade") <nil>
	// [1.5 2.25] <nil>
}
