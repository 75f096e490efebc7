package pretrained

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/nasgpu/nasgpu/engine/arch"
)

// mobileNetV2 matches timm's names for MobileNetV2 at any width and depth.
var mobileNetV2 = regexp.MustCompile(`^mobilenetv2_\d+d?$`)

// An InvertedBlock is a block of MobileNetV2 (Sandler and others, 2018).
type InvertedBlock struct {
	Name     string `json:"name"`             // PyTorch's
	Hidden   int    `json:"hidden,omitempty"` // channels that it widens to, if it does
	Channels int    `json:"channels"`
	Stride   int    `json:"stride"`
}

// readMobileNet is readDesign for timm's MobileNetV2.
// Its stages are the runs of blocks at each size of map, as a ResNet's.
func readMobileNet(state stateDict, c config) (d Design, channels int) {
	filters := func(layer string) int { return state.dim(layer+".weight", 0) }
	d = Design{Name: cmp.Or(c.Architecture, "mobilenetv2"), Stem: []int{filters("conv_stem")}, Stages: make([]Stage, 4)}
	for run, place := range []struct{ stage, stride int }{{0, 1}, {0, 2}, {1, 2}, {2, 2}, {2, 1}, {3, 2}, {3, 1}} {
		s, stride := &d.Stages[place.stage], place.stride
		for i := 0; filters(fmt.Sprintf("blocks.%d.%d.conv_dw", run, i)) > 0; i++ {
			name := fmt.Sprintf("blocks.%d.%d", run, i)
			block := InvertedBlock{Name: name, Channels: filters(name + ".conv_pw"), Stride: stride}
			if narrowed := filters(name + ".conv_pwl"); narrowed > 0 {
				block.Hidden, block.Channels = block.Channels, narrowed
			}
			s.Inverted = append(s.Inverted, block)
			s.Blocks++
			s.Channels = block.Channels
			stride = 1
		}
	}
	last := &d.Stages[len(d.Stages)-1] // Its final convolution counts as one more block.
	last.Blocks, last.Channels = last.Blocks+1, filters("conv_head")
	return d, state.dim("conv_stem.weight", 1)
}

// mobileNet appends the stem and the stages up to a cut.
func (b *builder) mobileNet(t Transfer) {
	activate := func(name string) string { return b.net.Append(arch.Layer{Name: name, Op: arch.ReLU6}) }
	b.convNorm("conv_stem", "bn1", 3, 2, b.Stem[0])
	last, channels := activate("act1"), b.Stem[0]
	for i, stage := range b.Stages[:t.Cut] {
		b.frozen = i < t.Frozen
		for j, block := range stage.Inverted {
			name, input, norms := block.Name+".", last, 0
			nextNorm := func() string {
				norms++
				return fmt.Sprint(name, "bn", norms)
			}
			narrowing := "conv_pw"
			if block.Hidden > 0 {
				b.convNorm(name+"conv_pw", nextNorm(), 1, 1, block.Hidden)
				activate(name + "act1")
				narrowing = "conv_pwl"
			}
			b.net.Append(arch.Layer{Name: name + "conv_dw", Op: arch.Depthwise, Kernel: 3,
				Stride: block.Stride, Frozen: b.frozen})
			b.net.Append(arch.Layer{Name: nextNorm(), Op: arch.BatchNorm, Frozen: b.frozen})
			activate(name + "act2")
			last = b.convNorm(name+narrowing, nextNorm(), 1, 1, block.Channels)
			if block.Stride == 1 && block.Channels == channels {
				last = b.net.Append(arch.Layer{Name: blockName(i+1, j), Op: arch.Add}, input, last)
			}
			channels = block.Channels
		}
		if stage.Blocks > len(stage.Inverted) {
			b.convNorm("conv_head", "bn2", 1, 1, stage.Channels)
			activate(blockName(i+1, stage.Blocks-1))
		}
	}
}
