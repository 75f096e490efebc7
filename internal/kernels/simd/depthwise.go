package simd

import "unsafe"

// A Depthwise is Lines x Pixels cells of a map Y, each paired with Height x Width cells of X, as in a Window.
// Each cell of a window has a float32 weight for each channel. Channels is a multiple of Lanes, and Height may be 0.
type Depthwise struct {
	X, Y, Add               Rows
	XLine, YLine            int
	Lines, Pixels, Channels int
	Height, Width           int
	Down, Right             int
	Weights                 unsafe.Pointer // of the window's first cell
	WeightDown, WeightRight int
}

// cell returns the values and the weights of one pixel's cell i, counting in row order.
func (d *Depthwise) cell(line, pixel, i int) (x unsafe.Pointer, weights []float32) {
	down, right := i/d.Width, i%d.Width
	x = unsafe.Add(d.X.Row(pixel), line*d.XLine+down*d.Down+right*d.Right)
	return x, unsafe.Slice((*float32)(unsafe.Add(d.Weights, down*d.WeightDown+right*d.WeightRight)), d.Channels)
}

// Correlate writes each window's weighted sum, plus Add, to Y.
func (k Kernels) Correlate(d *Depthwise) { k.correlate(d) }

func (k Kernels) correlateGo(d *Depthwise) {
	for line := range d.Lines {
		for pixel := range d.Pixels {
			y, add := unsafe.Add(d.Y.Row(pixel), line*d.YLine), Offset(d.Add.From(pixel).At, line*d.YLine)
			for first := 0; first < d.Channels; first += len(block{}) {
				var sums block
				for i := range d.Height * d.Width {
					x, weights := d.cell(line, pixel, i)
					for c := range sums {
						sums[c] += k.Load(x, first+c) * weights[first+c]
					}
				}
				for c, sum := range sums {
					k.storeSum(y, add, first+c, sum)
				}
			}
		}
	}
}

// CorrelateWeights adds to each weight its cell's products with Y, over all the windows.
func (k Kernels) CorrelateWeights(d *Depthwise) { k.correlateWeights(d) }

func (k Kernels) correlateWeightsGo(d *Depthwise) {
	for line := range d.Lines {
		for pixel := range d.Pixels {
			y := unsafe.Add(d.Y.Row(pixel), line*d.YLine)
			for i := range d.Height * d.Width {
				x, sums := d.cell(line, pixel, i)
				for c := range sums {
					sums[c] += k.Load(x, c) * k.Load(y, c)
				}
			}
		}
	}
}
