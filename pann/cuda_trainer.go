//go:build gpu

package pann

import (
	"errors"
	"slices"

	"github.com/nasgpu/nasgpu/internal/engine/cuda/driver"
	"github.com/nasgpu/nasgpu/internal/ints"
)

// These mirror the structs of internal/kernels/cuda/pann.cu.
type (
	cudaInput struct {
		min, max        float64
		intervals, text int64
	}
	cudaRun struct {
		rate float32
		fold int32
	}
	cudaJob struct {
		values, truth, ranges, runs, slots, weights driver.Ptr
		rows, inputs, outputs, width, cells         int32
		bytes, classes, multiply, spread, exact     int32
		base                                        float32
	}
)

// These are set in internal/kernels/cuda/pann.cu too.
const (
	batch            = 16      // rows that the plain kernel takes at once
	mostPlainThreads = 768     // of four inputs each
	mostThreads      = 896     // of the general kernel
	partials         = 4 * 128 // bytes of shared memory in which its warps pool their sums
)

// A cudaTrainer has a stream of its own, so the networks of a sweep share the card.
type cudaTrainer struct {
	queue
	net          *Network
	runs         int
	width, cells int // of one output's weights, which are (slot, width)
	job, stored  driver.Ptr
}

func flag(b bool) int32 {
	if b {
		return 1
	}
	return 0
}

func (d *cudaData) open(n *Network, runs []run) (trainer, error) {
	x, rule := d.x, n.Settings
	t := &cudaTrainer{queue: queue{device: d.device}, net: n, runs: len(runs), width: ints.RoundUp(x.Inputs, 32)}
	t.cells = n.slots() * t.width
	inputs := make([]cudaInput, len(n.Inputs))
	for i, in := range n.Inputs {
		inputs[i] = cudaInput{in.Min, in.Max, int64(in.Intervals), int64(flag(in.Text))}
	}
	list := make([]cudaRun, len(runs))
	for i, r := range runs {
		list[i] = cudaRun{r.rate, int32(r.fold)}
	}
	job := cudaJob{
		values: d.values, truth: d.truth, base: n.base(),
		rows: int32(x.Len()), inputs: int32(x.Inputs), outputs: int32(n.Outputs),
		width: int32(t.width), cells: int32(t.cells),
		bytes: flag(x.Bytes != nil), classes: flag(n.Scales == nil),
		multiply: flag(rule.Variant == Multiplicative), spread: flag(rule.Spread), exact: flag(rule.Exact),
	}
	err := t.do(true, func() {
		job.ranges, job.runs = upload(&t.queue, inputs), upload(&t.queue, list)
		if n.weights == nil && n.initialWeight() == 0 {
			t.stored = t.zeros(4 * t.blocks() * t.cells)
		} else {
			t.stored = upload(&t.queue, slices.Repeat(t.startingWeights(), len(runs)))
		}
		job.weights = t.stored
		if !rule.Spread {
			job.slots = t.alloc(x.Len() * t.width)
		}
		t.job = upload(&t.queue, []cudaJob{job})
		if !rule.Spread {
			t.launch("encode", driver.Dim{X: min(x.Len(), 32*d.device.card.SMs)}, min(t.width, 256), 0, t.job)
		}
	})
	if err != nil {
		return nil, errors.Join(err, t.close())
	}
	return t, nil
}

// blocks counts the outputs of all runs.
func (t *cudaTrainer) blocks() int { return t.runs * t.net.Outputs }

// eachWeight gives the index of each weight of a run in a Network and on the card.
func (t *cudaTrainer) eachWeight(do func(host, card int)) {
	inputs, outputs := len(t.net.Inputs), t.net.Outputs
	for slot := range t.cells / t.width {
		for i := range inputs {
			for o := range outputs {
				do((slot*inputs+i)*outputs+o, o*t.cells+slot*t.width+i)
			}
		}
	}
}

func (t *cudaTrainer) startingWeights() []float32 {
	w := slices.Repeat([]float32{t.net.initialWeight()}, t.net.Outputs*t.cells)
	if t.net.weights != nil {
		t.eachWeight(func(host, card int) { w[card] = t.net.weights[host] })
	}
	return w
}

