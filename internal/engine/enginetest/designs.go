package enginetest

import (
	"fmt"
	"slices"

	"github.com/nasgpu/nasgpu/engine/arch"
)

func designs() []design {
	return slices.Concat(convolutions(), light(), pools(), paddings(), joins(), ends(),
		frozen(), []design{dnaLike(), inception(), baselineLike()})
}

// Each convolution under test has one before it, whose gradient checks the gradient of its input.
func convolutions() []design {
	var all []design
	for _, c := range []struct{ h, w, in, out, kernel, stride, batch int }{
		{7, 5, 9, 20, 1, 1, 3},
		{9, 7, 6, 10, 3, 1, 4},
		{8, 11, 17, 8, 5, 1, 3},
		{10, 9, 5, 7, 7, 1, 3},
		{8, 8, 8, 3, 9, 1, 2},
		{12, 7, 3, 9, 11, 1, 2},
		{9, 8, 10, 6, 1, 2, 3},
		{8, 9, 7, 12, 3, 2, 3},
		{10, 11, 4, 9, 5, 3, 3},
		{7, 6, 8, 8, 7, 2, 3},
		{9, 9, 4, 5, 3, 4, 3},  // the stride skips cells
		{2, 3, 12, 9, 7, 1, 5}, // some taps see only padding
		{1, 9, 6, 11, 5, 1, 4},
		{3, 2, 5, 6, 11, 2, 4},
		{1, 1, 20, 12, 3, 1, 6},
		{3, 4, 72, 136, 3, 1, 2}, // several tiles of channels
		{4, 3, 264, 40, 1, 1, 3},
		{37, 34, 2, 3, 5, 1, 2}, // several tiles of pixels
		{5, 43, 3, 4, 7, 1, 2},  // tiles along one side only
		{3, 3, 4, 5, 5, 1, 70},  // several tiles of images
	} {
		name := fmt.Sprintf("conv%d stride%d on %dx%dx%d", c.kernel, c.stride, c.h, c.w, c.in)
		all = append(all, design{name, shape(c.h, c.w, 3), 5, c.batch, func(b builder, x string) string {
			return b.dense(b.conv(b.conv(x, 1, 1, c.in), c.kernel, c.stride, c.out), 0)
		}})
	}
	return append(all,
		design{"convs of the image", shape(10, 9, 1), 4, 3, func(b builder, x string) string {
			return b.heads(b.conv(x, 7, 1, 9), b.conv(x, 3, 2, 5), b.conv(x, 1, 2, 4), x)
		}},
		design{"convs of one map", shape(7, 8, 3), 4, 3, func(b builder, x string) string {
			x = b.conv(x, 1, 1, 6)
			return b.dense(b.add(b.conv(x, 5, 1, 4), b.conv(x, 7, 1, 4), b.conv(x, 1, 1, 4), b.conv(x, 3, 1, 4)), 0)
		}})
}

func pools() []design {
	var all []design
	for _, op := range []arch.Op{arch.MaxPool, arch.AvgPool} {
		for _, in := range []arch.Shape{shape(7, 9, 3), shape(8, 2, 3)} {
			all = append(all, design{fmt.Sprintf("%s on %v", op, in), in, 4, 3, func(b builder, x string) string {
				var maps []string
				for _, w := range [][2]int{{2, 2}, {3, 2}, {3, 1}, {2, 1}, {5, 3}, {2, 3}, {17, 4}} {
					maps = append(maps, b.pool(op, b.conv(x, 3, 1, 7+len(maps)), w[0], w[1]))
				}
				return b.heads(maps...)
			}})
		}
	}
	return append(all,
		design{"tied maxima", shape(8, 7, 3), 4, 3, func(b builder, x string) string {
			return b.dense(b.maxPool(b.maxPool(b.conv(x, 3, 1, 10), 3, 1), 3, 2), 0)
		}},
		design{"pools of one map", shape(6, 7, 3), 4, 4, func(b builder, x string) string {
			x = b.conv(x, 3, 1, 12)
			return b.heads(b.add(b.maxPool(x, 3, 2), b.avgPool(x, 2, 2), b.maxPool(x, 2, 2)),
				b.global(x), b.conv(b.avgPool(x, 3, 1), 1, 1, 5))
		}},
		design{"pools of the image", shape(9, 6, 5), 3, 4, func(b builder, x string) string {
			return b.heads(b.conv(b.maxPool(x, 3, 2), 3, 1, 6), b.conv(b.avgPool(x, 3, 1), 1, 1, 2), b.global(b.relu(x)))
		}})
}

