package search

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/pretrained"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/method"
)

// sides are the sizes that a search chooses among, as those of squares of the same area.
var sides = []int{32, 48, 64, 96, 128, 160, 224}

// largestSide returns the largest size that is worth preparing so many images at. A longer search can use more pixels.
func largestSide(images int, seconds float64) int {
	const pixels, morePerSecond, mostPixels = 60e6, 1e6, 700e6
	best := sides[0]
	for _, side := range sides {
		if float64(images*side*side) <= min(pixels+morePerSecond*seconds, mostPixels) {
			best = side
		}
	}
	return best
}

// sizes returns those that the data has, the smallest first.
func (s *search) sizes() (sizes []arch.Shape) {
	for _, shape := range slices.Backward(slices.Concat([]data.Shape{s.set.Shape}, s.set.Smaller)) {
		sizes = append(sizes, arch.Shape(shape))
	}
	return sizes
}

// nearestSize returns the data's size whose area is most like that of a square.
func (s *search) nearestSize(side int) arch.Shape {
	misfit := func(size arch.Shape) float64 { return math.Abs(math.Log(float64(size.H*size.W) / float64(side*side))) }
	best := arch.Shape(s.set.Shape)
	for _, size := range s.sizes() {
		if misfit(size) < misfit(best) {
			best = size
		}
	}
	return best
}

func (s *search) network(c Candidate) *arch.Network {
	return c.Genome.Network(c.Input, len(s.set.Classes), c.Width)
}

// work estimates the time that training a candidate on one image takes, in the units of train.ImageWork.
// It counts the optimiser, which takes half of the time in the small batches of small data.
func (s *search) work(c Candidate) float64 {
	const typicalEpochs, workPerWeight = 20, 1000
	net, examples := s.network(c), s.set.Train.Len()
	batch := min(s.recipe(c, examples, typicalEpochs*float64(examples)).Batch, examples)
	if isTransfer(c) {
		return pretrained.ImageWork(net, batch)
	}
	nodes, _ := net.Resolve() // Its job will say what is wrong with a network.
	params, _ := nodes.Cost()
	return train.ImageWork(net) + workPerWeight*float64(params)/float64(batch)
}

// widths are those that the scheduler chooses among.
var widths = []float64{1.0 / 16, 0.125, 0.25, 0.375, 0.5, 0.75, 1, 1.5, 2, 3, 4}

// largestParams bounds what the scheduler widens a network to.
const largestParams = 30_000_000

// narrowed returns the candidate at its width, or else at the widest below that keeps to the cost limits.
func (s *search) narrowed(c Candidate) (Candidate, bool) {
	for _, width := range slices.Backward(append(slices.Clone(widths), c.Width)) {
		narrow := c
		if narrow.Width = width; width <= c.Width && s.limits().Admit(s.network(narrow)) {
			return narrow, true
		}
	}
	return c, false
}

// baselineSize returns the largest size up to one at which some width of the baseline keeps to the cost limits.
func (s *search) baselineSize(most arch.Shape) (size arch.Shape, fits bool) {
	for _, size := range slices.Backward(s.sizes()) {
		narrowest := arch.Baseline(size, len(s.set.Classes), widths[0])
		if size.Size() <= most.Size() && s.limits().Admit(narrowest) {
			return size, true
		}
	}
	return most, false
}

// checkLimits refuses cost limits that no baseline keeps to, unless the method has networks of its own.
func (s *search) checkLimits() error {
	if _, fits := s.baselineSize(arch.Shape(s.set.Shape)); fits || s.Method != "" || len(s.Arch) > 0 || s.Base != nil {
		return nil
	}
	nodes, err := arch.Baseline(s.sizes()[0], len(s.set.Classes), widths[0]).Resolve()
	params, macs := nodes.Cost()
	return cmp.Or(err,
		fmt.Errorf("no network has %v; the least is %d parameters and %d multiply-adds", s.limits(), params, macs))
}

// widened returns the candidate at the width that makes the most of some work, as train does for the baseline.
func (s *search) widened(c Candidate, work float64) Candidate {
	best := c
	for _, c.Width = range widths {
		net := s.network(c)
		brief := train.Brief{Work: work * train.ImageWork(net) / s.work(c), Invariance: s.invariance(c)}
		allowed := s.limits().Admit(net) && method.Limits{MaxParams: largestParams}.Admit(net)
		// Between these two, the baseline's channels hardly change.
		useful := c.Width != 0.75 || s.limits() != method.Limits{}
		if c.Width > best.Width && allowed && useful && brief.Affords(net, c.Width, s.set.Train.Len()+s.set.Val.Len()) {
			best = c
		}
	}
	return best
}
