package enginetest

import (
	"math"
	"testing"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
)

// drawImages gives each image its own colour under the noise, so that images still differ after pooling.
// Where classes have weights, the images also get soft targets.
func (tr *trial) drawImages(n int, stored arch.Shape) {
	classes := tr.plan.Network.Classes
	tr.images = engine.Images{Shape: stored}
	for range n {
		colour := make([]int, stored.C)
		for c := range colour {
			colour[c] = tr.rng.IntN(97)
		}
		for i := range stored.Size() {
			tr.images.Pixels = append(tr.images.Pixels, byte(colour[i%len(colour)]+tr.rng.IntN(160)))
		}
		tr.images.Labels = append(tr.images.Labels, tr.rng.Int32N(int32(classes)))
		if tr.plan.ClassWeights != nil {
			target, share := make([]float32, classes), tr.rng.Float32()
			target[tr.rng.IntN(classes)] += share
			target[tr.rng.IntN(classes)] += 1 - share
			tr.images.Targets = append(tr.images.Targets, target...)
		}
	}
}

// restock replaces the trial's images by some of another size.
func (tr *trial) restock(stored arch.Shape) {
	tr.must(tr.data.Close())
	tr.drawImages(len(tr.images.Labels), stored)
	var err error
	tr.data, err = tr.device.Load(tr.images)
	tr.must(err)
}

// pick draws examples. All are shifted by up to a quarter of each side; some are also altered in each other way.
func (tr *trial) pick(n int) []engine.Pick {
	in, rng := tr.plan.Network.Input, tr.rng
	shift := func(side int) float32 { return float32(rng.IntN(2*(side/4)+1) - side/4) }
	small := func() float32 { return (rng.Float32() - 0.5) / 2 }
	sign := func() float32 { return float32(2*rng.IntN(2) - 1) }
	order, picks := rng.Perm(len(tr.images.Labels)), make([]engine.Pick, n)
	for i := range picks {
		p := engine.Pick{Index: int32(order[i%len(order)]), Reflect: rng.IntN(2) == 0}
		switch rng.IntN(4) {
		case 0: // mirrored
			p.Warp = engine.Warp{YY: sign() - 1, XX: sign() - 1}
		case 1: // turned
			p.Warp = engine.Warp{YY: -1, YX: sign(), XY: sign(), XX: -1}
		case 2:
			p.Warp = engine.Warp{YY: small(), YX: small(), XY: small(), XX: small(), DY: small(), DX: small()}
		}
		p.DY += shift(in.H)
		p.DX += shift(in.W)
		if rng.IntN(2) == 0 {
			top, left := int16(rng.IntN(in.H+2)-2), int16(rng.IntN(in.W+2)-2)
			p.Contrast, p.Brightness = small(), small()
			p.Hole = engine.Hole{Top: top, Left: left, Bottom: top + int16(1+in.H/3), Right: left + int16(1+in.W/3)}
		}
		picks[i] = p
	}
	return picks
}

// examples returns the pixels and the targets of picks.
func (tr *trial) examples(picks []engine.Pick) (pixels, targets []float64) {
	in, classes, smoothing := tr.plan.Network.Input, tr.plan.Network.Classes, float64(tr.plan.Smoothing)
	for _, p := range picks {
		for i := range in.Size() {
			pixels = append(pixels, tr.sample(p, i/in.C/in.W, i/in.C%in.W, i%in.C))
		}
		label, weight := int(tr.images.Labels[p.Index]), 1.0
		if tr.plan.ClassWeights != nil {
			weight = float64(tr.plan.ClassWeights[label])
		}
		for k := range classes {
			given := 0.0
			if tr.images.Targets != nil {
				given = float64(tr.images.Targets[int(p.Index)*classes+k])
			} else if k == label {
				given = 1
			}
			targets = append(targets, weight*((1-smoothing)*given+smoothing/float64(classes)))
		}
	}
	return pixels, targets
}

// sample returns one value of an example, as engine.Pick defines it.
func (tr *trial) sample(p engine.Pick, row, column, channel int) float64 {
	if h := p.Hole; row >= int(h.Top) && row < int(h.Bottom) && column >= int(h.Left) && column < int(h.Right) {
		return 0
	}
	in, stored := tr.plan.Network.Input, tr.images.Shape
	y, x := float64(row)-float64(in.H-1)/2, float64(column)-float64(in.W-1)/2
	y, x = y+float64(p.YY)*y+float64(p.YX)*x+float64(p.DY), x+float64(p.XY)*y+float64(p.XX)*x+float64(p.DX)
	y = y*float64(stored.H)/float64(in.H) + float64(stored.H-1)/2
	x = x*float64(stored.W)/float64(in.W) + float64(stored.W-1)/2
	value := 0.0
	for _, i := range []float64{math.Floor(y), math.Floor(y) + 1} {
		for _, j := range []float64{math.Floor(x), math.Floor(x) + 1} {
			u, v := reflected(int(i), stored.H), reflected(int(j), stored.W)
			if p.Reflect || u == int(i) && v == int(j) {
				pixel := float64(tr.images.Pixels[int(p.Index)*stored.Size()+(u*stored.W+v)*stored.C+channel])
				normal := (pixel - float64(tr.plan.Mean[channel])) / float64(tr.plan.Std[channel])
				value += (1 - math.Abs(y-i)) * (1 - math.Abs(x-j)) * normal
			}
		}
	}
	return value*(1+float64(p.Contrast)) + float64(p.Brightness)
}

// reflected bounces i between the first and last pixel until it lies inside.
func reflected(i, size int) int {
	switch {
	case size == 1:
		return 0
	case i < 0:
		return reflected(-i, size)
	case i >= size:
		return reflected(2*(size-1)-i, size)
	default:
		return i
	}
}

// A dense layer sees every pixel, so its logits and gradient check sampling at all sizes.
func testPicks(t *testing.T, dev engine.Device) {
	for _, c := range []struct{ input, stored arch.Shape }{
		{shape(6, 6, 3), shape(6, 6, 3)}, {shape(6, 8, 3), shape(12, 16, 3)}, {shape(7, 5, 1), shape(21, 15, 1)},
		{shape(9, 7, 10), shape(4, 11, 10)}, {shape(4, 5, 2), shape(1, 1, 2)}, {shape(1, 1, 3), shape(2, 3, 3)},
		{shape(41, 67, 3), shape(41, 67, 3)}, // several bands of rows
	} {
		net := design{input: c.input, classes: 3, build: func(b builder, x string) string { return b.dense(x, 0) }}.network()
		judge(t, dev.Info().Precision, false, func(seed uint64) *report {
			tr := begin(t, dev, net, options(net, 24, withSGD), seed)
			defer tr.close()
			tr.restock(c.stored)
			return tr.compare(tapeMachine)
		})
	}
}
