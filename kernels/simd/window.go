package simd

import "unsafe"

// A Window is a row of Pixels outputs of a pooling, each of which sees Height x Width cells of X.
// The rows of X are the windows' first cells. Channels is a multiple of Lanes.
type Window struct {
	X, Y, Add        Rows
	DX               unsafe.Pointer // laid out like X.At
	Pixels, Channels int
	Height, Width    int // for Sum alone, Height may be 0
	Down, Right      int // between cells
	Scale            float32
}

// cell returns the distance from X.At to a cell of pixel p, counting cells in row order.
func (w *Window) cell(p, i int) int { return p*w.X.Stride + i/w.Width*w.Down + i%w.Width*w.Right }

// WindowSum writes each window's sum times Scale, plus Add, to Y.
func (k Kernels) WindowSum(w *Window) { k.windowSum(w) }

func (k Kernels) windowSumGo(w *Window) {
	for p := range w.Pixels {
		for c := range w.Channels {
			var sum float32
			for i := range w.Height * w.Width {
				sum += k.Load(unsafe.Add(w.X.At, w.cell(p, i)), c)
			}
			k.storeSum(w.Y.Row(p), w.Add.From(p).At, c, sum*w.Scale)
		}
	}
}

// WindowMax writes each window's maximum, plus Add, to Y. It is not finite if any cell is NaN.
func (k Kernels) WindowMax(w *Window) { k.windowMax(w) }

func (k Kernels) windowMaxGo(w *Window) {
	for p := range w.Pixels {
		for c := range w.Channels {
			largest, _ := k.largest(w, p, c)
			k.storeSum(w.Y.Row(p), w.Add.From(p).At, c, largest)
		}
	}
}

func (k Kernels) largest(w *Window, p, c int) (value float32, first int) {
	value = k.Load(w.X.Row(p), c)
	for i := range w.Height * w.Width {
		x := k.Load(unsafe.Add(w.X.At, w.cell(p, i)), c)
		if x > value {
			first = i
		}
		value = max(value, x)
	}
	return value, first
}

// WindowMaxGradient adds each value of Y to DX at the first cell that holds its window's maximum.
func (k Kernels) WindowMaxGradient(w *Window) { k.windowMaxGradient(w) }

func (k Kernels) windowMaxGradientGo(w *Window) {
	for p := range w.Pixels {
		for c := range w.Channels {
			_, first := k.largest(w, p, c)
			dx := unsafe.Add(w.DX, w.cell(p, first))
			k.storeSum(dx, dx, c, k.Load(w.Y.Row(p), c))
		}
	}
}
