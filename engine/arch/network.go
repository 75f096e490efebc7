// Package arch describes networks as data: a list of layers that reads and
// writes as JSON, with the shapes, parameters and costs that follow from it.
package arch

import (
	"fmt"
	"math"
	"slices"
)

// Version is the architecture format that this program writes.
const Version = 3

// Input is the name by which a layer refers to the image.
const Input = "input"

// An Op is a kind of layer.
type Op string

// The layers. Without Padding, a convolution or pooling of stride s maps a side of n cells to ceil(n/s).
const (
	Conv       Op = "conv"       // Kernel, Channels, Stride, Padding, Groups; no bias
	Depthwise  Op = "depthwise"  // Kernel, Stride, Padding; a convolution of each channel alone
	BatchNorm  Op = "batchnorm"  // with scale and shift
	ReLU       Op = "relu"       // max(x, 0)
	ReLU6      Op = "relu6"      // min(max(x, 0), 6)
	SiLU       Op = "silu"       // x / (1 + exp(-x))
	MaxPool    Op = "maxpool"    // Kernel, Stride, Padding
	AvgPool    Op = "avgpool"    // Kernel, Stride, Padding; padding is left out of the average
	GlobalPool Op = "globalpool" // average over the whole map
	GlobalMax  Op = "globalmax"  // maximum over the whole map
	Add        Op = "add"        // two or more inputs of one shape
	Concat     Op = "concat"     // two or more inputs, joined along channels
	Dropout    Op = "dropout"    // Rate
	Dense      Op = "dense"      // Channels (0: one per class); flattens height, width, channels; has a bias
)

// Activates reports whether o is an activation function.
func (o Op) Activates() bool { return o == ReLU || o == ReLU6 || o == SiLU }

// Convolves reports whether o is a convolution of either kind.
func (o Op) Convolves() bool { return o == Conv || o == Depthwise }

// An Init says how the tensors of a layer start.
type Init string

// The initialisations.
const (
	He       Init = ""         // uniform, with variance 2 / fan-in
	Small    Init = "small"    // a small fraction of He's, so that first predictions are near uniform
	Identity Init = "identity" // a convolution's first filters each pass one channel through
	Steep    Init = "steep"    // a batch norm's scale is 1.7, which makes a SiLU after it as steep as a GELU
	Whiten   Init = "whiten"   // a convolution of the image decorrelates the training images' patches
)

// Constants of batch normalisation.
const (
	NormEpsilon  = 1e-5
	NormMomentum = 0.1
)

// A Layer is one operation of a network.
type Layer struct {
	Name     string   `json:"name,omitempty"` // default: the op and the layer's position, as in conv3
	Op       Op       `json:"op"`
	From     []string `json:"from,omitempty"` // names of earlier layers or Input; default: the layer before
	Kernel   int      `json:"kernel,omitempty"`
	Stride   int      `json:"stride,omitempty"` // default 1
	Channels int      `json:"channels,omitempty"`
	Groups   int      `json:"groups,omitempty"` // of channels; a filter sees only those of its own. Default 1
	Rate     float64  `json:"rate,omitempty"`
	// Padding, if not nil, is the cells added on every side. A side of n then gives (n+2*Padding-Kernel)/Stride + 1.
	Padding *int `json:"padding,omitempty"`
	Init    Init `json:"init,omitempty"`
	// Frozen keeps a layer's tensors as they start. No layer before it may be trained.
	Frozen bool `json:"frozen,omitempty"`
}

// A Network is an image classifier. Its last layer gives one logit per class.
type Network struct {
	Version int     `json:"version"`
	Genome  string  `json:"genome,omitempty"` // the genome or name that it was decoded from
	Input   Shape   `json:"input,omitzero"`
	Classes int     `json:"classes,omitempty"`
	Layers  []Layer `json:"layers"`
}

// New returns a network with no layers yet.
func New(genome string, input Shape, classes int) *Network {
	return &Network{Version: Version, Genome: genome, Input: input, Classes: classes}
}

// Append adds l, reading from the named layers (none: the layer before), and returns its name.
func (n *Network) Append(l Layer, from ...string) string {
	l.Name, l.From = l.name(len(n.Layers)), from
	n.Layers = append(n.Layers, l)
	return l.Name
}

func (l Layer) name(position int) string {
	if l.Name != "" {
		return l.Name
	}
	return fmt.Sprintf("%s%d", l.Op, position)
}

// Scale applies a width multiplier to a channel count. Width 1 leaves it
// exact; any other gives the nearest multiple of 8, at least 8.
func Scale(channels int, width float64) int {
	if width == 1 {
		return channels
	}
	return max(8, 8*int(math.Floor(float64(channels)*width/8+0.5)))
}

// Fit returns a copy of n for other images and classes, with every convolution's channels scaled by width.
func (n *Network) Fit(input Shape, classes int, width float64) *Network {
	fit := New(n.Genome, input, classes)
	fit.Layers = slices.Clone(n.Layers)
	for i, l := range fit.Layers {
		if l.Op == Conv && l.Channels > 0 {
			fit.Layers[i].Channels = Scale(l.Channels, width)
		}
	}
	return fit
}
