package search_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/devices"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search"
	"github.com/nasgpu/nasgpu/search/pool"
)

func ExampleRun() {
	ctx := context.Background()
	set, err := data.Open(ctx, data.Sample, data.Options{})
	if err != nil {
		log.Fatal(err)
	}
	devs, _, err := devices.Open("auto", devices.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer devices.Close(devs)
	images := train.NewData(set)
	defer images.Close()
	dir, _ := os.MkdirTemp("", "study")
	defer os.RemoveAll(dir)

	// A search as brief as can be. Method and Dir alone give the quick preset; add Budget to fill a time.
	settings := search.Settings{Method: search.PBIL, Generations: 1, Population: 2, Images: 500, Epochs: 1, FinalEpochs: 2}
	study, err := search.Run(ctx, set, pool.NewLocal(devs, images), search.Options{Settings: settings, Dir: dir})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(len(study.Candidates()), "candidates; over 80% on the test split:", study.Result.Test.Accuracy > 0.8)
	// Output: 2 candidates; over 80% on the test split: true
}
