package simd

import (
	"math"
	"slices"
	"testing"
	"unsafe"

	"github.com/nasgpu/nasgpu/internal/ints"
)

func TestMultiply(t *testing.T) {
	againstTwins(t, func(b *bench) {
		p := Product{M: b.between(1, 31), N: b.channels() - b.IntN(8)/7, K: b.IntN(9),
			Segments: b.IntN(4), Float: b.IntN(2) == 0, Next: b.next()}
		depth, perWord, out := (p.K+1)*p.Segments, 4/b.ElementBytes(), b.format(p.Float)
		p.A, p.ARow, p.AStep = b.values(b.Kernels, p.M*depth*perWord), 4*depth, 4
		if b.IntN(2) == 0 {
			p.ARow, p.AStep = 4, 4*p.M
		}
		second, c := b.rows(b.Kernels, depth, p.N*perWord), b.rows(out, p.M, p.N)
		p.B, p.BStep, p.C, p.CRow, p.Add = second.At, second.Stride, c.At, c.Stride, b.addend(out, c, p.M).At
		p.ASegment, p.BSegment = (p.K+1)*p.AStep, p.K*p.BStep
		b.Multiply(&p)
	})
}

func TestMultiplyComplex(t *testing.T) {
	againstTwins(t, func(b *bench) {
		c := Complex{M: b.between(1, 31), N: b.channels(), K: b.between(1, 20), Stream: b.IntN(2) == 0, Next: b.next()}
		c.A, c.ARow, c.AStep, c.AImag = b.values(b.Kernels, 2*c.M*c.K), 4*c.K, 4, 4*c.M*c.K
		if b.IntN(2) == 0 {
			c.ARow, c.AStep = 4, 4*c.M
		}
		c.B, c.BStep, c.BImag = b.values(b.Kernels, 2*c.K*c.N), 2*c.N*b.ElementBytes(), 4*c.N
		c.C, c.CRow, c.CImag = b.values(b.Kernels, 2*c.M*c.N), c.BStep, c.BImag
		b.MultiplyComplex(&c)
	})
}

// Small whole numbers make the three products exact, so they must give the bits of the four.
func TestKaratsubaEqualsFourProducts(t *testing.T) {
	againstTwins(t, func(b *bench) {
		if !b.BF16 {
			return
		}
		c := Karatsuba{Complex: Complex{M: b.between(1, 40), N: b.channels(), K: 16 * b.between(2, 4), Next: b.next()}}
		if b.IntN(8) == 0 { // several blocks
			c.M, c.N, c.K = 48, 48, 1040
		}
		c.ARow, c.AStep, c.BStep, c.CRow, c.Stream = 4*c.K, 4, 4*c.N, 4*c.N, b.IntN(2) == 0
		if c.Adjoint = b.IntN(2) == 0; !c.Adjoint && b.IntN(2) == 0 {
			c.M, c.K = 16*ints.CeilDiv(c.M, 16), c.K-2*b.IntN(16)
			c.ARow, c.AStep = 4, 4*c.M
		}
		c.A, c.B, c.C = b.values(b.Kernels, 2*c.M*c.K), b.values(b.Kernels, 2*c.K*c.N), b.values(b.Kernels, 2*c.M*c.N)
		if b.ISA == Portable && c.M%2 == 0 { // The rest check the twins of its own kernels.
			b.MultiplyComplex(&c.Complex)
			return
		}
		if c.Adjoint {
			adjoint := unsafe.Pointer(&make([]uint32, c.K*c.N)[0])
			for i := range c.K * c.N {
				re, im := b.loadComplex(c.B, 0, i)
				b.storeComplex(adjoint, 0, i%c.N*c.K+i/c.N, re, -im)
			}
			c.B, c.BStep = adjoint, 4*c.K
		}
		size := KaratsubaBytes(c.M, c.N, c.K)
		work := make([]byte, size+4096)
		c.Work = unsafe.Pointer(&work[0])
		b.MultiplyKaratsuba(&c)
		if slices.Max(work[size:]) != 0 {
			t.Errorf("a product of %d x %d x %d overran its working memory", c.M, c.N, c.K)
		}
	})
}

