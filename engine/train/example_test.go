package train_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/cpu"
	"github.com/nasgpu/nasgpu/engine/train"
)

// Train a small network for an epoch, stop, and go on from a checkpoint.
func Example() {
	ctx := context.Background()
	set, err := data.Open(ctx, data.Sample, data.Options{Shape: data.Shape{H: 8, W: 8}})
	if err != nil {
		log.Fatal(err)
	}
	device, err := cpu.Open(cpu.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer device.Close()
	digits := train.NewData(set)
	defer digits.Close()

	const width = 0.1
	input := set.Shape
	job := train.Job{
		Network: arch.Baseline(input, len(set.Classes), width),
		Recipe:  train.Course{Input: input, Examples: set.Train.Len(), Epochs: 2}.Recipe(),
		Val:     digits.Val,
	}
	first, err := train.Start(ctx, device, digits, job, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer first.Close()
	stop := func(train.Epoch) error { return train.Stop }
	if err := first.Train(ctx, train.Control{Epoch: stop}); err != nil {
		log.Fatal(err)
	}
	checkpoint, err := first.Checkpoint()
	if err != nil {
		log.Fatal(err)
	}

	second, err := train.Start(ctx, device, digits, job, checkpoint)
	if err != nil {
		log.Fatal(err)
	}
	defer second.Close()
	report := func(e train.Epoch) error {
		fmt.Println("epoch", e.Epoch, "is over 80% on the validation images:", e.ValAccuracy > 0.8)
		return nil
	}
	if err := second.Train(ctx, train.Control{Epoch: report}); err != nil {
		log.Fatal(err)
	}
	// Output: epoch 2 is over 80% on the validation images: true
}
