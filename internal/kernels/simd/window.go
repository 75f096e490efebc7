package simd

import "unsafe"

// A Window is Lines x Pixels results of a pooling or of its gradient, each of which depends on
// Height x Width cells of X. Channels is a multiple of Lanes.
type Window struct {
	X, Y, Add               Rows // the first line, with the first cell of each window for X
	XLine, YLine            int  // between lines; YLine serves Add too
	Lines, Pixels, Channels int
	Height, Width           int // except for WindowMax, Height may be 0
	Down, Right             int // between cells
	Scale                   float32
	// Winners holds a uint32 for each element of a maximum: the name of the first cell that had it. It is laid
	// out like that map with four-byte elements. Names are numbers that grow by NameLine from line to line,
	// by NameStep from pixel to pixel and, in WindowMax, by NameDown and 1 from cell to cell.
	Winners                            unsafe.Pointer
	Name, NameLine, NameStep, NameDown uint32
}

// eachWindow stores what value returns for each channel of each pixel, given the distances into X and Y
// and the pixel's name.
func (k Kernels) eachWindow(w *Window, value func(x, y, c int, name uint32) float32) {
	for line := range w.Lines {
		for p := range w.Pixels {
			x, y, add := line*w.XLine+p*w.X.Stride, line*w.YLine+p*w.Y.Stride, Offset(w.Add.At, line*w.YLine+p*w.Add.Stride)
			for c := range w.Channels {
				k.storeSum(unsafe.Add(w.Y.At, y), add, c, value(x, y, c, w.Name+uint32(line)*w.NameLine+uint32(p)*w.NameStep))
			}
		}
	}
}

// cell returns the distance from a window's first cell to another, counting in row order.
func (w *Window) cell(i int) int { return i/w.Width*w.Down + i%w.Width*w.Right }

// winner returns the entry for channel c of the cell at some distance into a map.
func (k Kernels) winner(w *Window, distance, c int) *uint32 {
	return (*uint32)(unsafe.Add(w.Winners, distance*4/k.ElementBytes()+4*c))
}

// WindowSum writes each window's sum times Scale, plus Add, to Y.
func (k Kernels) WindowSum(w *Window) { k.windowSum(w) }

func (k Kernels) windowSumGo(w *Window) {
	k.eachWindow(w, func(x, _, c int, _ uint32) (sum float32) {
		for i := range w.Height * w.Width {
			sum += k.Load(unsafe.Add(w.X.At, x+w.cell(i)), c)
		}
		return sum * w.Scale
	})
}

// WindowMax writes each window's maximum, plus Add, to Y, and fills in Y's Winners if there
// are any. A window with a NaN or an infinity gives a result that is not finite.
func (k Kernels) WindowMax(w *Window) { k.windowMax(w) }

func (k Kernels) windowMaxGo(w *Window) {
	k.eachWindow(w, func(x, y, c int, name uint32) float32 {
		largest, first := k.Load(unsafe.Add(w.X.At, x), c), 0
		for i := range w.Height * w.Width {
			v := k.Load(unsafe.Add(w.X.At, x+w.cell(i)), c)
			if v > largest {
				first = i
			}
			largest = max(largest, v) + (v - v) // v-v is NaN for an infinity
		}
		if w.Winners != nil {
			*k.winner(w, y, c) = name + uint32(first/w.Width)*w.NameDown + uint32(first%w.Width)
		}
		return largest
	})
}

// WindowMaxGradient writes to each pixel of Y the sum of the cells of X whose Winners name it, plus Add.
func (k Kernels) WindowMaxGradient(w *Window) { k.windowMaxGradient(w) }

func (k Kernels) windowMaxGradientGo(w *Window) {
	k.eachWindow(w, func(x, _, c int, name uint32) (sum float32) {
		for i := range w.Height * w.Width {
			if *k.winner(w, x+w.cell(i), c) == name {
				sum += k.Load(unsafe.Add(w.X.At, x+w.cell(i)), c)
			}
		}
		return sum
	})
}
