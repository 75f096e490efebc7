package pann

import (
	"runtime"

	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

// minScalableSum is the sum below which variant 2 cannot scale weights, and steps as variant 1 does.
const minScalableSum = 1e-12

// selectCells lists in s the cells (slot*inputs + input) that a row selects, with their coefficients.
func (t *cpuTrainer) selectCells(s *simd.PANNSelection, row int32) {
	inputs := t.net.Inputs
	most := len(inputs) * taps
	if s.Cells == nil {
		s.Cells, s.Coefficients = make([]int32, most), make([]float32, most)
	}
	cells, coefficients := s.Cells[:most], s.Coefficients[:most]
	n := 0
	if t.slots != nil {
		for i, slot := range t.row(row) {
			cells[i], coefficients[i] = int32(int(slot)*len(inputs)+i), 1
		}
		n = len(inputs)
	} else {
		var computed gaussian
		step := int32(len(inputs))
		for i := range inputs {
			b := &computed
			if t.gaussians != nil {
				b = &t.gaussians[int(row)*len(inputs)+i]
			} else if t.tables != nil {
				b = &t.tables[i][t.x.Bytes[int(row)*len(inputs)+i]]
			} else {
				inputs[i].spread(t.x.value(int(row), i), b)
			}
			// Writing all taps, to be overwritten past the count, leaves no branch to mispredict.
			c, to, cell := &b.coefficients, (*[taps]int32)(cells[n:]), int32(b.first)*step+int32(i)
			to[0], to[1], to[2], to[3] = cell, cell+step, cell+2*step, cell+3*step
			to[4], to[5], to[6] = cell+4*step, cell+5*step, cell+6*step
			into := (*[taps]float32)(coefficients[n:])
			into[0], into[1], into[2], into[3], into[4], into[5], into[6] = c[0], c[1], c[2], c[3], c[4], c[5], c[6]
			n += int(b.count)
		}
	}
	s.Cells, s.Coefficients = cells[:n], coefficients[:n]
}

const prefetchRows = 32

// prefetch touches the ends of some rows, which come in random order, so that their cache misses overlap.
func (t *cpuTrainer) prefetch(rows []int32) {
	total, width := 0.0, len(t.truth)/t.x.Len()
	for _, row := range rows {
		total += t.x.value(int(row), 0) + t.x.value(int(row), t.x.Inputs-1) + float64(t.truth[int(row)*width])
	}
	runtime.KeepAlive(total)
}

// generalEpoch serves every rule. A row changes each weight W that it selects by C·(Add + Scale·W).
func (t *cpuTrainer) generalEpoch(w []float32, panel int, rate float32, rows []int32) {
	rule, base := t.net.Settings, t.net.base()
	first, width := t.outputs(panel)
	s, squared := simd.PANNSelection{Weights: w, Into: w}, simd.PANNSelection{Weights: w}
	var counts []int32
	if rule.Batch {
		s.Into, counts = make([]float32, len(w)), make([]int32, len(w)/lanes)
	}
	for k, row := range rows {
		if k%prefetchRows == 0 {
			t.prefetch(rows[k:min(k+prefetchRows, len(rows))])
		}
		t.selectCells(&s, row)
		t.kernels.PANNGather(&s)
		divisor, norm := float32(t.x.Inputs), &s.Sum // norm is the total of C²·W
		if rule.Spread && rule.Exact {
			divisor = 0
			for _, c := range s.Coefficients {
				divisor += c * c
			}
		}
		if rule.Spread && rule.Variant == Multiplicative {
			squared.Cells, squared.Coefficients, norm = s.Cells, squared.Coefficients[:0], &squared.Sum
			for _, c := range s.Coefficients {
				squared.Coefficients = append(squared.Coefficients, c*c)
			}
			t.kernels.PANNGather(&squared)
		}
		for o := range width {
			residual := rate * (t.net.target(t.truth, int(row), first+o) + base - s.Sum[o])
			if rule.Variant == Multiplicative && (norm[o] >= minScalableSum || norm[o] <= -minScalableSum) {
				s.Add[o], s.Scale[o] = 0, residual/norm[o]
			} else {
				s.Add[o], s.Scale[o] = residual/divisor, 0
			}
		}
		t.kernels.PANNScatter(&s)
		if rule.Batch {
			for _, cell := range s.Cells {
				counts[cell]++
			}
		}
	}
	for cell, count := range counts {
		for o := range width {
			w[cell*lanes+o] += s.Into[cell*lanes+o] / float32(max(count, 1))
		}
	}
}