func TestTransform(t *testing.T) {
	// quads lays out (sequence, twin, sample, channel). With fewer than 2n samples the middle one is its own mate.
	quads := func(b *bench, format Kernels, size, count, samples, channels int) Quads {
		pixel := channels * size
		return Quads{
			At:   b.values(format, 2*count*samples*pixel/format.ElementBytes()),
			Mate: (samples - 1) * pixel, Twin: samples * pixel, Step: pixel, MateStep: -pixel,
			Vector: b.ISA.Lanes() * size, Next: 2 * samples * pixel,
		}
	}
	againstTwins(t, func(b *bench) {
		for pass, run := range []func(*Transform){b.AnalyseRows, b.AnalyseColumns, b.SynthesiseColumns, b.SynthesiseRows} {
			from, to := b.format(pass%2 == 1), b.format(pass%2 == 0)
			fromSize, toSize := []int{from.ElementBytes(), 4, 4, 4}[pass], []int{4, 4, 4, to.ElementBytes()}[pass]
			channels := 16 * b.between(1, 2)
			p := Transform{In: b.between(1, 9), Out: b.between(1, 19), Count: b.between(1, 3),
				Vectors: channels / b.ISA.Lanes(), Next: b.next()}
			p.Table, p.Stream = &b.floats(2 * p.In * p.Out)[0], b.IntN(2) == 0
			p.From = quads(b, from, fromSize, p.Count, 2*p.In-b.IntN(2), channels)
			p.To = quads(b, to, toSize, p.Count, 2*p.Out-b.IntN(2), channels)
			samples, frequencies, format := p.In, &p.To, to
			if pass >= 2 {
				samples, frequencies, format = p.Out, &p.From, from
			}
			if p.Radix2 = b.IntN(2) == 0 && samples > 1 && b.tested == AVX512; p.Radix2 {
				count := p.In + p.Out - samples // Frequencies and their mates run the same way.
				*frequencies = quads(b, format, 4, p.Count, 2*count, channels)
				frequencies.Mate, frequencies.MateStep = count*frequencies.Step, frequencies.Step
			}
			if pass >= 2 {
				p.Add = b.addend(to, Rows{p.To.At, p.To.Next}, p.Count).At
			}
			run(&p)
		}
	})
}

func TestNorm(t *testing.T) {
	againstTwins(t, func(b *bench) {
		for _, run := range []func(*Norm){b.Moments, b.Normalise, b.GradientSums, b.Gradient} {
			n := Norm{Rows: b.between(1, 20), Channels: b.channels(), Floor: float32([]float64{0, math.Inf(-1)}[b.IntN(2)])}
			for _, r := range []*Rows{&n.X, &n.DY, &n.Y} {
				*r = b.rows(b.Kernels, n.Rows, n.Channels)
			}
			for _, v := range []*[]float32{&n.Mean, &n.Scale, &n.Shift, &n.Slope, &n.Offset, &n.Sum, &n.Weighted} {
				*v = b.floats(n.Channels)
			}
			n.Add, n.Capped = b.addend(b.Kernels, n.Y, n.Rows), b.IntN(2) == 0
			run(&n)
		}
	})
}

func TestPointwise(t *testing.T) {
	againstTwins(t, func(b *bench) {
		p := Pointwise{Rows: b.between(1, 20), Channels: b.channels(), Key: b.Uint32(),
			First: b.Uint32(), Span: b.Uint32(), Threshold: b.Uint32(), Scale: 2}
		p.X, p.Y = b.rows(b.Kernels, p.Rows, p.Channels), b.rows(b.Kernels, p.Rows, p.Channels)
		p.Gate, p.Add = b.addend(b.Kernels, p.X, p.Rows), b.addend(b.Kernels, p.Y, p.Rows)
		for c := range p.Channels * b.IntN(2) {
			p.Index = append(p.Index, int32(c%7-1))
		}
		b.Pointwise(&p)
	})
}

func TestWindow(t *testing.T) {
	againstTwins(t, func(b *bench) {
		for pass, run := range []func(*Window){b.WindowMax, b.WindowSum, b.WindowMaxGradient} {
			w := Window{Lines: b.between(1, 3), Pixels: b.between(1, 7), Channels: b.channels(),
				Height: b.between(1-min(pass, 1), 3), Width: b.between(1, 4), Scale: 0.25}
			stride := b.IntN(3)
			across, down := w.Pixels*stride+w.Width, w.Lines+w.Height
			x, results := b.rows(b.Kernels, down*across, w.Channels), w.Lines*(w.Pixels+1)
			w.X, w.Down, w.Right = Rows{x.At, stride * x.Stride}, across*x.Stride, x.Stride
			w.Y = b.rows(b.Kernels, results, w.Channels)
			w.Add, w.XLine, w.YLine = b.addend(b.Kernels, w.Y, results), w.Down, (w.Pixels+1)*w.Y.Stride
			w.Name, w.NameLine, w.NameStep, w.NameDown = b.Uint32N(3), b.Uint32N(2), b.Uint32N(2), 10
			names := b.floats(max(down*across, results) * (w.Channels + 16))
			for i := range names {
				names[i] = math.Float32frombits(b.Uint32N(5))
			}
			if pass == 2 || b.IntN(2) == 0 {
				w.Winners = unsafe.Pointer(&names[0])
			}
			run(&w)
		}
	})
}

