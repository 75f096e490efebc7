package pretrained

import (
	"math"
	"slices"
	"unsafe"

	"gonum.org/v1/gonum/blas/blas32"

	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

const (
	lanes     = 16  // rows are padded to a multiple of this, which suits every instruction set
	panelRows = 32  // that a factorisation or a substitution settles at a time
	depthStep = 256 // of a product's sums at a time, so that the operands stay in the cache
)

// A matrix is row-major, or a view into one. Its products use the engine's
// kernels, as gonum's would take many seconds for a wide backbone's features.
type matrix struct {
	rows, columns int
	rowStep, step int // from row to row, and along a row; the latter is 1 unless the view is transposed
	values        []float32
}

func padded(n int) int { return ints.RoundUp(n, lanes) }

// newMatrix returns zeros, with the columns padded.
func newMatrix(rows, columns int) matrix {
	columns = padded(columns)
	rowStep := columns | lanes // An even number of cache lines would make rows compete for the same cache sets.
	return matrix{rows, columns, rowStep, 1, make([]float32, rows*rowStep)}
}

func (m matrix) row(i int) []float32 { return m.values[i*m.rowStep:][:m.columns] }

func (m matrix) clone() matrix {
	m.values = slices.Clone(m.values)
	return m
}

func (m matrix) transposed() matrix { return matrix{m.columns, m.rows, m.step, m.rowStep, m.values} }

// view returns the rows from top to bottom-1 of the columns from left to right-1.
func (m matrix) view(top, bottom, left, right int) matrix {
	first := min(top*m.rowStep+left*m.step, len(m.values)) // An empty view may start past the end.
	return matrix{bottom - top, right - left, m.rowStep, m.step, m.values[first:]}
}

// scaled returns factor times m, in a new matrix with the same dimensions.
func (m matrix) scaled(factor float32) matrix {
	result := newMatrix(m.rows, m.columns).view(0, m.rows, 0, m.columns)
	for i := range m.rows {
		row := result.row(i)
		for j := range row {
			row[j] = factor * m.values[i*m.rowStep+j*m.step]
		}
	}
	return result
}

// addProduct adds a times b to m. Only a may be transposed.
func (m matrix) addProduct(a, b matrix) {
	if m.rows == 0 || m.columns == 0 {
		return
	}
	const size = 4 // bytes
	kernels, sum := simd.Best().Float(), unsafe.Pointer(&m.values[0])
	for k := 0; k < b.rows; k += depthStep {
		kernels.Multiply(&simd.Product{
			A: unsafe.Pointer(&a.values[k*a.step]), B: unsafe.Pointer(&b.values[k*b.rowStep]), C: sum, Add: sum,
			M: m.rows, N: m.columns, K: min(depthStep, b.rows-k), Segments: 1, Float: true,
			ARow: size * a.rowStep, AStep: size * a.step, BStep: size * b.rowStep, CRow: size * m.rowStep,
		})
	}
}

// gram returns a square matrix whose upper triangle is that of mᵀm.
func (m matrix) gram() matrix {
	const bandRows = 192
	result := newMatrix(m.columns, m.columns)
	for top := 0; top < m.columns; top += bandRows {
		bottom := min(top+bandRows, m.columns)
		band := result.view(top, bottom, top, m.columns)
		band.addProduct(m.view(0, m.rows, top, bottom).transposed(), m.view(0, m.rows, top, m.columns))
	}
	return result
}

// addScaled adds factor times x to y.
func addScaled(y []float32, factor float32, x []float32) {
	blas32.Implementation().Saxpy(len(y), factor, x, 1, y, 1)
}

func scale(x []float32, factor float32) {
	for i := range x {
		x[i] *= factor
	}
}

// cholesky reads the upper triangle of a symmetric matrix A without negative
// eigenvalues, and overwrites it with that of U, such that UᵀU = A + ridge*I.
func (m matrix) cholesky(ridge float32) {
	for top := 0; top < m.rows; top += panelRows {
		bottom := min(top+panelRows, m.rows)
		above := m.view(0, top, top, bottom).scaled(-1).transposed()
		m.view(top, bottom, top, m.columns).addProduct(above, m.view(0, top, top, m.columns))
		for i := top; i < bottom; i++ {
			row := m.row(i)[i:]
			row[0] = max(row[0], 0) + ridge // Only rounding can make the first term negative.
			scale(row, float32(1/math.Sqrt(float64(row[0]))))
			for j := i + 1; j < bottom; j++ {
				addScaled(m.row(j)[j:], -row[j-i], row[j-i:])
			}
		}
	}
}

// solveLower overwrites b with the solution X of UᵀX = b, where U is m's upper triangle.
func (m matrix) solveLower(b matrix) {
	for top := 0; top < m.rows; top += panelRows {
		bottom := min(top+panelRows, m.rows)
		known := b.view(0, top, 0, b.columns)
		b.view(top, bottom, 0, b.columns).addProduct(m.view(0, top, top, bottom).scaled(-1).transposed(), known)
		for i := top; i < bottom; i++ {
			scale(b.row(i), 1/m.row(i)[i])
			for j := i + 1; j < bottom; j++ {
				addScaled(b.row(j), -m.row(i)[j], b.row(i))
			}
		}
	}
}

// solveUpper overwrites b with the solution X of UX = b, where U is m's upper triangle.
func (m matrix) solveUpper(b matrix) {
	for bottom := m.rows; bottom > 0; bottom -= panelRows {
		top := max(bottom-panelRows, 0)
		known := b.view(bottom, m.rows, 0, b.columns)
		b.view(top, bottom, 0, b.columns).addProduct(m.view(top, bottom, bottom, m.rows).scaled(-1), known)
		for i := bottom - 1; i >= top; i-- {
			scale(b.row(i), 1/m.row(i)[i])
			for j := top; j < i; j++ {
				addScaled(b.row(j), -m.row(j)[i], b.row(i))
			}
		}
	}
}
