package search_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/search"
	"github.com/nasgpu/nasgpu/search/stages"
)

func ExampleRun() {
	ctx := context.Background()
	set, err := data.Open(ctx, data.Sample, data.Options{})
	if err != nil {
		log.Fatal(err)
	}
	dir, _ := os.MkdirTemp("", "study")
	defer os.RemoveAll(dir)

	// A search as brief as can be. Dir alone gives the default search; add Budget to fill a time.
	settings := search.Settings{Method: search.PBIL, Generations: 1, Population: 2, Images: 500, Epochs: 1, FinalEpochs: 2}
	study, err := search.Run(ctx, set, nil, search.Options{Settings: settings, Dir: dir})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(len(study.Candidates()), "candidates; over 80% on the test split:", study.Result.Test.Accuracy > 0.8)
	// Output: 2 candidates; over 80% on the test split: true
}

// wider is a method that widens the first kernels for as long as that lowers the loss.
type wider struct {
	kernel int
	best   search.Result
}

func (w *wider) Start(search.Problem) (search.Plan, error) {
	*w = wider{kernel: 3}
	return search.Plan{Round: 1}, nil
}

func (w *wider) Ask(int) []search.Candidate {
	if w.kernel == 0 {
		return nil
	}
	w.kernel += 2
	genome := stages.Baseline()
	genome.Stages[stages.Early].Kernel = w.kernel
	return []search.Candidate{{Genome: genome, Parent: w.best.Trial, Change: fmt.Sprint("kernels of ", w.kernel)}}
}

func (w *wider) Tell(results []search.Result) {
	if best := results[0]; w.best.Trial == 0 || !best.Failed && best.Loss < w.best.Loss {
		w.best = best
	} else {
		w.kernel = 0
	}
}

func ExampleMethod() {
	ctx := context.Background()
	set, err := data.Open(ctx, data.Sample, data.Options{})
	if err != nil {
		log.Fatal(err)
	}
	dir, _ := os.MkdirTemp("", "study")
	defer os.RemoveAll(dir)

	study, err := search.Run(ctx, set, nil, search.Options{Own: new(wider), Dir: dir})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(study.Result.Findings)
}
