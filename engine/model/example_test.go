package model_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nasgpu/nasgpu/engine/model"
)

func Example() {
	p, err := model.Open("testdata/digits.safetensors")
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	for prediction, err := range p.Files(context.Background(), "testdata/seven.png") {
		fmt.Println(prediction.Label, err)
	}
	// Output: 7 <nil>
}
