package pretrained_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/pretrained"
	"github.com/nasgpu/nasgpu/engine/train"
)

// A fold's head, in the network, must say of that fold what the probe has reported.
func TestProbeIsAModel(t *testing.T) {
	b, dev, views := tinyBackbone(t), openCPU(t), []train.View{{}, {Flip: true}}
	for _, c := range []struct {
		channels int
		transfer pretrained.Transfer
	}{
		{1, pretrained.Transfer{Cut: 1}},
		{2, pretrained.Transfer{Cut: 2, Frozen: 2}},
		{3, pretrained.Transfer{Cut: 2, Skips: 1}},
		{32, pretrained.Transfer{Cut: 2, Frozen: 1, Skips: 1}},
	} {
		d, input := bands(t, data.Shape{H: 12, W: 12, C: c.channels}, 20), arch.Shape{H: 24, W: 24, C: c.channels}
		features, err := b.Features(t.Context(), dev, d, input, 2, d.TrainVal(), views...)
		must(t, err)
		folds := slices.Concat(slices.Repeat([]int{1}, len(d.Train)), make([]int, len(d.Val)))
		probe, err := pretrained.FitProbe(t.Context(), features, c.transfer, folds, nil)
		must(t, err)
		net, err := b.Network(input, 3, c.transfer)
		must(t, err)
		start, err := b.Start(c.channels, probe.FoldHeads[0])
		must(t, err)
		got, err := start.Outputs(t.Context(), dev, d, net, d.Val, views...)
		must(t, err)
		for row := range slices.Chunk(got, 3) {
			train.Softmax(row)
		}
		difference := furthest(t, got, slices.Concat(probe.Probabilities[len(d.Train):]...))
		if !(difference < 2e-3) || probe.Accuracy < 0.9 {
			t.Errorf("%+v: probabilities differ by %g, at an accuracy of %g", c, difference, probe.Accuracy)
		}
	}
}

func TestFineTuningLearnsAndLeavesFrozenStages(t *testing.T) {
	b, d := tinyBackbone(t), bands(t, data.Shape{H: 24, W: 24, C: 3}, 60)
	before, err := b.Encode()
	must(t, err)
	net, err := b.Network(d.Images.Shape, 3, pretrained.Transfer{Cut: 2, Frozen: 1})
	must(t, err)
	job := train.Job{Network: net, Val: d.Val}
	job.Recipe = pretrained.Recipe(train.Course{Input: net.Input, Examples: len(d.Train), Epochs: 25})
	job.From, err = b.Start(3, nil)
	must(t, err)
	run, err := train.Start(t.Context(), openCPU(t), d, job, nil)
	must(t, err)
	defer run.Close()
	must(t, run.Train(t.Context(), train.Control{}))
	if last := run.Curve()[24]; last.ValAccuracy < 0.95 {
		t.Errorf("the last epoch is %+v", last)
	}
	weights, err := run.Weights()
	must(t, err)
	for name, start := range b.Weights {
		if kept := slices.Equal(weights[name], start); kept == strings.HasPrefix(name, "layer2.") {
			t.Errorf("%s: unchanged is %t", name, kept)
		}
	}
	if after, _ := b.Encode(); !slices.Equal(after, before) {
		t.Error("training has changed the backbone")
	}
}

func TestSoftenedLeavesTheHead(t *testing.T) {
	head := &pretrained.Head{Weight: []float32{4}, Bias: []float32{8}}
	want := &pretrained.Head{Weight: []float32{1}, Bias: []float32{2}}
	if got := head.Softened(); !reflect.DeepEqual(got, want) || head.Weight[0] != 4 {
		t.Errorf("got %v from %v", got, head)
	}
}

func TestFreezingSavesWork(t *testing.T) {
	design, input := tinyBackbone(t).Design, arch.Shape{H: 128, W: 128, C: 3}
	var works []float64
	for frozen := 2; frozen >= 0; frozen-- {
		net, err := design.Network(input, 3, pretrained.Transfer{Cut: 2, Frozen: frozen})
		must(t, err)
		works = append(works, pretrained.ImageWork(net, 32))
		if frozen == 2 {
			works = slices.Insert(works, 0, pretrained.ForwardWork(net))
		}
	}
	if !slices.IsSorted(works) || works[1] > 1.01*works[0] || works[3] < 1.5*works[0] {
		t.Errorf("prediction, and training with 2, 1 and 0 frozen stages, take %v", works)
	}
}

func TestTransfersOutOfRangeAreRefused(t *testing.T) {
	design := tinyBackbone(t).Design
	for _, transfer := range []pretrained.Transfer{{}, {Cut: 3}, {Cut: 1, Frozen: 2}, {Cut: 2, Skips: 2}} {
		if _, err := design.Network(arch.Shape{H: 8, W: 8, C: 3}, 2, transfer); err == nil {
			t.Errorf("%+v: no error", transfer)
		}
	}
}
