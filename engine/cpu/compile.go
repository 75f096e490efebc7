package cpu

import (
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

// cacheLine is the boundary on which each piece of a step's memory starts.
const cacheLine = 64

const pageBytes = 4096

// A phase is tasks that may run in any order, all of which end before the next phase starts.
type phase struct {
	kind     string
	count    func() int // may depend on the batch in hand
	task     task
	perImage int  // if not 0, the tasks go through the images in order, with so many for each
	prepares bool // it reads only weights that its program leaves alone, so later batches need not repeat it
	spent    time.Duration
}

// A compiler turns one step into phases. When it only measures the step's needs the session
// has no memory, and every address is nil.
type compiler struct {
	*session
	scratch, keep, fixed space
	own                  space // the first worker's private memory
	replaces             bool
	phases               []phase
	previous, offered    *epilogue // of the step before, and of this one; either may be nil
}

func newCompiler(s *session, step plan.Step) *compiler {
	w := step.Workspace()
	return &compiler{session: s, scratch: s.space(w.Scratch), keep: s.space(w.Keep),
		fixed: s.space(w.Fixed), own: space{base: s.privates.At}}
}

// privateBytes returns how much private memory a plan needs for each worker.
func (d *Device) privateBytes(p *plan.Plan) (most int) {
	for _, step := range slices.Concat(p.Train, p.Predict) {
		if c := newCompiler(&session{Device: d}, step); c.compile(step) == nil {
			most = max(most, c.own.used)
		}
	}
	return ints.RoundUp(most, pageBytes)
}

func (s *session) compile(steps []plan.Step) (program []phase, err error) {
	var open *epilogue
	for _, step := range steps {
		c := newCompiler(s, step)
		c.previous = open
		if err := c.compile(step); err != nil {
			return nil, err
		}
		if w := step.Workspace(); !c.scratch.fits(w.Scratch) || !c.keep.fits(w.Keep) || !c.fixed.fits(w.Fixed) {
			return nil, fmt.Errorf("layer %q was planned for another device", w.Layer)
		}
		at := len(program)
		if at > 0 && len(c.phases) > 0 && s.joinByImage(&program[at-1], c.phases[0], step) {
			c.phases = c.phases[1:]
		}
		if open != nil && c.offered == open {
			at-- // The step has joined the last phase, so what it prepares comes before that.
		}
		program, open = slices.Insert(program, at, c.phases...), c.offered
	}
	return program, nil
}

func (c *compiler) compile(step plan.Step) error {
	switch s := step.(type) {
	case *plan.Feed:
		c.feed(s)
	case *plan.Conv:
		c.conv(s)
	case *plan.ConvGrad:
		c.convGrad(s)
	case *plan.Mask:
		c.mask(s)
	case *plan.Dense:
		c.dense(s)
	case *plan.DenseGrad:
		c.denseGrad(s)
	case *plan.Norm:
		c.norm(s)
	case *plan.NormGrad:
		c.normGrad(s)
	case *plan.Pool:
		c.pool(s)
	case *plan.PoolGrad:
		c.poolGrad(s)
	case *plan.Pointwise:
		c.pointwise(s)
	case *plan.Output:
		c.output(s)
	case *plan.Update:
		c.update(s)
	case *plan.Momentum:
		c.momentum(s)
	case *plan.Product:
		c.product(s)
	case *plan.Blend:
		c.blend(s)
	case *plan.Descend:
		c.descend(s)
	default:
		return fmt.Errorf("the processor has no kernel for a %T", step)
	}
	return nil
}

// add appends a phase.
func (c *compiler) add(kind string, count func() int, do task) {
	c.phases = append(c.phases, phase{kind: kind, count: count, task: do})
}

// addPerImage appends a phase with so many tasks for each image of the batch in hand.
func (c *compiler) addPerImage(kind string, tasks int, do task) {
	c.phases = append(c.phases,
		phase{kind: kind, count: func() int { return c.batch() * tasks }, task: do, perImage: tasks})
}

// prepare appends a phase that reads only weights, and writes to what derived returned.
func (c *compiler) prepare(kind string, count func() int, do task) {
	c.phases = append(c.phases, phase{kind: kind, count: count, task: do, prepares: c.fixed.used > 0})
}

// derived returns the space for what a step derives from its weights.
func (c *compiler) derived(training bool) *space {
	if training {
		return &c.scratch
	}
	return &c.fixed
}

// private returns memory with a row for each worker.
// It lies outside the arena, so that it stays in that worker's cache.
func (c *compiler) private(bytes int) simd.Rows {
	return simd.Rows{At: c.own.take(bytes), Stride: c.privates.Stride}
}

func exactly(n int) func() int { return func() int { return n } }

// batch returns the number of images in hand. In prediction it may be fewer than planned.
func (s *session) batch() int { return len(s.picks) }

// A space hands out the pieces of a buffer.
type space struct {
	base unsafe.Pointer
	used int
}

func (s *session) space(b *plan.Buffer) space {
	if b == nil {
		return space{}
	}
	return space{base: simd.Offset(s.arena, b.Offset)}
}

func (s *space) fits(b *plan.Buffer) bool { return s.used == 0 || b != nil && s.used <= b.Bytes }

func (s *space) take(bytes int) unsafe.Pointer {
	at := simd.Offset(s.base, s.used)
	s.used += ints.RoundUp(bytes, cacheLine)
	return at
}

func (s *space) rows(n, bytes int) simd.Rows {
	stride := ints.RoundUp(bytes, cacheLine)
	return simd.Rows{At: s.take(n * stride), Stride: stride}
}

func (s *space) floats(n int) []float32 { return floats(s.take(4*n), n) }

func slice[T any](at unsafe.Pointer, n int) []T {
	if at == nil {
		return nil
	}
	return unsafe.Slice((*T)(at), n)
}

func floats(at unsafe.Pointer, n int) []float32 { return slice[float32](at, n) }

func address(values []float32) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(values)) }