func TestDepthwise(t *testing.T) {
	againstTwins(t, func(b *bench) {
		for _, run := range []func(*Depthwise){b.Correlate, b.CorrelateWeights} {
			d := Depthwise{Lines: b.between(1, 3), Pixels: b.between(1, 9), Channels: b.channels()}
			d.Height, d.Width = b.between(0, 3), b.between(1, 5)
			stride := b.IntN(3)
			across, results := d.Pixels*stride+d.Width, d.Lines*(d.Pixels+1)
			x := b.rows(b.Kernels, (d.Lines+d.Height)*across, d.Channels)
			d.X, d.XLine, d.Down, d.Right = Rows{x.At, stride * x.Stride}, across*x.Stride, across*x.Stride, x.Stride
			d.Y = b.rows(b.Kernels, results, d.Channels)
			d.Add, d.YLine = b.addend(b.Kernels, d.Y, results), (d.Pixels+1)*d.Y.Stride
			weights := b.rows(b.Float(), 3*6, d.Channels)
			d.Weights, d.WeightDown, d.WeightRight = weights.At, 6*weights.Stride, weights.Stride
			if b.IntN(2) == 0 { // as in a gradient
				d.Weights, d.WeightDown, d.WeightRight = weights.Row(3*6-1), -d.WeightDown, -d.WeightRight
			}
			run(&d)
		}
	})
}

func TestPack(t *testing.T) {
	againstTwins(t, func(b *bench) {
		rows, columns, float := b.between(1, 9), b.between(1, 70), b.IntN(2) == 0
		b.Words(&Pack{From: b.rows(b.format(float), rows, columns), To: b.rows(b.Float(), rows, columns),
			Rows: rows, Columns: columns, Float: float})

		columns = b.channels() - b.IntN(8)/7
		from := b.floats(rows * columns)
		for i := range from {
			from[i] = math.Float32frombits(0x3f000000 + b.Uint32N(1<<11)<<14) // many are ties
		}
		b.Narrow(&Pack{From: Rows{unsafe.Pointer(&from[0]), 4 * columns},
			To: b.rows(b.Kernels, rows, columns), Rows: rows, Columns: columns})

		rows, columns = 8*b.between(1, 4)-b.IntN(8)/7, 4*b.between(1, 9)-b.IntN(8)/7
		b.Transpose(&Pack{From: b.rows(b.Float(), rows, columns), To: b.rows(b.Float(), columns, rows),
			Rows: rows, Columns: columns})
	})
}

func TestOptimizers(t *testing.T) {
	againstTwins(t, func(b *bench) {
		n := b.channels()
		u := Update{W: b.floats(n), G: b.floats(n), M: b.floats(n), V: b.floats(n), Rate: 0.25, Momentum: 0.5, Decay: 2}
		b.SGD(&u)
		for i, v := range u.V {
			u.V[i] = v * v
		}
		u.Beta2, u.Fresh1, u.Fresh2, u.Unbias2, u.Epsilon = 0.75, 0.5, 0.25, 4, 0.125
		b.Adam(&u)
		float := b.IntN(2) == 0
		format := b.format(float)
		b.Blend(&Blend{A: b.values(format, n), B: b.values(b.Kernels, n), Y: b.values(format, n),
			Count: n, ScaleA: 0.5, ScaleB: -3, Float: float})
	})
}

func TestNaNPassesReLUAndMaximum(t *testing.T) {
	for _, isa := range Supported() {
		k, ones := Kernels{ISA: isa}, slices.Repeat([]float32{1}, 3*16)
		x, y := slices.Clone(ones), make([]float32, 3*16)
		x[16+5] = float32(math.NaN())
		in, out := Rows{unsafe.Pointer(&x[0]), 64}, Rows{unsafe.Pointer(&y[0]), 64}
		k.Normalise(&Norm{X: in.From(1), Y: out, Rows: 1, Channels: 16, Scale: ones, Shift: ones})
		k.Pointwise(&Pointwise{X: in.From(1), Gate: in.From(1), Y: out.From(1), Rows: 1, Channels: 16})
		k.WindowMax(&Window{X: in, Y: out.From(2), Lines: 1, Pixels: 1, Channels: 16, Height: 1, Width: 3, Right: 64})
		for i, v := range y {
			if math.IsNaN(float64(v)) != (i%16 == 5) {
				t.Errorf("%v: value %d of kernel %d is %v", isa, i%16, i/16, v)
			}
		}
	}
}
