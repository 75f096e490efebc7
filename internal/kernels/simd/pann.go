package simd

// PANNLanes is how many outputs of a p-network are learnt at once.
const PANNLanes = 16

// A PANNVector has a value for each of those outputs.
type PANNVector = [PANNLanes]float32

// A PANNRow is an example that selects one weight of each input.
type PANNRow struct {
	Sum     PANNVector
	Weights []float32 // (slot, input, lane)
	Slots   []byte    // of each input; at least one
	Next    *byte     // the Slots of a later row, to bring into the cache
	Target  *PANNVector
	Gain    float32
}

func (r *PANNRow) selected(input int) *PANNVector {
	return (*PANNVector)(r.Weights[(int(r.Slots[input])*len(r.Slots)+input)*PANNLanes:])
}

// PANNSum sets Sum to the total of the selected weights.
func (k Kernels) PANNSum(r *PANNRow) { k.Float().pannSum(r) }

func (Kernels) pannSumGo(r *PANNRow) {
	var sum PANNVector
	for i := range r.Slots {
		for lane, w := range r.selected(i) {
			sum[lane] += w
		}
	}
	r.Sum = sum
}

// PANNLearn is PANNSum, and then adds Gain·(Target - Sum) to the selected weights.
func (k Kernels) PANNLearn(r *PANNRow) { k.Float().pannLearn(r) }

func (k Kernels) pannLearnGo(r *PANNRow) {
	k.pannSumGo(r)
	var step PANNVector
	for lane := range step {
		step[lane] = r.Gain * (r.Target[lane] - r.Sum[lane])
	}
	for i := range r.Slots {
		w := r.selected(i)
		for lane := range w {
			w[lane] += step[lane]
		}
	}
}

// A PANNSelection is an example that selects any weights, each with a coefficient C.
type PANNSelection struct {
	Sum, Add, Scale PANNVector
	Weights, Into   []float32 // (cell, lane); they may be the same
	Cells           []int32
	Coefficients    []float32 // of each of those
}

// PANNGather sets Sum to the total of C·W over the selected weights W.
func (k Kernels) PANNGather(s *PANNSelection) { k.Float().pannGather(s) }

func (Kernels) pannGatherGo(s *PANNSelection) {
	var sum PANNVector
	for i, cell := range s.Cells {
		for lane, w := range (*PANNVector)(s.Weights[int(cell)*PANNLanes:]) {
			sum[lane] += s.Coefficients[i] * w
		}
	}
	s.Sum = sum
}

// PANNScatter adds C·(Add + Scale·W) to the selected cells of Into.
func (k Kernels) PANNScatter(s *PANNSelection) { k.Float().pannScatter(s) }

func (Kernels) pannScatterGo(s *PANNSelection) {
	for i, cell := range s.Cells {
		into := (*PANNVector)(s.Into[int(cell)*PANNLanes:])
		for lane, w := range (*PANNVector)(s.Weights[int(cell)*PANNLanes:]) {
			into[lane] += s.Coefficients[i] * (s.Add[lane] + s.Scale[lane]*w)
		}
	}
}

// byteRanges is the argument of pannWiden. The slices have one length, a positive multiple of a vector's bytes.
type byteRanges struct{ Low, High, Row []byte }

// PANNWiden lowers each of low and raises each of high to include that value of row.
func (k Kernels) PANNWiden(low, high, row []byte) {
	n := len(row) &^ (4*k.ISA.Lanes() - 1)
	if n > 0 {
		k.Float().pannWiden(&byteRanges{low[:n], high[:n], row[:n]})
	}
	k.pannWidenGo(&byteRanges{low[n:], high[n:], row[n:]})
}

func (Kernels) pannWidenGo(r *byteRanges) {
	for i, v := range r.Row {
		r.Low[i], r.High[i] = min(r.Low[i], v), max(r.High[i], v)
	}
}
