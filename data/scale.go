package data

import (
	"math"
	"slices"

	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/internal/parallel"
)

// A Scale takes one channel of 16-bit, signed or float values to bytes. It is the same for every image:
//
//	v = value - Centre - Pull*(the image's level - Centre)
//	v = asinh(v / Knee), if Knee is not 0
//	byte = 255 * (v - Low) / (High - Low), rounded and clipped
//
// An image's level is the median of its pixels on a LevelGrid, or the lower of the two in the middle.
// Pull is not 0 where images differ far more from each other than within themselves. It is under 1, so levels
// keep their order. Knee is not 0 where outliers or unequal exposures would leave ordinary images a few grey levels.
type Scale struct {
	Centre float32 `json:"centre,omitempty"`
	Pull   float32 `json:"pull,omitempty"`
	Knee   float32 `json:"knee,omitempty"`
	Low    float32 `json:"low"`
	High   float32 `json:"high"`
}

// LevelGrid returns the steps between the rows and the columns, from the first, that give an image's level.
func LevelGrid(shape Shape) (down, across int) {
	const most = 32
	return ints.CeilDiv(shape.H, most), ints.CeilDiv(shape.W, most)
}

// onGrid returns one channel's values on the LevelGrid, in rising order.
func onGrid(values []float32, shape Shape, channel int) (sorted []float32) {
	down, across := LevelGrid(shape)
	for y := 0; y < shape.H; y += down {
		for x := 0; x < shape.W; x += across {
			sorted = append(sorted, values[(y*shape.W+x)*shape.C+channel])
		}
	}
	slices.Sort(sorted)
	return sorted
}

func quantile(sorted []float32, share float64) float32 {
	return sorted[int(share*float64(len(sorted)-1))]
}

// Gain returns the grey levels for each unit from Low to High.
func (s Scale) Gain() float32 { return math.MaxUint8 / (s.High - s.Low) }

// apply writes one channel, not yet rounded or clipped, and counts the values that are a whole range outside.
func (s Scale) apply(dst, values []float32, shape Shape, channel int) (far int) {
	var pulled float32
	if s.Pull != 0 {
		pulled = s.Pull * (quantile(onGrid(values, shape, channel), 0.5) - s.Centre)
	}
	gain := s.Gain()
	for i := channel; i < len(values); i += shape.C {
		v := values[i] - s.Centre - pulled
		if s.Knee != 0 {
			v = float32(math.Asinh(float64(v / s.Knee)))
		}
		if dst[i] = (v - s.Low) * gain; dst[i] < -math.MaxUint8 || dst[i] > 2*math.MaxUint8 {
			far++
		}
	}
	return far
}

// A survey describes one channel of one image.
type survey struct{ least, level, most, contrast float32 }

func surveyChannel(values []float32, shape Shape, channel int) survey {
	grid := onGrid(values, shape, channel)
	s := survey{least: grid[0], level: quantile(grid, 0.5), most: grid[0]}
	for i := channel; i < len(values); i += shape.C {
		s.least, s.most = min(s.least, values[i]), max(s.most, values[i])
	}
	if s.contrast = quantile(grid, 0.99) - quantile(grid, 0.01); s.contrast == 0 { // a few spots on a plain ground
		s.contrast = s.most - s.least
	}
	return s
}

// chooseScales returns a scale for each channel of some training images.
func chooseScales(images [][]float32, shape Shape, white float32) []Scale {
	scales := make([]Scale, shape.C)
	for c := range scales {
		surveys := make([]survey, len(images))
		parallel.For(len(images), func(i int) { surveys[i] = surveyChannel(images[i], shape, c) })
		scales[c] = chooseScale(surveys, white)
	}
	return scales
}

// These are multiples of the contrast of a faint image.
const (
	wideLevels = 4   // levels that spread further are pulled together
	keptLevels = 2   // to this
	wideRange  = 6   // a range beyond this gets a knee
	kneeAt     = 0.5 // here
	reach      = 250 // and is clipped this far from the centre
)

func chooseScale(surveys []survey, white float32) Scale {
	var levels, contrasts []float32
	for _, s := range surveys {
		levels = append(levels, s.level)
		if s.contrast > 0 {
			contrasts = append(contrasts, s.contrast)
		}
	}
	slices.Sort(levels)
	slices.Sort(contrasts)
	if len(contrasts) == 0 { // Every image is plain.
		return Scale{Centre: levels[0], High: max(levels[len(levels)-1]-levels[0], 1e-30)}
	}
	faint, spread := quantile(contrasts, 0.1), quantile(levels, 0.95)-quantile(levels, 0.05)
	s := Scale{Centre: quantile(levels, 0.5)}
	if spread > wideLevels*faint {
		s.Pull = 1 - keptLevels*faint/spread
	}
	for _, image := range surveys {
		offset := s.Centre + s.Pull*(image.level-s.Centre)
		s.Low, s.High = min(s.Low, image.least-offset), max(s.High, image.most-offset)
	}
	if s.High-s.Low > wideRange*faint {
		s.Knee = kneeAt * faint
		s.Low = float32(math.Asinh(float64(max(s.Low, -reach*faint) / s.Knee)))
		s.High = float32(math.Asinh(float64(min(s.High, reach*faint) / s.Knee)))
		return s
	}
	fillsUsualRange := s.Centre+s.Low > -white/1000 && s.Centre+s.High < white*1.001 && 2*(s.High-s.Low) > white
	if s.Pull == 0 && fillsUsualRange { // What was made from bytes gives those bytes again.
		return Scale{High: white}
	}
	return s
}
