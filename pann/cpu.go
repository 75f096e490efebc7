package pann

import (
	"context"
	"slices"

	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

// lanes is the number of outputs in a panel. Outputs learn independently, so they are
// taken a vector at a time, and a slot's weights in a panel fill one cache line.
const lanes = simd.PANNLanes

// CPU returns the processor as a device. It uses up to GOMAXPROCS cores and needs no closing.
func CPU() Device { return cpuDevice{simd.Best()} }

type cpuDevice struct{ kernels simd.Kernels }

func (cpuDevice) Name() string { return "cpu" }
func (cpuDevice) Close() error { return nil }

func (d cpuDevice) load(x *Examples, truth []float32) (loaded, error) {
	return &cpuData{d.kernels, x, truth}, nil
}

type cpuData struct {
	kernels simd.Kernels
	x       *Examples
	truth   []float32
}

func (*cpuData) close() error { return nil }

// maxCachedGaussians is the most values whose coefficients are worked out once, not in every epoch.
// Each takes 32 bytes.
const maxCachedGaussians = 1 << 20

type cpuTrainer struct {
	*cpuData
	net       *Network
	runs      []run
	slots     []byte           // (row, input); nil with spread, whose coefficients need the values themselves
	tables    []*[256]gaussian // with spread on bytes: by input and value
	gaussians []gaussian       // with spread on few values: (row, input)
	count     int              // of panels in a run
	panels    [][]float32      // (run, panel), each (slot, input, lane)
}

func (d *cpuData) open(n *Network, runs []run) (trainer, error) {
	t := &cpuTrainer{cpuData: d, net: n, runs: runs, count: ints.CeilDiv(n.Outputs, lanes)}
	if !n.Settings.Spread {
		t.slots = encode(d.x, n.Inputs)
	} else if d.x.worthLookupTables() {
		t.tables = lookupTables(n.Inputs, (*Input).spread)
	} else if values := d.x.Len() * d.x.Inputs; values <= maxCachedGaussians {
		t.gaussians = make([]gaussian, values)
		for i := range t.gaussians {
			n.Inputs[i%d.x.Inputs].spread(d.x.value(i/d.x.Inputs, i%d.x.Inputs), &t.gaussians[i])
		}
	}
	cells, initial := n.slots()*len(n.Inputs), n.initialWeight()
	for i := range len(runs) * t.count {
		w := make([]float32, cells*lanes)
		first, width := t.outputs(i % t.count)
		for cell := range cells {
			if n.weights != nil {
				copy(w[cell*lanes:], n.weights[cell*n.Outputs+first:][:width])
			} else if initial != 0 {
				for o := range width {
					w[cell*lanes+o] = initial
				}
			}
		}
		t.panels = append(t.panels, w)
	}
	return t, nil
}

// outputs returns the range of outputs in a panel.
func (t *cpuTrainer) outputs(panel int) (first, width int) {
	return panel * lanes, min(lanes, t.net.Outputs-panel*lanes)
}

func (t *cpuTrainer) row(row int32) []byte { return t.slots[int(row)*t.x.Inputs:][:t.x.Inputs] }

func (t *cpuTrainer) epoch(rows [][]int32) error { return t.epochUntil(context.Background(), rows) }

// epochUntil is epoch, but starts no more panels once ctx has ended.
func (t *cpuTrainer) epochUntil(ctx context.Context, rows [][]int32) error {
	parallelFor(len(t.panels), len(t.panels)*len(rows[0])*t.x.Inputs, func(i int) {
		if ctx.Err() != nil {
			return
		}
		r := t.runs[i/t.count]
		if t.net.Settings.plain() {
			t.plainEpoch(t.panels[i], i%t.count, r.rate, rows[r.fold])
		} else {
			t.generalEpoch(t.panels[i], i%t.count, r.rate, rows[r.fold])
		}
	})
	return ctx.Err()
}

// prefetchDistance is how many rows before its turn a row is fetched into the cache, as they come in random order.
const prefetchDistance = 4

func (t *cpuTrainer) plainEpoch(w []float32, panel int, rate float32, rows []int32) {
	first, width := t.outputs(panel)
	r := simd.PANNRow{Weights: w, Gain: rate / float32(t.x.Inputs)}
	// Any window of hot that covers its middle is a class's targets; the first is all zeros.
	var hot [2 * lanes]float32
	if t.net.Scales == nil {
		hot[lanes] = 1
	}
	// Gathering the truth of many rows at once lets their cache misses overlap.
	var truth [64]simd.PANNVector
	var start [len(truth)]int
	for from := 0; from < len(rows); from += len(truth) {
		some := rows[from:min(from+len(truth), len(rows))]
		for k, row := range some {
			if t.net.Scales != nil {
				copy(truth[k][:], t.truth[int(row)*t.net.Outputs+first:][:width])
				continue
			}
			start[k] = lanes - (int(t.truth[row]) - first)
			if uint(start[k]) > lanes { // The class is in another panel.
				start[k] = 0
			}
		}
		for k, row := range some {
			upcoming := rows[min(from+k+prefetchDistance, len(rows)-1)]
			r.Slots, r.Next, r.Target = t.row(row), &t.row(upcoming)[0], &truth[k]
			if t.net.Scales == nil {
				r.Target = (*simd.PANNVector)(hot[start[k]:])
			}
			t.kernels.PANNLearn(&r)
		}
	}
}

func (t *cpuTrainer) runSums(run int, rows []int32) []float32 {
	sums := make([]float32, len(rows)*t.net.Outputs)
	parallelChunks(len(rows), t.x.Inputs*t.count, func(from, to int) {
		var r simd.PANNRow
		var s simd.PANNSelection
		for k := from; k < to; k++ {
			if t.slots == nil {
				t.selectCells(&s, rows[k])
			}
			for panel, w := range t.panels[run*t.count:][:t.count] {
				sum := &r.Sum
				if t.slots == nil {
					s.Weights, sum = w, &s.Sum
					t.kernels.PANNGather(&s)
				} else {
					r.Weights, r.Slots, r.Next = w, t.row(rows[k]), &t.row(rows[min(k+prefetchDistance, to-1)])[0]
					t.kernels.PANNSum(&r)
				}
				first, width := t.outputs(panel)
				copy(sums[k*t.net.Outputs+first:], sum[:width])
			}
		}
	})
	return sums
}

func (t *cpuTrainer) sums(rows []int32) ([]float32, error) { return t.runSums(0, rows), nil }

func (t *cpuTrainer) score(rows [][]int32) ([]tally, error) {
	tallies := make([]tally, len(t.runs))
	for i, r := range t.runs {
		for some := range slices.Chunk(rows[r.fold], grain) {
			part := t.net.tally(t.runSums(i, some), t.truth, some)
			tallies[i].correct += part.correct
			tallies[i].squares += part.squares
		}
	}
	return tallies, nil
}

func (t *cpuTrainer) weights() ([]float32, error) {
	cells := len(t.panels[0]) / lanes
	weights := make([]float32, cells*t.net.Outputs)
	for panel, w := range t.panels[:t.count] {
		first, width := t.outputs(panel)
		for cell := range cells {
			copy(weights[cell*t.net.Outputs+first:], w[cell*lanes:][:width])
		}
	}
	return weights, nil
}
