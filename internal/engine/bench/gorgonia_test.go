package bench

import (
	"math/rand/v2"
	"testing"
	"time"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/devices"
	"github.com/nasgpu/nasgpu/engine/train"
)

// BenchmarkGorgonia trains one small network, two 5x5 convolutions and a dense
// layer, with Gorgonia's own operators and with this engine's.
func BenchmarkGorgonia(b *testing.B) {
	const batch = 128
	clock := Clock{2 * time.Second, 3}
	report := func(b *testing.B, measure func() (Rate, error)) {
		for b.Loop() {
			rate, err := measure()
			if err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(rate.Median, "images/s")
		}
		b.ReportMetric(0, "ns/op")
	}
	b.Run("stock", func(b *testing.B) {
		step := stockSteps(b, batch)
		report(b, func() (Rate, error) { return clock.Measure(batch, step) })
	})
	b.Run("nasgpu", func(b *testing.B) {
		c := Case{Recipe: train.PaperDNA(1, false), Network: arch.New("", arch.Shape{H: 28, W: 28, C: 1}, 10)}
		c.Recipe.Batch, c.Recipe.Rate = batch, 1e-3
		for _, channels := range []int{32, 64} {
			c.Network.Append(arch.Layer{Op: arch.Conv, Kernel: 5, Channels: channels})
			c.Network.Append(arch.Layer{Op: arch.ReLU})
			c.Network.Append(arch.Layer{Op: arch.MaxPool, Kernel: 2, Stride: 2})
		}
		c.Network.Append(arch.Layer{Op: arch.Dense})
		dev := openCPU(b, devices.Options{})
		report(b, func() (Rate, error) {
			t, err := TimeTraining(b.Context(), dev, c, clock, false)
			return t.Rate, err
		})
	})
}

// stockSteps returns a function that takes n training steps on Gorgonia's tape machine.
func stockSteps(b *testing.B, batch int) func(n int) error {
	g, must := gorgonia.NewGraph(), gorgonia.Must
	variable := func(name string, init gorgonia.InitWFn, dims ...int) *gorgonia.Node {
		return gorgonia.NewTensor(g, tensor.Float32, len(dims), gorgonia.WithName(name),
			gorgonia.WithShape(dims...), gorgonia.WithInit(init))
	}
	x := variable("images", gorgonia.Gaussian(0, 1), batch, 1, 28, 28)
	labels := variable("labels", gorgonia.Zeroes(), batch, 10)
	for i := range batch {
		labels.Value().Data().([]float32)[10*i+rand.IntN(10)] = 1
	}
	weights := gorgonia.Nodes{
		variable("conv1", gorgonia.Gaussian(0, 0.02), 32, 1, 5, 5),
		variable("conv2", gorgonia.Gaussian(0, 0.02), 64, 32, 5, 5),
		variable("dense", gorgonia.Gaussian(0, 0.02), 64*7*7, 10),
	}
	for _, w := range weights[:2] {
		x = must(gorgonia.Conv2d(x, w, tensor.Shape{5, 5}, []int{2, 2}, []int{1, 1}, []int{1, 1}))
		x = must(gorgonia.MaxPool2D(must(gorgonia.Rectify(x)), tensor.Shape{2, 2}, []int{0, 0}, []int{2, 2}))
	}
	x = must(gorgonia.Mul(must(gorgonia.Reshape(x, tensor.Shape{batch, 64 * 7 * 7})), weights[2]))
	logs := must(gorgonia.Log(must(gorgonia.SoftMax(x))))
	loss := must(gorgonia.Neg(must(gorgonia.Mean(must(gorgonia.HadamardProd(logs, labels))))))
	if _, err := gorgonia.Grad(loss, weights...); err != nil {
		b.Fatal(err)
	}
	machine := gorgonia.NewTapeMachine(g, gorgonia.BindDualValues(weights...))
	b.Cleanup(func() { machine.Close() })
	solver := gorgonia.NewMomentum(gorgonia.WithLearnRate(1e-3))
	return func(n int) error {
		for range n {
			machine.Reset()
			if err := machine.RunAll(); err != nil {
				return err
			}
			if err := solver.Step(gorgonia.NodesToValueGrads(weights)); err != nil {
				return err
			}
		}
		return nil
	}
}
