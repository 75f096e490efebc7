package search

import (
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

// tinySides are further sizes for a search that has little to spend on each image.
var tinySides = []int{16, 24}

// largestSide returns the largest size that is worth preparing so many images at. A longer search can use more pixels.
func largestSide(images int, seconds float64) int {
	const pixels, morePerSecond, maxPixels = 60e6, 1e6, 700e6
	best := sides[0]
	for _, side := range sides {
		if float64(images*side*side) <= min(pixels+morePerSecond*seconds, maxPixels) {
			best = side
		}
	}
	return best
}

// sizes returns those that the data has, the smallest first.
func (s *search) sizes() (sizes []arch.Shape) {
	for _, shape := range slices.Backward(slices.Concat([]data.Shape{s.set.Shape}, s.set.Smaller)) {
		sizes = append(sizes, shape)
	}
	return sizes
}

// nearestSize returns the data's size whose area is most like that of a square.
func (s *search) nearestSize(side int) arch.Shape {
	misfit := func(size arch.Shape) float64 { return math.Abs(math.Log(float64(size.H*size.W) / float64(side*side))) }
	best := s.set.Shape
	for _, size := range s.sizes() {
		if misfit(size) < misfit(best) {
			best = size
		}
	}
	return best
}

// trainValLen returns how many images there are outside the test split.
func (s *search) trainValLen() int { return s.set.Train.Len() + s.set.Val.Len() }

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
	return train.ImageWork(net) + narrowWork(c, nodes) + workPerWeight*float64(params)/float64(batch)
}

// widths are those that the scheduler chooses among where no limit binds.
var widths = []float64{0.125, 0.25, 0.375, 0.5, 1, 1.5, 2, 3, 4}

// maxAutoParams bounds what the scheduler widens a network to.
const maxAutoParams = 30_000_000

// widenForWork returns the candidate at the width that makes the most of some work, as train does for the baseline.
// It ignores the cost limits.
func (s *search) widenForWork(c Candidate, work float64) Candidate {
	best := c
	for _, c.Width = range widths {
		if c.Width > best.Width && s.affords(c, work) {
			best = c
		}
	}
	return best
}

// affords reports whether some work trains a candidate for long enough.
func (s *search) affords(c Candidate, work float64) bool {
	net := s.network(c)
	brief := train.Brief{Work: work * train.ImageWork(net) / s.work(c), Invariance: s.invariance(c)}
	return method.Limits{MaxParams: maxAutoParams}.Admit(net) &&
		brief.Affords(net, c.Width, s.trainValLen())
}
