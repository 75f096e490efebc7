//go:build gpu

package cuda

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/plan"
)

// BenchmarkConvolution times a layer's three passes by both routes, in microseconds, beside the
// cost model's choice. It repeats each kernel itself, so run it with -benchtime 1x.
func BenchmarkConvolution(b *testing.B) {
	d, err := Open(0, Options{Precision: engine.BF16})
	if err != nil {
		b.Skip(err)
	}
	defer func() { must(b, d.Close()) }()
	for _, group := range []struct {
		batch, side int
		kernels     []int
		channels    [][2]int
	}{
		{128, 32, []int{1, 3, 5, 7}, [][2]int{{8, 96}, {32, 32}, {64, 160}, {96, 96}, {160, 32}, {128, 128}, {192, 192}}},
		{128, 16, []int{1, 3, 5, 7}, [][2]int{{32, 64}, {96, 96}, {128, 128}, {192, 160}}},
		{128, 8, []int{3, 5, 7}, [][2]int{{64, 32}, {96, 96}, {192, 160}}},
		{128, 4, []int{3, 7}, [][2]int{{96, 96}, {192, 160}}},
		{128, 2, []int{1, 3}, [][2]int{{96, 160}}},
		{32, 96, []int{3, 7}, [][2]int{{16, 24}, {64, 96}}},
		{128, 28, []int{3, 5}, [][2]int{{8, 16}, {24, 48}}},
		{64, 28, []int{1, 3, 5, 7, 11}, [][2]int{{32, 120}, {152, 216}, {600, 152}}},
	} {
		for _, channels := range group.channels {
			for _, kernel := range group.kernels {
				net := arch.New("", arch.Shape{H: group.side, W: group.side, C: 8}, 10)
				net.Append(arch.Layer{Op: arch.Conv, Kernel: 1, Channels: channels[0]})
				net.Append(arch.Layer{Name: "timed", Op: arch.Conv, Kernel: kernel, Channels: channels[1]})
				net.Append(arch.Layer{Op: arch.GlobalPool})
				net.Append(arch.Layer{Op: arch.Dense})
				b.Run(fmt.Sprintf("%dx%dx%d/%dto%d/k%d", group.batch, group.side, group.side, channels[0], channels[1], kernel),
					func(b *testing.B) {
						for _, route := range []string{"cudnn", "dft"} {
							d.ForceDFT, d.NoDFT = route == "dft", route != "dft"
							timeLayer(b, d, net, group.batch, route)
						}
					})
			}
		}
	}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func timeLayer(b *testing.B, d *Device, net *arch.Network, batch int, route string) {
	p, err := plan.New(net, d,
		plan.Options{Batch: batch, Mean: slices.Repeat([]float32{128}, 8), Std: slices.Repeat([]float32{64}, 8)})
	must(b, err)
	images := engine.Images{Shape: net.Input, Pixels: make([]byte, net.Input.Size()), Labels: []int32{1}}
	_, _ = rand.NewChaCha8([32]byte{}).Read(images.Pixels)
	set, err := d.Load(images)
	must(b, err)
	opened, err := d.Open(b.Context(), p)
	must(b, err)
	defer func() { must(b, errors.Join(opened.Close(), set.Close())) }()
	s := opened.(*session)
	must(b, s.Init(1))
	_, err = s.Train(b.Context(), set, make([]engine.Pick, batch), make([]engine.Step, 1))
	must(b, err)

	at := slices.IndexFunc(p.Train, func(step plan.Step) bool { _, ok := step.(*plan.ConvGrad); return ok })
	grad := p.Train[at].(*plan.ConvGrad)
	must(b, d.card.Do(func() error {
		var total float64
		for i, t := range append(s.conv(grad.Of), s.convGrad(grad)...) {
			took := timeTask(b, s, t)
			b.ReportMetric(took, fmt.Sprintf("%s%d", route, i))
			total += took
		}
		b.ReportMetric(total, route)
		return s.err
	}))
	d.ForceDFT, d.NoDFT = false, false
	f, chosen := d.chooseDFT(grad.Of)
	b.ReportMetric(float64(f.down.size), "tile")
	b.ReportMetric(map[bool]float64{true: 1}[chosen], "dft-chosen")
	b.ReportMetric(0, "ns/op")
}

func timeTask(b *testing.B, s *session, t task) (microseconds float64) {
	const repeats = 4
	graph, err := s.stream.Capture(func() error { return queueAll(slices.Repeat([]task{t}, repeats)) })
	must(b, err)
	events, err := s.device.newEvents(2)
	must(b, err)
	must(b, errors.Join(s.stream.Run(graph), s.stream.Record(events[0]), s.stream.Run(graph),
		s.stream.Record(events[1]), s.stream.Sync()))
	took, err := events[1].Since(events[0])
	must(b, errors.Join(err, graph.Close(), closeEvents(events)))
	return float64(took) / repeats / float64(time.Microsecond)
}
