package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/engine/graph"
)

// The probe's batch and the normalisation of its pixels.
const batch, mean, std = 16, 128, 64

// probeNetwork needs convolutions in all three directions, and the commonest of the other kernels.
func probeNetwork() *arch.Network {
	net := arch.New("", arch.Shape{H: 8, W: 6, C: 3}, 5)
	for stride := 1; stride <= 2; stride++ {
		net.Append(arch.Layer{Op: arch.Conv, Kernel: 3, Channels: 16, Stride: stride})
		net.Append(arch.Layer{Op: arch.BatchNorm})
		net.Append(arch.Layer{Op: arch.ReLU})
	}
	net.Append(arch.Layer{Op: arch.AvgPool, Kernel: 2, Stride: 2})
	net.Append(arch.Layer{Op: arch.Dense})
	return net
}

// results holds the logits, the loss and each gradient, by name.
type results map[string][]float64

// probe predicts and trains on one batch, and returns the largest relative error of any result.
func probe(ctx context.Context, dev engine.Device) (worst float64, err error) {
	net, rng := probeNetwork(), rand.New(rand.NewPCG(1, 1))
	images := engine.Images{Shape: net.Input}
	for range batch {
		for range net.Input.Size() {
			images.Pixels = append(images.Pixels, byte(rng.Uint32()))
		}
		images.Labels = append(images.Labels, rng.Int32N(int32(net.Classes)))
	}
	p, err := plan.New(net, dev, plan.Options{
		Batch: batch, PredictBatch: batch, Mean: []float32{mean, mean, mean}, Std: []float32{std, std, std},
	})
	if err != nil {
		return 0, err
	}
	want, err := onReference(p, images)
	if err != nil {
		return 0, err
	}
	got, err := onDevice(ctx, dev, p, images)
	if err != nil {
		return 0, err
	}
	allowed := tolerance(dev.Info().Precision)
	for _, name := range slices.Sorted(maps.Keys(want)) {
		off := floats.Distance(got[name], want[name], 2) / floats.Norm(want[name], 2)
		if !(off <= allowed) { // also for NaN
			return off, fmt.Errorf("wrong result: the %s is off by %.2g of its size, where %.2g is allowed; "+
				"do not train on this device; on a GPU, --no-graphs and --simple-plans narrow down the cause", name, off, allowed)
		}
		worst = max(worst, off)
	}
	return worst, nil
}

// tolerance returns by what share of its size a result may differ from the reference.
func tolerance(precision engine.Precision) float64 {
	if precision == engine.BF16 {
		return 0.2 // rounding switches some ReLUs, and a gradient changes with the root of their share
	}
	return 1e-3
}

// probeSeed draws the weights.
const probeSeed = 1

func onDevice(ctx context.Context, dev engine.Device, p *plan.Plan, images engine.Images) (r results, err error) {
	data, err := dev.Load(images)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, data.Close()) }()
	session, err := dev.Open(ctx, p)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, session.Close()) }()

	picks := make([]engine.Pick, batch)
	for i := range picks {
		picks[i].Index = int32(i)
	}
	logits, gradients := make([]float32, batch*p.Network.Classes), make([]float32, p.Params.Trained)
	if err := session.Init(probeSeed); err != nil {
		return nil, err
	}
	if err := session.Predict(ctx, data, picks, logits); err != nil {
		return nil, err
	}
	score, err := session.Train(ctx, data, picks, []engine.Step{{Rate: 0.01}})
	if err != nil {
		return nil, err
	}
	if err := session.Read(engine.Gradients, gradients); err != nil {
		return nil, err
	}
	return collect(graph.Widen(logits), score.Loss/batch, graph.WidenAll(p.Params.Unpack(gradients))), nil
}

func onReference(p *plan.Plan, images engine.Images) (results, error) {
	layers, err := p.Network.Resolve()
	if err != nil {
		return nil, err
	}
	region := make([]float32, p.Params.Len)
	for _, param := range p.Params.List {
		param.Init(region, probeSeed)
	}
	weights, pixels := graph.WidenAll(p.Params.Unpack(region)), graph.Widen(images.Pixels)
	floats.AddConst(-mean, pixels)
	floats.Scale(1.0/std, pixels)
	predicted, err := graph.Reference(layers, graph.Options{Batch: batch}, weights, pixels, nil)
	if err != nil {
		return nil, err
	}
	targets := make([]float64, batch*p.Network.Classes)
	for i, label := range images.Labels {
		targets[i*p.Network.Classes+int(label)] = 1
	}
	trained, err := graph.Reference(layers, graph.Options{Batch: batch, Training: true}, weights, pixels, targets)
	if err != nil {
		return nil, err
	}
	return collect(predicted.Logits, trained.Loss, trained.Gradients), nil
}

func collect(logits []float64, loss float64, gradients map[string][]float64) results {
	r := results{"prediction": logits, "loss": {loss}}
	for name, gradient := range gradients {
		r["gradient of "+name] = gradient
	}
	return r
}