func zero(at unsafe.Pointer, bytes int) { clear(slice[byte](at, bytes)) }

// values returns a parameter's part of a region.
func (s *session) values(r engine.Region, p *plan.Param) []float32 {
	if len(s.regions[r]) == 0 {
		return nil
	}
	return p.Of(s.regions[r])
}

// matrix is values with a row for each output channel.
func (s *session) matrix(r engine.Region, p *plan.Param) simd.Rows {
	return simd.Rows{At: address(s.values(r, p)), Stride: 4 * p.Len() / len(p.Out.Index)}
}

// A grid is a batch of maps in memory. Distances are in bytes.
type grid struct {
	at                unsafe.Pointer // nil for an absent operand
	h, w, c           int
	image, row, pixel int
	relay             *relay
}

func (s *session) grid(v plan.View) grid {
	size := s.kernels.ElementBytes()
	pixel := v.Stride * size
	return grid{
		at: simd.Offset(s.space(v.Buffer).base, v.First*size), h: v.H, w: v.W, c: v.C,
		image: v.H * v.W * pixel, row: v.W * pixel, pixel: pixel, relay: s.relayOf(v.Buffer),
	}
}

// pixels returns a view with a row for each pixel.
func (s *session) pixels(v plan.View) simd.Rows {
	g := s.grid(v)
	return g.from(0, 0, 0)
}

func (g *grid) cell(n, y, x int) unsafe.Pointer {
	if g.relay.active() {
		n = g.relay.places[n]
	}
	return simd.Offset(g.at, n*g.image+y*g.row+x*g.pixel)
}

// from returns the pixels from one on.
func (g *grid) from(n, y, x int) simd.Rows { return simd.Rows{At: g.cell(n, y, x), Stride: g.pixel} }

// prefetch returns the region of some images.
func (g *grid) prefetch(first, n int) simd.Region {
	return simd.Rows{At: g.at, Stride: g.image}.Prefetch(first, n, g.image)
}

// perWord returns how many elements make a word of a product.
func perWord(k simd.Kernels) int { return 4 / k.ElementBytes() }

// piece returns the start and length of piece i when total is cut into pieces of the given size.
func piece(total, size, i int) (first, n int) { return i * size, min(size, total-i*size) }

// share returns the bounds of share i when total is cut into parts nearly equal ones.
func share(total, parts, i int) (first, end int) { return total * i / parts, total * (i + 1) / parts }
