package arch

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// settings lists the fields that each op reads.
var settings = map[Op][]string{
	Conv:      {"kernel", "stride", "padding", "channels", "groups", "init", "frozen"},
	Depthwise: {"kernel", "stride", "padding", "frozen"},
	Dense:     {"channels", "init", "frozen"},
	BatchNorm: {"init", "frozen"},
	MaxPool:   {"kernel", "stride", "padding"},
	AvgPool:   {"kernel", "stride", "padding"},
	Dropout:   {"rate"},

	ReLU: {}, ReLU6: {}, SiLU: {}, GlobalPool: {}, GlobalMax: {}, Add: {}, Concat: {},
}

// Ops lists every kind of layer, in alphabetical order.
func Ops() []Op { return slices.Sorted(maps.Keys(settings)) }

// checkSettings fills in defaults, and refuses values out of range and fields that the op would ignore.
func (n *Node) checkSettings(classes int) error {
	reads, ok := settings[n.Op]
	if !ok {
		return fmt.Errorf("unknown op %q; use one of %s", n.Op, strings.Trim(fmt.Sprint(Ops()), "[]"))
	}
	if n.Stride == 0 && slices.Contains(reads, "stride") {
		n.Stride = 1
	}
	if n.Channels == 0 && n.Op == Dense {
		n.Channels = classes
	}
	for _, f := range []struct {
		name string
		set  bool
	}{{"padding", n.Padding != nil}, {"init", n.Init != He}, {"frozen", n.Frozen}, {"groups", n.Groups != 0}} {
		if f.set && !slices.Contains(reads, f.name) {
			return fmt.Errorf("%s has no %s", n.Op, f.name)
		}
	}
	for _, f := range []struct {
		name             string
		value, low, high float64
	}{
		{"kernel", float64(n.Kernel), 1, MaxKernel},
		{"stride", float64(n.Stride), 1, MaxSide},
		{"channels", float64(n.Channels), 1, MaxChannels},
		{"rate", n.Rate, 0, 0.99},
	} {
		if read := slices.Contains(reads, f.name); !read && f.value != 0 {
			return fmt.Errorf("%s has no %s", n.Op, f.name)
		} else if read && f.value == 0 {
			return fmt.Errorf("%s needs %q, above 0", n.Op, f.name)
		} else if within := f.value >= f.low && f.value <= f.high; read && !within {
			return fmt.Errorf("%s must be %g to %g, not %g", f.name, f.low, f.high, f.value)
		}
	}
	return errors.Join(n.checkPadding(), n.checkGroups(), n.checkInit())
}

// checkPadding makes sure that every window holds a cell of the input.
func (n *Node) checkPadding() error {
	switch {
	case n.Padding == nil && n.Op.Convolves() && n.Kernel%2 == 0:
		return fmt.Errorf(`a convolution's kernel must be odd, not %d, unless it has "padding"`, n.Kernel)
	case n.Padding != nil && (*n.Padding < 0 || *n.Padding > n.Kernel/2):
		return fmt.Errorf("padding must be 0 to %d, half the kernel, not %d", n.Kernel/2, *n.Padding)
	}
	return nil
}

func (n *Node) checkGroups() error {
	switch in := n.In[0].Out.C; {
	case n.Groups == 0 || n.Groups == 1:
	case n.Groups < 0 || in%n.Groups != 0 || n.Channels%n.Groups != 0:
		return fmt.Errorf("%d groups do not divide its %d inputs and %d channels", n.Groups, in, n.Channels)
	case n.Init == Identity || n.Init == Whiten:
		return fmt.Errorf("a convolution with groups cannot have the init %s", n.Init)
	}
	return nil
}

func (n *Node) checkInit() error {
	switch n.Init {
	case He:
	case Small:
		if n.Op == BatchNorm {
			return errors.New("only a convolution or dense layer can start small")
		}
	case Steep:
		if n.Op != BatchNorm {
			return errors.New("only a batch norm can start steep")
		}
	case Identity:
		if n.Op != Conv {
			return errors.New("only a convolution can start as the identity")
		}
	case Whiten:
		if n.Op != Conv || n.In[0].ID >= 0 {
			return errors.New("only a convolution of the image can whiten")
		}
		if patch := n.Kernel * n.Kernel * n.In[0].Out.C; patch > MaxPatch {
			return fmt.Errorf("it would whiten patches of %d values, past the limit of %d", patch, MaxPatch)
		}
	default:
		return fmt.Errorf("unknown init %q; use %s, %s, %s or %s, or leave it out", n.Init, Small, Identity, Whiten, Steep)
	}
	return nil
}