func paddings() (all []design) {
	for _, c := range []struct{ h, w, kernel, stride, padding int }{
		{7, 6, 2, 1, 0}, {6, 7, 2, 1, 1}, {9, 8, 3, 1, 0}, {10, 9, 4, 2, 0}, {9, 10, 4, 2, 1},
		{8, 8, 5, 1, 1}, {7, 9, 2, 2, 0}, {8, 8, 3, 2, 1}, {2, 3, 4, 1, 1}, {9, 9, 1, 2, 0},
	} {
		name := fmt.Sprintf("kernel%d stride%d padding%d on %dx%d", c.kernel, c.stride, c.padding, c.h, c.w)
		all = append(all, design{name, shape(c.h, c.w, 3), 4, 3, func(b builder, image string) string {
			window := func(op arch.Op, x string, channels int) string {
				return b.padded(op, x, c.kernel, c.stride, c.padding, channels)
			}
			x := b.conv(image, 1, 1, 9)
			average := b.conv(window(arch.AvgPool, x, 0), 1, 1, 5)
			return b.heads(window(arch.Conv, image, 5), window(arch.Conv, x, 11), window(arch.MaxPool, x, 0), average)
		}})
	}
	return all
}

func frozen() []design {
	in := shape(8, 7, 3)
	return []design{
		{"frozen backbone", in, 4, 4, func(b builder, x string) string {
			x = b.unit(x, 3, 16)
			x = b.add(x, b.silu(b.norm(b.conv(x, 3, 1, 16))))
			x = b.freeze(b.maxPool(b.dropout(x, 0.2), 2, 2))
			return b.dense(b.add(x, b.unit(x, 3, 16)), 0)
		}},
		{"frozen up to the logits", in, 4, 4, func(b builder, x string) string {
			return b.dense(b.freeze(b.relu(b.dense(b.unit(x, 3, 5), 12))), 0)
		}},
		{"frozen before rewritten layers", in, 4, 4, func(b builder, x string) string {
			x = b.freeze(b.conv(x, 3, 1, 12))
			return b.heads(b.conv(b.avgPool(x, 3, 1), 1, 1, 5), b.conv(x, 1, 2, 6), b.concat(x, b.norm(x)))
		}},
	}
}

func baselineLike() design {
	return design{"baseline", shape(12, 12, 3), 10, 6, func(b builder, x string) string {
		x = b.silu(b.freeze(b.padded(arch.Conv, x, 2, 1, 0, 8)))
		for _, channels := range []int{10, 20} {
			x = b.silu(b.norm(b.padded(arch.MaxPool, b.conv(x, 3, 1, channels), 2, 2, 0, 0)))
			x = b.silu(b.norm(b.conv(x, 3, 1, channels)))
		}
		return b.dense(b.globalMax(b.silu(b.norm(b.conv(x, 1, 1, 40)))), 0) // more filters than inputs
	}}
}

