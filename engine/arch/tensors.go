package arch

// A Role is what a stored tensor does for its layer.
type Role string

// The roles. Mean and Variance are batch norm's running statistics, which no optimiser touches.
const (
	Weight   Role = "weight" // (out, height, width, in): a convolution's kernel, or a dense layer's whole input map
	Bias     Role = "bias"
	Gain     Role = "scale"
	Shift    Role = "shift"
	Mean     Role = "mean"
	Variance Role = "variance" // unbiased
)

// Trained reports whether an optimiser updates tensors of this role.
func (r Role) Trained() bool { return r != Mean && r != Variance }

// A Tensor describes one of a layer's stored arrays.
type Tensor struct {
	Name string // the layer's name, a dot and the role
	Role Role
	Dims []int // row-major
	// Trained says that an optimiser updates it: its role allows that, and its layer is not frozen.
	Trained bool
}

// Len returns the number of values in t.
func (t Tensor) Len() int {
	n := 1
	for _, d := range t.Dims {
		n *= d
	}
	return n
}

// Values holds a network's tensors by name, in a form that no device affects.
type Values map[string][]float32

// Tensors lists the arrays that n stores.
func (n *Node) Tensors() []Tensor {
	tensor := func(r Role, dims ...int) Tensor {
		return Tensor{n.Name + "." + string(r), r, append([]int{n.Out.C}, dims...), r.Trained() && !n.Frozen}
	}
	switch n.Op {
	case Conv:
		return []Tensor{tensor(Weight, n.Kernel, n.Kernel, n.In[0].Out.C/max(n.Groups, 1))}
	case Depthwise:
		t := tensor(Weight, n.Kernel, n.Kernel, n.Out.C)
		t.Dims[0] = 1
		return []Tensor{t}
	case Dense:
		in := n.In[0].Out
		return []Tensor{tensor(Weight, in.H, in.W, in.C), tensor(Bias)}
	case BatchNorm:
		return []Tensor{tensor(Gain), tensor(Shift), tensor(Mean), tensor(Variance)}
	default:
		return nil
	}
}

// Cost returns n's parameters, frozen ones included, and its multiply-adds per image, padding included.
func (n *Node) Cost() (params, macs int64) {
	for _, t := range n.Tensors() {
		if t.Role.Trained() {
			params += int64(t.Len())
		}
		if t.Role == Weight {
			macs += int64(t.Len()) * int64(n.Out.H*n.Out.W)
		}
	}
	return params, macs
}

// Tensors lists the arrays of all layers, in order.
func (ns Nodes) Tensors() []Tensor {
	var all []Tensor
	for _, n := range ns {
		all = append(all, n.Tensors()...)
	}
	return all
}

// Cost sums the costs of all layers.
func (ns Nodes) Cost() (params, macs int64) {
	for _, n := range ns {
		p, m := n.Cost()
		params, macs = params+p, macs+m
	}
	return params, macs
}

// PeakValues returns the most values of feature maps that predicting one image holds at once, a layer at a time.
// Batch norm, activations, dropout and adds overwrite an input that nothing later reads.
func (ns Nodes) PeakValues() (peak int64) {
	lastReader := map[*Node]*Node{}
	for _, n := range ns {
		for _, in := range n.In {
			lastReader[in] = n
		}
	}
	var held int64
	for _, n := range ns {
		var freed int64
		for _, in := range n.In {
			if lastReader[in] == n {
				freed += int64(in.Out.Size())
				delete(lastReader, in)
			}
		}
		inPlace := freed > 0 && (n.Op == BatchNorm || n.Op.Activates() || n.Op == Dropout || n.Op == Add)
		held += int64(n.Out.Size())
		if !inPlace {
			peak = max(peak, held)
		}
		held -= freed
	}
	return peak
}
