//go:build gpu

package cuda

import (
	"math"

	"github.com/nasgpu/nasgpu/internal/engine/cuda/driver"
	"github.com/nasgpu/nasgpu/internal/ints"
)

// A dftKey identifies the two matrices of a transform.
type dftKey struct {
	u, v int
	extent
	inverse bool
}

// alongWidth is the matrix (2V, rows) that takes a real row to its coefficients, as pairs of real and imaginary part.
func (k dftKey) alongWidth(row, x int) float64 {
	sin, cos := math.Sincos(-math.Pi * float64((row/2*2+1)*(x-k.left)) / float64(2*k.v))
	return [2]float64{cos, sin}[row%2]
}

// alongHeight is the matrix (2U, 2*lines) of a complex DFT on such pairs.
func (k dftKey) alongHeight(row, column int) float64 {
	sin, cos := math.Sincos(-2 * math.Pi * float64(row/2*(column/2-k.top)) / float64(k.u))
	return [2][2]float64{{cos, -sin}, {sin, cos}}[row%2][column%2]
}

// matrices returns a transform's two matrices on the card. The inverse's are the transposes, scaled.
func (s *session) matrices(k dftKey) [2]driver.Ptr {
	if _, ok := s.tables[k]; !ok {
		first, second := fragments(2*k.v, k.rows, k.alongWidth), fragments(2*k.u, 2*k.lines, k.alongHeight)
		if k.inverse {
			first = fragments(2*k.lines, 2*k.u, func(i, j int) float64 { return k.alongHeight(j, i) })
			second = fragments(k.rows, 2*k.v, func(i, j int) float64 { return k.alongWidth(j, i) / float64(k.u*k.v) })
		}
		s.tables[k] = [2]driver.Ptr{constant(s, first), constant(s, second)}
	}
	return s.tables[k]
}

// fragments lays out a matrix in bfloat16 as the transform kernel reads it: by 16 x 16
// tiles, and in each the eight values that each of a warp's lanes gives the tensor cores.
func fragments(rows, columns int, at func(row, column int) float64) []uint16 {
	across := ints.CeilDiv(columns, 16)
	table := make([]uint16, ints.CeilDiv(rows, 16)*across*256)
	for i := range table {
		tile, pooledStream, value := i/256, i/8%32, i%8
		row := tile/across*16 + value/2%2*8 + pooledStream/4
		column := tile%across*16 + value/4*8 + value%2*4 + pooledStream%4
		if row < rows && column < columns {
			bits := math.Float32bits(float32(at(row, column)))
			table[i] = uint16((bits + 0x7fff + bits>>16&1) >> 16)
		}
	}
	return table
}