func (t *cudaTrainer) weights() ([]float32, error) {
	w := make([]float32, t.net.slots()*len(t.net.Inputs)*t.net.Outputs)
	return w, t.do(false, func() {
		stored := download[float32](&t.queue, t.stored, t.net.Outputs*t.cells)
		t.eachWeight(func(host, card int) { w[host] = stored[card] })
	})
}

// uploadLists puts the lists in one array, after their offsets in it, and returns the longest one's length.
func (t *cudaTrainer) uploadLists(lists [][]int32) (p driver.Ptr, most int) {
	all := make([]int32, len(lists)+1)
	all[0] = int32(len(all))
	for i, rows := range lists {
		all = append(all, rows...)
		all[i+1], most = int32(len(all)), max(most, len(rows))
	}
	return upload(&t.queue, all), most
}

// parts returns how many blocks should share an output's rows, to fill the card with at least least rows each.
func (t *cudaTrainer) parts(rows, least, perSM int) int {
	return min(ints.CeilDiv(rows, least), ints.CeilDiv(perSM*t.device.card.SMs, t.blocks()))
}

func (t *cudaTrainer) epoch(rows [][]int32) error {
	plainThreads := ints.CeilDiv(t.width, 4*32) * 32
	plainBytes := 4 * plainThreads * (2 + 4*t.net.slots())
	return t.do(false, func() {
		lists, most := t.uploadLists(rows)
		grid, threads, none := driver.Dim{X: t.blocks()}, min(t.width, mostThreads), driver.Ptr(0)
		switch {
		case t.net.Settings.plain() && plainThreads <= mostPlainThreads && plainBytes <= t.device.shared:
			batches := driver.Dim{X: ints.CeilDiv(most, batch), Y: len(rows)}
			slots, overlaps := t.alloc(batches.X*batches.Y*batch*4*plainThreads), t.alloc(batches.X*batches.Y*batch*batch*2)
			t.launch("arrange", batches, batch*batch, 0, t.job, lists, plainThreads, slots, overlaps)
			t.launch("plain", grid, plainThreads, plainBytes, t.job, lists, batches.X, slots, overlaps)
		case t.net.Settings.Batch:
			grid.Y = t.parts(most, 32, 2048/threads)
			changes := t.zeros(8 * t.cells * grid.X * grid.Y)
			t.launch("epoch", grid, threads, partials, t.job, lists, false, changes)
			t.launch("apply", driver.Dim{X: grid.X, Y: t.parts(t.cells, 256, 8)}, 256, 0, t.job, changes, grid.Y)
		case partials+4*t.cells <= t.device.shared:
			t.launch("epoch", grid, threads, partials+4*t.cells, t.job, lists, true, none)
		default:
			t.launch("epoch", grid, threads, partials, t.job, lists, false, none)
		}
	})
}

func (t *cudaTrainer) launchSums(rows [][]int32) (lists, sums driver.Ptr, most int) {
	lists, most = t.uploadLists(rows)
	sums = t.alloc(4 * t.blocks() * most)
	shared := 4 * t.cells
	if t.net.Settings.Spread || shared > t.device.shared {
		shared = 0
	}
	grid := driver.Dim{X: t.blocks(), Y: t.parts(most, 256, 4)}
	t.launch("sums", grid, 512, shared, t.job, lists, sums, most, shared > 0)
	return lists, sums, most
}

func (t *cudaTrainer) sums(rows []int32) (sums []float32, err error) {
	err = t.do(false, func() {
		_, p, _ := t.launchSums([][]int32{rows})
		sums = download[float32](&t.queue, p, len(rows)*t.net.Outputs)
	})
	return sums, err
}

func (t *cudaTrainer) score(rows [][]int32) ([]tally, error) {
	tallies := make([]tally, t.runs)
	return tallies, t.do(false, func() {
		lists, sums, most := t.launchSums(rows)
		threads := min(most, 512)
		parts := t.alloc(16 * t.runs * threads)
		t.launch("tally", driver.Dim{X: t.runs}, threads, 0, t.job, lists, sums, most, parts)
		for i, part := range download[tally](&t.queue, parts, t.runs*threads) {
			tallies[i/threads].correct += part.correct
			tallies[i/threads].squares += part.squares
		}
	})
}
