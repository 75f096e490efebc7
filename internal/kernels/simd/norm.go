package simd

// A Norm is a pass of batch normalisation over a block of rows that fits the first-level cache.
// Channels is a multiple of Lanes, and each slice that the pass uses has a value per channel.
type Norm struct {
	X, DY, Y, Add  Rows
	Rows, Channels int
	// The output is max(X*Scale + Shift, Floor), so Floor is 0 for ReLU and otherwise minus infinity.
	Mean, Scale, Shift []float32
	Floor              float32
	SiLU               bool // replaces the maximum
	Capped             bool // limits the maximum to Cap
	Slope, Offset      []float32
	Sum, Weighted      []float32
}

// Cap is ReLU6's largest output.
const Cap = 6

// Moments adds X-Mean to Sum, and its square to Weighted.
func (k Kernels) Moments(n *Norm) { k.moments(n) }

func (k Kernels) momentsGo(n *Norm) {
	for c := range n.Channels {
		var sum, weighted float32
		for r := range n.Rows {
			d := k.Load(n.X.Row(r), c) - n.Mean[c]
			sum, weighted = sum+d, weighted+d*d
		}
		n.Sum[c], n.Weighted[c] = n.Sum[c]+sum, n.Weighted[c]+weighted
	}
}

// Normalise writes the output to Y.
func (k Kernels) Normalise(n *Norm) { k.normalise(n) }

func (k Kernels) normaliseGo(n *Norm) {
	for r := range n.Rows {
		for c := range n.Channels {
			y := k.Load(n.X.Row(r), c)*n.Scale[c] + n.Shift[c]
			if n.SiLU {
				k.Store(n.Y.Row(r), c, y*sigmoid(y))
			} else if n.Capped {
				k.Store(n.Y.Row(r), c, min(max(y, n.Floor), Cap))
			} else {
				k.Store(n.Y.Row(r), c, max(y, n.Floor))
			}
		}
	}
}

// masked returns DY times the activation's slope, with X-Mean.
func (k Kernels) masked(n *Norm, r, c int) (g, centred float32) {
	x := k.Load(n.X.Row(r), c)
	y, g := x*n.Scale[c]+n.Shift[c], k.Load(n.DY.Row(r), c)
	if n.SiLU {
		g *= siluSlope(y)
	} else if y <= n.Floor || n.Capped && y >= Cap {
		g = 0
	}
	return g, x - n.Mean[c]
}

// GradientSums adds g, which is DY times the activation's slope, to Sum, and g*(X-Mean) to Weighted.
func (k Kernels) GradientSums(n *Norm) { k.gradientSums(n) }

func (k Kernels) gradientSumsGo(n *Norm) {
	for c := range n.Channels {
		var sum, weighted float32
		for r := range n.Rows {
			g, d := k.masked(n, r, c)
			sum, weighted = sum+g, weighted+g*d
		}
		n.Sum[c], n.Weighted[c] = n.Sum[c]+sum, n.Weighted[c]+weighted
	}
}

// Gradient writes g*Scale + (X-Mean)*Slope + Offset + Add to Y.
func (k Kernels) Gradient(n *Norm) { k.gradient(n) }

func (k Kernels) gradientGo(n *Norm) {
	for r := range n.Rows {
		for c := range n.Channels {
			g, d := k.masked(n, r, c)
			k.storeSum(n.Y.Row(r), n.Add.From(r).At, c, g*n.Scale[c]+n.Offset[c]+d*n.Slope[c])
		}
	}
}
