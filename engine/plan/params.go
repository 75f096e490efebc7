package plan

import (
	"fmt"
	"math"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/random"
)

// ParamAlignment is the boundary, in values, on which every parameter starts. Gaps hold zeros.
const ParamAlignment = 128

// fullRateFanIn is the largest fan-in at which a dense layer learns at the full rate.
const fullRateFanIn = 4096

// A Param is a tensor as devices store it: (Out, KH, KW, In) with padding channels, and of the
// tensor's H x W taps only the central KH x KW. A per-channel vector is (1, 1, 1, In).
type Param struct {
	Tensor       arch.Tensor
	Layer        int
	Offset       int // in values, the same in every region
	Out, In      Channels
	KH, KW, H, W int
	Rate         float32 // multiplies the learning rate
	// A fresh value is Base + Spread*random.Uniform(random.Key(seed, Layer), its index in Tensor).
	Base, Spread float32
}

func newParam(n *arch.Node, t arch.Tensor, in, out Channels) *Param {
	p := &Param{Tensor: t, Layer: n.ID, Out: padded(1, 1), In: out, KH: 1, KW: 1, H: 1, W: 1, Rate: 1}
	if t.Role == arch.Gain || t.Role == arch.Variance {
		p.Base = 1
	}
	if t.Role != arch.Weight {
		return p
	}
	p.Out, p.In, p.H, p.W = out, in, t.Dims[1], t.Dims[2]
	x := n.In[0].Out
	p.KH, p.KW = p.H, p.W
	if n.Window().Centred() {
		p.KH, p.KW = min(p.H, 2*x.H-1), min(p.W, 2*x.W-1)
	}
	fanIn := float64(p.H * p.W * in.Real)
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

// rows visits each stored run of input channels that is not padding, with
// the index in the tensor of the run's channel 0.
func (p *Param) rows(region []float32, visit func(stored []float32, index int)) {
	stored, n := p.Of(region), len(p.In.Index)
	for o, out := range p.Out.Index {
		for tap := 0; out >= 0 && tap < p.KH*p.KW; tap++ {
			y, x := tap/p.KW+(p.H-p.KH)/2, tap%p.KW+(p.W-p.KW)/2
			visit(stored[(o*p.KH*p.KW+tap)*n:][:n], ((int(out)*p.H+y)*p.W+x)*p.In.Real)
		}
	}
}

// Init writes p's fresh values into a region, leaving its padding alone.
func (p *Param) Init(region []float32, seed uint32) {
	key := random.Key(seed, p.Layer)
	p.rows(region, func(stored []float32, index int) {
		for i, c := range p.In.Index {
			if c >= 0 {
				stored[i] = p.Base + p.Spread*random.Uniform(key, uint32(index)+uint32(c))
			}
		}
	})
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
				ps.Len += roundUp(p.Len(), ParamAlignment)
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
		p.rows(region, func(stored []float32, index int) {
			for i, c := range p.In.Index {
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
		p.rows(region, func(stored []float32, index int) {
			for i, c := range p.In.Index {
				if c >= 0 {
					stored[i] = tensor[index+int(c)]
				}
			}
		})
	}
	return nil
}
