package cluster_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/cpu"
	"github.com/nasgpu/nasgpu/search"
	"github.com/nasgpu/nasgpu/search/cluster"
)

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	set, err := data.Open(ctx, data.Sample, data.Options{Shape: data.Shape{H: 8, W: 8}})
	if err != nil {
		log.Fatal(err)
	}
	access := cluster.Access{Token: "a-long-secret"}
	coordinator, err := cluster.Coordinate(ctx, set, cluster.Options{Listen: "127.0.0.1:0", Access: access})
	if err != nil {
		log.Fatal(err)
	}
	defer coordinator.Close()

	// A worker needs only the URL and the token. It would usually be on another machine.
	device, err := cpu.Open(cpu.Options{})
	if err != nil {
		log.Fatal(err)
	}
	access.URL = coordinator.URL()
	go func() {
		defer device.Close()
		_ = cluster.Work(ctx, []engine.Device{device}, cluster.WorkerOptions{Access: access})
	}()

	dir, err := os.MkdirTemp("", "study")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	settings := search.Settings{Method: search.DNA, Candidates: 3, Width: 0.1, Images: 500, Epochs: 1, FinalEpochs: 1}
	study, err := search.Run(ctx, set, coordinator, search.Options{Settings: settings, Dir: dir})
	if err != nil {
		log.Fatal(err)
	}
	coordinator.Finish(ctx)
	fmt.Println(len(study.Candidates()), "candidates on", len(study.Devices), "device")
	// Output: 3 candidates on 1 device
}