func joins() []design {
	in := shape(6, 5, 3)
	return []design{
		{"skips", in, 4, 4, func(b builder, x string) string {
			first := b.unit(x, 3, 10)
			second := b.add(b.unit(first, 3, 10), first)
			third := b.relu(b.add(b.norm(b.conv(second, 3, 1, 10)), second, first))
			return b.dense(b.add(b.conv(third, 3, 2, 6), b.conv(first, 1, 2, 6)), 0)
		}},
		{"strided skips", in, 4, 4, func(b builder, x string) string {
			x = b.conv(x, 3, 1, 9)
			return b.heads(b.conv(x, 1, 4, 5), b.conv(x, 1, 2, 6), b.conv(x, 3, 1, 4))
		}},
		{"skip from the image", in, 4, 4, func(b builder, x string) string {
			x = b.add(x, b.conv(b.norm(x), 3, 1, 3))
			return b.dense(b.add(x, x), 0)
		}},
		{"fan-out", in, 4, 4, func(b builder, x string) string {
			x = b.norm(b.conv(x, 3, 1, 9))
			return b.heads(b.add(b.relu(x), b.norm(x), b.dropout(x, 0.3), b.relu(b.norm(x))), x)
		}},
		{"fan-out of SiLU", in, 4, 4, func(b builder, x string) string {
			x = b.silu(b.conv(x, 3, 1, 9))
			both := b.concat(b.silu(b.norm(x)), b.silu(x))
			return b.heads(b.add(b.silu(x), x), both, b.globalMax(x))
		}},
		{"concat of norms", in, 4, 4, func(b builder, x string) string {
			x = b.concat(b.unit(x, 1, 5), b.norm(b.conv(x, 3, 1, 16)), b.unit(x, 3, 11))
			return b.dense(b.unit(x, 3, 6), 0)
		}},
		{"concat of others", in, 4, 4, func(b builder, image string) string {
			x := b.conv(image, 3, 1, 7)
			inner := b.concat(b.relu(x), b.maxPool(x, 3, 1), image, b.conv(x, 1, 1, 3))
			return b.dense(b.norm(b.concat(x, inner, b.dropout(x, 0.5), x)), 0)
		}},
		{"skip round a concat", in, 4, 4, func(b builder, x string) string {
			part := b.unit(x, 3, 5)
			x = b.concat(part, b.unit(part, 1, 9))
			return b.dense(b.dropout(b.add(x, b.conv(x, 3, 1, 14)), 0.25), 0)
		}},
	}
}

func ends() []design {
	return []design{
		{"dense only", shape(5, 3, 2), 2, 9, func(b builder, x string) string { return b.dense(x, 0) }},
		{"dense layers", shape(4, 4, 4), 10, 33, func(b builder, x string) string {
			x = b.dropout(b.relu(b.dense(x, 70)), 0.5)
			return b.dense(b.relu(b.norm(b.dense(x, 13))), 0)
		}},
		{"wide dense", shape(17, 16, 1), 3, 3, func(b builder, x string) string { // learns at a lower rate
			return b.dense(b.conv(x, 1, 1, 17), 0)
		}},
		{"many classes", shape(3, 3, 3), 301, 5, func(b builder, x string) string { return b.dense(b.conv(x, 1, 1, 4), 0) }},
		{"logits from a pool", shape(5, 6, 3), 7, 5, func(b builder, x string) string {
			return b.global(b.conv(b.unit(x, 3, 8), 1, 1, 7))
		}},
		{"wide norm", shape(2, 3, 3), 4, 5,
			func(b builder, x string) string { return b.dense(b.global(b.unit(x, 1, 2100)), 0) }},
		{"tall norm", shape(23, 21, 1), 4, 9, func(b builder, x string) string { return b.dense(b.unit(x, 3, 7), 0) }},
		{"one image", shape(7, 6, 3), 4, 1,
			func(b builder, x string) string { return b.dense(b.unit(b.unit(x, 3, 8), 3, 9), 0) }},
	}
}

func dnaLike() design {
	return design{"dna", shape(10, 10, 1), 10, 6, func(b builder, x string) string {
		first := b.unit(x, 5, 8)
		x = b.maxPool(b.unit(first, 3, 12), 2, 2)
		skip := b.add(b.unit(x, 7, 8), b.conv(first, 1, 2, 8))
		x = b.avgPool(b.add(b.unit(skip, 1, 8), skip), 3, 2)
		return b.dense(b.dropout(b.unit(x, 7, 16), 0.2), 0)
	}}
}

