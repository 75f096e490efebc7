package data_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nasgpu/nasgpu/data"
)

func ExampleOpen() {
	set, err := data.Open(context.Background(), data.Sample, data.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(set.Shape, set.Classes)
	fmt.Println(set.Train.Len(), set.Val.Len(), set.Test.Len())
	fmt.Println(set.Counts(set.Val))
	// Output:
	// 28x28x1 [0 1 2 3 4 5 6 7 8 9]
	// 5000 1000 1000
	// [100 100 100 100 100 100 100 100 100 100]
}
