package pann

import (
	"runtime"

	"github.com/nasgpu/nasgpu/internal/parallel"
)

// grain is about the number of values whose work repays starting a goroutine.
const grain = 1 << 16

// parallelFor calls do for 0 to n-1, on all processors if the work, in values, is worth it.
func parallelFor(n, work int, do func(i int)) {
	if n == 1 || work < grain {
		for i := range n {
			do(i)
		}
		return
	}
	parallel.For(n, do)
}

// parallelChunks shares rows of the given width among the processors.
func parallelChunks(rows, width int, do func(from, to int)) {
	if rows*width < 2*grain {
		do(0, rows)
		return
	}
	n := min(runtime.GOMAXPROCS(0), rows*width/grain)
	parallelFor(n, rows*width, func(i int) { do(rows*i/n, rows*(i+1)/n) })
}
