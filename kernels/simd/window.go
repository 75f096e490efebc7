package simd

import "unsafe"

// A Window is a row of Pixels results of a pooling or of its gradient, each of which depends on
// Height x Width cells of X. The rows of X are the windows' first cells. Channels is a multiple of Lanes.
type Window struct {
	X, Y, Add        Rows
	Pixels, Channels int
	Height, Width    int // except for WindowMax, Height may be 0
	Down, Right      int // between cells
	Scale            float32
	// Winners holds a uint32 for each element of a maximum: the name of the first cell that had it.
	// It is laid out like that map with four-byte elements. Names are numbers that grow by
	// NameStep from pixel to pixel and, in WindowMax, by NameDown and 1 from cell to cell.
	Winners                  unsafe.Pointer
	Name, NameStep, NameDown uint32
	Next                     Next // used up by the call
}

// cell returns the distance from X.At to a cell of pixel p, counting cells in row order.
func (w *Window) cell(p, i int) int { return p*w.X.Stride + i/w.Width*w.Down + i%w.Width*w.Right }

// winner returns the entry for channel c of the cell at some distance into a map.
func (k Kernels) winner(w *Window, distance, c int) *uint32 {
	return (*uint32)(unsafe.Add(w.Winners, distance*4/k.ElementBytes()+4*c))
}

// WindowSum writes each window's sum times Scale, plus Add, to Y.
func (k Kernels) WindowSum(w *Window) {
	w.Next.pace(w.Pixels, w.Channels)
	k.windowSum(w)
}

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

// WindowMax writes each window's maximum, plus Add, to Y, and fills in Y's Winners if there
// are any. A window with a NaN or an infinity gives a result that is not finite.
func (k Kernels) WindowMax(w *Window) {
	w.Next.pace(w.Pixels, w.Channels)
	k.windowMax(w)
}

func (k Kernels) windowMaxGo(w *Window) {
	for p := range w.Pixels {
		for c := range w.Channels {
			largest, first := k.Load(w.X.Row(p), c), 0
			for i := range w.Height * w.Width {
				x := k.Load(unsafe.Add(w.X.At, w.cell(p, i)), c)
				if x > largest {
					first = i
				}
				largest = max(largest, x) + (x - x) // x-x is NaN for an infinity
			}
			k.storeSum(w.Y.Row(p), w.Add.From(p).At, c, largest)
			if w.Winners != nil {
				*k.winner(w, p*w.Y.Stride, c) = w.Name + uint32(p)*w.NameStep + uint32(first/w.Width)*w.NameDown + uint32(first%w.Width)
			}
		}
	}
}

// WindowMaxGradient writes to each pixel of Y the sum of the cells of X whose Winners name it, plus Add.
func (k Kernels) WindowMaxGradient(w *Window) {
	w.Next.pace(w.Pixels, w.Channels)
	k.windowMaxGradient(w)
}

func (k Kernels) windowMaxGradientGo(w *Window) {
	for p := range w.Pixels {
		for c := range w.Channels {
			var sum float32
			for i := range w.Height * w.Width {
				if *k.winner(w, w.cell(p, i), c) == w.Name+uint32(p)*w.NameStep {
					sum += k.Load(unsafe.Add(w.X.At, w.cell(p, i)), c)
				}
			}
			k.storeSum(w.Y.Row(p), w.Add.From(p).At, c, sum)
		}
	}
}
