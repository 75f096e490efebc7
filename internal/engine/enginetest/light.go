package enginetest

import (
	"fmt"
	"slices"

	"github.com/nasgpu/nasgpu/engine/arch"
)

// light returns designs with the layers of small networks: depthwise and grouped convolutions, and ReLU6.
func light() (all []design) {
	for _, c := range []struct{ h, w, channels, kernel, stride, batch int }{
		{9, 7, 20, 3, 1, 3},
		{8, 9, 7, 3, 2, 3},
		{10, 11, 36, 5, 2, 2},
		{9, 9, 5, 3, 4, 3},   // the stride skips cells
		{2, 3, 12, 7, 1, 40}, // some taps see only padding
		{47, 45, 3, 3, 1, 2}, // several bands of rows, and several blocks for a GPU's sums
	} {
		name := fmt.Sprintf("depthwise%d stride%d on %dx%dx%d", c.kernel, c.stride, c.h, c.w, c.channels)
		all = append(all, design{name, shape(c.h, c.w, 3), 5, c.batch, func(b builder, x string) string {
			return b.dense(b.depthwise(b.conv(x, 1, 1, c.channels), c.kernel, c.stride), 0)
		}})
	}
	in := shape(7, 6, 4)
	return append(all,
		design{"depthwise among others", in, 4, 4, func(b builder, image string) string {
			x := b.concat(b.depthwise(image, 3, 1), b.unit(image, 3, 9))
			sum := b.add(b.depthwise(x, 3, 1), b.depthwise(x, 5, 1), x)
			return b.heads(sum, b.padded(arch.Depthwise, x, 2, 2, 0, 0))
		}},
		design{"groups", in, 4, 4, func(b builder, image string) string {
			x := b.concat(b.grouped(image, 3, 1, 6, 2), b.conv(image, 1, 1, 12))
			return b.heads(b.norm(b.grouped(x, 3, 1, 9, 3)), b.grouped(x, 1, 2, 18, 18), b.grouped(x, 5, 2, 4, 2))
		}},
		design{"inverted residual", shape(12, 12, 3), 4, 6, func(b builder, x string) string {
			x = b.norm(b.conv(x, 3, 1, 8))
			wide := b.relu6(b.norm(b.depthwise(b.relu6(b.norm(b.conv(x, 1, 1, 24))), 3, 1)))
			return b.dense(b.add(x, b.norm(b.conv(wide, 1, 1, 8))), 0)
		}},
		design{"ReLU6 at its cap", in, 4, 32, func(b builder, x string) string {
			x = b.conv(x, 3, 1, 9)
			peaks := b.Append(arch.Layer{Op: arch.BatchNorm, Init: arch.Steep}, b.relu(x)) // Some are over 6.
			return b.heads(b.relu6(b.add(slices.Repeat([]string{x}, 4)...)), b.relu6(peaks))
		}})
}
