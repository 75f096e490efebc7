package pann

import "github.com/nasgpu/nasgpu/kernels/simd"

// tiny is the sum below which variant 2 cannot scale weights, and steps as variant 1 does.
const tiny = 1e-12

// choose lists in s the cells (slot*inputs + input) that a row selects, with their coefficients.
func (t *cpuTrainer) choose(s *simd.PANNSelection, row int32) {
	inputs := t.net.Inputs
	most := len(inputs) * (2*reach + 1)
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
		for i := range inputs {
			first, count := inputs[i].spread(t.x.value(int(row), i), coefficients[n:])
			for j := range count {
				cells[n+j] = int32((first+j)*len(inputs) + i)
			}
			n += count
		}
	}
	s.Cells, s.Coefficients = cells[:n], coefficients[:n]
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
	for _, row := range rows {
		t.choose(&s, row)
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
			miss := rate * (t.net.target(t.truth, int(row), first+o) + base - s.Sum[o])
			if rule.Variant == Multiplicative && (norm[o] >= tiny || norm[o] <= -tiny) {
				s.Add[o], s.Scale[o] = 0, miss/norm[o]
			} else {
				s.Add[o], s.Scale[o] = miss/divisor, 0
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
