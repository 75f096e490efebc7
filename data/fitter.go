package data

import (
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/nasgpu/nasgpu/data/internal/near"
	"github.com/nasgpu/nasgpu/data/internal/raster"
	"github.com/nasgpu/nasgpu/internal/parallel"
)

// A fitter holds pictures in numbered slots, each at one or more sizes.
type fitter struct {
	version  int
	encoding Encoding
	canvases []canvas      // the largest first
	sketches []near.Sketch // nil if near duplicates are not sought
	// guessedGrey says that only a sample was found to be grey, so that a picture in colour is errColour.
	guessedGrey bool
	seed        maphash.Seed
	outliers    atomic.Int64 // pictures far outside the encoding's scales
}

// A canvas is every slot at one size. Deeper values wait as they are until their scales have been chosen.
type canvas struct {
	shape  Shape
	pixels []byte
	values []float32
}

var errColour = errors.New("a picture is in colour")

// bookkeeping is about what an image takes besides its pixels, while it is loaded and split.
const bookkeeping = 1 << 10

// newFitter allocates n slots.
func newFitter(n int, form form, o Options) (*fitter, error) {
	f := &fitter{version: o.version(), encoding: form.encoding, guessedGrey: form.guessedGrey, seed: maphash.MakeSeed()}
	if err := checkSize(n, form.shape); err != nil {
		return nil, err
	}
	f.canvases = []canvas{{shape: form.shape}}
	for _, side := range slices.Backward(slices.Sorted(slices.Values(o.Smaller))) {
		const alike = 0.8 // of an area
		smaller := form.shape.Within(side)
		if float64(smaller.Size()) < alike*float64(f.canvases[len(f.canvases)-1].shape.Size()) {
			f.canvases = append(f.canvases, canvas{shape: smaller})
		}
	}
	each := bookkeeping
	for _, c := range f.canvases {
		each += c.shape.Size()
		if f.unscaled() {
			each += 4 * c.shape.Size()
		}
	}
	if err := checkMemory(fmt.Sprintf("%d images of %v", n, form.shape), int64(n*each)); err != nil {
		return nil, err
	}
	for i := range f.canvases {
		c := &f.canvases[i]
		c.pixels = make([]byte, n*c.shape.Size())
		if f.unscaled() {
			c.values = make([]float32, len(c.pixels))
		}
	}
	if f.version > 1 && !form.testOnly {
		f.sketches = make([]near.Sketch, n)
	}
	return f, nil
}

func (f *fitter) shape() Shape { return f.canvases[0].shape }

func (f *fitter) unscaled() bool { return f.encoding.deep() && f.encoding.Scales == nil }

// put fills an item's slot, and notes in the item what identifies it. Slots may be filled at once.
// Duplicates are judged on the picture itself, so that the splits are the same at every size.
func (f *fitter) put(it *item, p picture) error {
	if f.guessedGrey && p.Bands() == 3 && !p.Grey() {
		return errColour
	}
	if err := f.encoding.admit(p.Raster, f.shape().C); err != nil {
		return err
	}
	it.digest = p.digest
	it.pixels = maphash.Bytes(f.seed, unsafe.Slice((*byte)(unsafe.Pointer(&p.Values[0])), 4*len(p.Values)))
	for i, c := range f.canvases {
		values, at := f.encoding.fit(p.Raster, c.shape), it.slot*c.shape.Size()
		if c.values != nil {
			copy(c.values[at:], values)
		} else if f.encoding.toBytes(c.pixels[at:], values, c.shape) != nil && i == 0 {
			f.outliers.Add(1)
		}
	}
	if f.sketches != nil {
		f.sketches[it.slot] = near.NewSketch(p.Resize(near.Side, near.Side))
	}
	return nil
}

// scale turns waiting values into bytes, by scales that it chooses on the first of some slots.
func (f *fitter) scale(training []int) {
	if !f.unscaled() {
		return
	}
	const enough = 2000
	var sample [][]float32
	for _, slot := range training[:min(len(training), enough)] {
		sample = append(sample, f.canvases[0].values[slot*f.shape().Size():][:f.shape().Size()])
	}
	f.encoding.Scales = chooseScales(sample, f.shape(), f.encoding.White)
	for i, c := range f.canvases {
		size := c.shape.Size()
		parallel.For(len(c.values)/size, func(slot int) {
			if f.encoding.toBytes(c.pixels[slot*size:], c.values[slot*size:][:size], c.shape) != nil && i == 0 {
				f.outliers.Add(1)
			}
		})
		f.canvases[i].values = nil
	}
}

// arrange moves some slots' pixels to the front, in place, and returns them.
func (c canvas) arrange(slots []int) []byte {
	size := c.shape.Size()
	where, who := make([]int, len(c.pixels)/size), make([]int, len(c.pixels)/size) // inverses of each other
	for i := range where {
		where[i], who[i] = i, i
	}
	spare := make([]byte, size)
	for to, slot := range slots {
		from := where[slot]
		copy(spare, c.pixels[to*size:])
		copy(c.pixels[to*size:], c.pixels[from*size:][:size])
		copy(c.pixels[from*size:], spare)
		who[from], where[who[to]] = who[to], from
	}
	return c.pixels[: len(slots)*size : len(slots)*size]
}

// describe returns notes on an encoding that is not the plain one.
func (e Encoding) describe() (notes []string) {
	if e.Alpha {
		notes = append(notes, "the images have transparency, which is kept as a channel of its own")
	}
	if e.Depth == raster.Bits8 {
		return notes
	}
	note := fmt.Sprintf("the %s values get one scale, which is chosen on the training images and stored in the model",
		e.Depth)
	if slices.ContainsFunc(e.Scales, func(s Scale) bool { return s.Pull != 0 }) {
		note += "; it narrows the differences between whole images, which dwarf those within them"
	}
	return append(notes, note)
}
