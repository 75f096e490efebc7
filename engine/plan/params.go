package plan

import (
	"fmt"
	"math"
	"slices"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/internal/engine/random"
	"github.com/nasgpu/nasgpu/internal/ints"
)

// ParamAlignment is the boundary, in values, on which every parameter starts. Gaps hold zeros.
const ParamAlignment = 128

// fullRateFanIn is the largest fan-in at which a dense layer learns at the full rate.
const fullRateFanIn = 4096

// A Param is a tensor as devices store it: (Out, KH, KW, In) with padding channels, and of the
// tensor's H x W taps only the central KH x KW.
// A per-channel vector is (1, 1, 1, In), and a depthwise kernel (1, KH, KW, In).
type Param struct {
	Tensor       arch.Tensor
	Layer        int
	Offset       int // in values, the same in every region
	Out, In      Channels
	KH, KW, H, W int
	// Groups is 1 but for a grouped convolution, which is stored as a whole one with zeros between the groups.
	Groups int
	Rate   float32 // multiplies the learning rate
	// A fresh value is Base + Spread*random.Uniform(random.Key(seed, Layer), its index in Tensor).
	Base, Spread float32
}

func newParam(n *arch.Node, t arch.Tensor, in, out Channels) *Param {
	p := &Param{Tensor: t, Layer: n.ID, Out: padded(1, 1), In: out, KH: 1, KW: 1, H: 1, W: 1, Groups: 1, Rate: 1}
	if t.Role == arch.Gain || t.Role == arch.Variance {
		p.Base = 1
	}
	if t.Role != arch.Weight {
		return p
	}
	p.In, p.H, p.W, p.Groups = in, t.Dims[1], t.Dims[2], max(n.Groups, 1)
	fanIn := float64(p.H * p.W)
	if n.Op != arch.Depthwise {
		p.Out, fanIn = out, fanIn*float64(p.Span())
	}
	x := n.In[0].Out
	p.KH, p.KW = p.H, p.W
	if n.Window().Centred() {
		p.KH, p.KW = min(p.H, 2*x.H-1), min(p.W, 2*x.W-1)
	}
	p.Spread = float32(math.Sqrt(6 / fanIn)) // He's variance, 2/fanIn
	if n.Op == arch.Dense {
		p.Rate = float32(min(1, fullRateFanIn/fanIn))
	}
	return p
}

// Len returns the number of stored values.
func (p *Param) Len() int { return len(p.Out.Index) * p.KH * p.KW * len(p.In.Index) }

// trim returns a convolution's window without the taps that p leaves out.
func (p *Param) trim(w arch.Window) arch.Window {
	return arch.Window{KH: p.KH, KW: p.KW, Stride: w.Stride, Top: w.Top - (p.H-p.KH)/2, Left: w.Left - (p.W-p.KW)/2}
}

// Of returns p's values in a region.
func (p *Param) Of(region []float32) []float32 { return region[p.Offset : p.Offset+p.Len()] }

// Span returns how many input channels each filter sees.
func (p *Param) Span() int { return p.In.Real / p.Groups }

// rows visits each stored run of input channels whose filter is not padding. It gives each stored value's
// channel, which is negative if the filter does not see it, and the index in the tensor of the run's channel 0.
func (p *Param) rows(region []float32, visit func(stored []float32, channels []int32, index int)) {
	stored, n := p.Of(region), len(p.In.Index)
	for o, out := range p.Out.Index {
		if out < 0 {
			continue
		}
		channels := p.seenBy(int(out))
		for tap := range p.KH * p.KW {
			y, x := tap/p.KW+(p.H-p.KH)/2, tap%p.KW+(p.W-p.KW)/2
			visit(stored[(o*p.KH*p.KW+tap)*n:][:n], channels, ((int(out)*p.H+y)*p.W+x)*p.Span())
		}
	}
}

// seenBy returns In.Index as a filter sees it: counted from the start of its group.
func (p *Param) seenBy(filter int) []int32 {
	if p.Groups == 1 {
		return p.In.Index
	}
	channels, first := slices.Clone(p.In.Index), filter/(p.Out.Real/p.Groups)*p.Span()
	for i := range channels {
		channels[i] -= int32(first)
		if int(channels[i]) >= p.Span() {
			channels[i] = -1
		}
	}
	return channels
}

// Init writes p's fresh values into a region, leaving its padding alone.
func (p *Param) Init(region []float32, seed uint32) {
	key := random.Key(seed, p.Layer)
	p.rows(region, func(stored []float32, channels []int32, index int) {
		for i, c := range channels {
			if c >= 0 {
				stored[i] = p.Base + p.Spread*random.Uniform(key, uint32(index)+uint32(c))
			}
		}
	})
}

// Mask returns 1 for each stored value that is part of the tensor, and 0 for the rest.
func (p *Param) Mask() []float32 {
	alone, mask := *p, make([]float32, p.Len())
	alone.Offset, alone.Base, alone.Spread = 0, 1, 0
	alone.Init(mask, 0)
	return mask
}

// Params lays out all of a network's tensors in one array:
// weight matrices, then trained vectors, then running statistics.
type Params struct {
	List                   []*Param // by offset
	Matrices, Trained, Len int      // where each of the three parts ends
}

func (l *lowering) layOutParams() *Params {
	var params []*Param
	l.params = map[*arch.Node][]*Param{}
	for _, n := range l.layers {
		for _, t := range n.Tensors() {
			l.params[n] = append(l.params[n], newParam(n, t, l.channels[n.In[0]], l.channels[n]))
		}
		params = append(params, l.params[n]...)
	}
	ps := &Params{}
	place := func(belongs func(arch.Role) bool) int {
		for _, p := range params {
			if belongs(p.Tensor.Role) {
				p.Offset = ps.Len
				ps.Len += ints.RoundUp(p.Len(), ParamAlignment)
				ps.List = append(ps.List, p)
			}
		}
		return ps.Len
	}
	ps.Matrices = place(func(r arch.Role) bool { return r == arch.Weight })
	ps.Trained = place(func(r arch.Role) bool { return r != arch.Weight && r.Trained() })
	place(func(r arch.Role) bool { return !r.Trained() })
	return ps
}

// Unpack returns the tensors that a region holds. Taps that only see padding read as 0.
func (ps *Params) Unpack(region []float32) arch.Values {
	values := arch.Values{}
	for _, p := range ps.List {
		if p.Offset >= len(region) {
			break
		}
		tensor := make([]float32, p.Tensor.Len())
		p.rows(region, func(stored []float32, channels []int32, index int) {
			for i, c := range channels {
				if c >= 0 {
					tensor[index+int(c)] = stored[i]
				}
			}
		})
		values[p.Tensor.Name] = tensor
	}
	return values
}

// Pack overwrites a region, of Len or Trained values, with the tensors that belong in it.
func (ps *Params) Pack(region []float32, values arch.Values) error {
	clear(region)
	for _, p := range ps.List {
		if p.Offset >= len(region) {
			break
		}
		tensor := values[p.Tensor.Name]
		if len(tensor) != p.Tensor.Len() {
			return fmt.Errorf("tensor %q has %d values, but the network needs %d", p.Tensor.Name, len(tensor), p.Tensor.Len())
		}
		p.rows(region, func(stored []float32, channels []int32, index int) {
			for i, c := range channels {
				if c >= 0 {
					stored[i] = tensor[index+int(c)]
				}
			}
		})
	}
	return nil
}
