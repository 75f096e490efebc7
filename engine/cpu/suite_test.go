package cpu

import (
	"fmt"
	"slices"
	"testing"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/engine/enginetest"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

func open(t testing.TB, o Options) *Device {
	t.Helper()
	d, err := Open(o)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// eachKernels runs test on every instruction set and precision, skipping those that the processor lacks.
func eachKernels(t *testing.T, test func(*testing.T, Options)) {
	all := []simd.Kernels{{}, {ISA: simd.AVX2}, {ISA: simd.AVX512}, {ISA: simd.AVX512, BF16: true}, {ISA: simd.NEON}}
	for _, k := range all {
		o := Options{ISA: k.ISA.String(), Precision: engine.FP32, Threads: 3}
		if k.BF16 {
			o.Precision = engine.BF16
		}
		t.Run(fmt.Sprint(o.ISA, " ", o.Precision), func(t *testing.T) {
			if !slices.Contains(simd.Supported(), k.ISA) || k.BF16 && !simd.Best().BF16 {
				t.Skip("the processor lacks it")
			}
			if got := open(t, o).kernels; got != k {
				t.Fatalf("opened %+v, want %+v", got, k)
			}
			test(t, o)
		})
	}
}

// forced makes a device use one tiling wherever it can.
// Elsewhere it convolves directly, or unfolds if the tiles are several.
func forced(d *Device, t tiling) *Device {
	d.choose = func(k simd.Kernels, s *plan.Conv) tiling {
		switch {
		case transformable(k, s):
			return t
		case t.down > 1:
			return unfolding
		default:
			return tiling{}
		}
	}
	return d
}

func TestSuite(t *testing.T) {
	eachKernels(t, func(t *testing.T, o Options) {
		t.Run("direct", func(t *testing.T) { enginetest.Run(t, forced(open(t, o), tiling{})) })
		t.Run("fourier", func(t *testing.T) { enginetest.Run(t, forced(open(t, o), tiling{1, 1})) })
		t.Run("tiled", func(t *testing.T) { enginetest.Run(t, forced(open(t, o), tiling{4, 3})) })
	})
}

func TestPyTorchAgrees(t *testing.T) { enginetest.Peer(t, open(t, Options{Precision: engine.FP32})) }

func TestRepeatable(t *testing.T) { enginetest.Repeatable(t, open(t, Options{Threads: 4})) }

// Only large networks reach the blocking of channels, the split sums and the stores that bypass the cache.
func TestFullSize(t *testing.T) {
	if testing.Short() || simd.Best().ISA == simd.Portable {
		t.Skip("it takes seconds with vector instructions, and minutes without")
	}
	enginetest.FullSize(t, open(t, Options{}), forced(open(t, Options{Precision: engine.FP32}), tiling{}))
}