func inception() design {
	return design{"inception", shape(8, 8, 3), 10, 6, func(b builder, x string) string {
		module := func(x string, pool arch.Op, kernel int) string {
			return b.concat(b.unit(x, 1, 6), b.unit(b.unit(x, 1, 5), 3, 10),
				b.unit(b.unit(x, 1, 3), kernel, 7), b.unit(b.pool(pool, x, 3, 1), 1, 4))
		}
		x = b.maxPool(module(b.unit(x, 3, 9), arch.MaxPool, 5), 3, 2)
		return b.dense(b.dropout(b.global(module(x, arch.AvgPool, 9)), 0.2), 0)
	}}
}

func fullSize() []design {
	return []design{
		{"dna on 32x32x3", shape(32, 32, 3), 10, 128, func(b builder, x string) string {
			first := b.unit(x, 5, 32)
			x = b.maxPool(b.unit(first, 7, 64), 2, 2)
			x = b.add(b.unit(x, 3, 128), b.conv(first, 1, 2, 128))
			return b.dense(b.unit(b.avgPool(b.unit(x, 5, 192), 3, 2), 7, 96), 0)
		}},
		{"dna on 28x28x1", shape(28, 28, 1), 10, 128, func(b builder, x string) string {
			x = b.unit(x, 7, 96)
			return b.dense(b.unit(b.add(x, b.unit(x, 5, 96)), 1, 160), 0)
		}},
		{"baseline on 32x32x3", shape(32, 32, 3), 10, 128, func(b builder, _ string) string {
			net, _ := smoothed(arch.Baseline(b.Input, b.Classes, 0.5)) // With four maxima in a row, bf16 flips too many.
			b.Layers = net.Layers
			return ""
		}},
		{"residual on 96x96x3", shape(96, 96, 3), 10, 16, func(b builder, x string) string {
			x = b.freeze(b.avgPool(b.silu(b.norm(b.padded(arch.Conv, x, 7, 2, 3, 64))), 3, 2))
			inner := b.silu(b.norm(b.conv(b.silu(b.norm(b.conv(x, 1, 1, 128))), 3, 2, 128)))
			x = b.silu(b.add(b.norm(b.conv(inner, 1, 1, 512)), b.norm(b.conv(x, 1, 2, 512))))
			return b.dense(b.global(x), 0)
		}},
		{"inverted residuals on 96x96x3", shape(96, 96, 3), 10, 16, func(b builder, x string) string {
			block := func(x string, inner, kernel, stride int) string {
				x = b.silu(b.norm(b.conv(x, 1, 1, inner)))
				return b.norm(b.conv(b.silu(b.norm(b.depthwise(x, kernel, stride))), 1, 1, 24))
			}
			x = block(b.silu(b.norm(b.conv(x, 3, 2, 32))), 96, 3, 2)
			x = b.add(x, block(x, 144, 5, 1))
			return b.dense(b.global(b.silu(b.norm(b.grouped(x, 3, 1, 96, 4)))), 0)
		}},
		{"inception on 32x32x3", shape(32, 32, 3), 100, 64, func(b builder, x string) string {
			x = b.unit(x, 3, 70)
			x = b.concat(b.unit(x, 1, 118), b.unit(b.unit(x, 1, 42), 11, 50), b.unit(b.maxPool(x, 3, 1), 1, 27))
			x = b.maxPool(x, 3, 2)
			x = b.concat(b.unit(b.unit(x, 1, 118), 3, 210), b.unit(b.unit(x, 1, 61), 9, 99), b.unit(b.avgPool(x, 3, 1), 1, 45))
			return b.dense(b.dropout(b.global(x), 0.2), 0)
		}},
	}
}
