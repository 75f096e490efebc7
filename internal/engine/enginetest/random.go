package enginetest

import (
	"fmt"
	"math/rand/v2"

	"github.com/nasgpu/nasgpu/engine/arch"
)

// randomDesign draws a few stages, each of which may reach back to any earlier map of its size.
func randomDesign(seed uint64) design {
	rng := rand.New(rand.NewPCG(seed, 2))
	in := shape(5+rng.IntN(6), 5+rng.IntN(6), 2+rng.IntN(3))
	return design{fmt.Sprint("random", seed), in, 2 + rng.IntN(11), 4 + rng.IntN(3), func(b builder, image string) string {
		g := grower{b, rand.New(rand.NewPCG(seed, 3))}
		x := g.layer(image, g.channels(), 0)
		earlier, halvings := []featureMap{x}, 0
		for range 3 + g.IntN(3) {
			other := earlier[g.IntN(len(earlier))]
			switch choice := g.IntN(5); {
			case choice == 0 && halvings < 2:
				x.name, earlier = g.pool(g.poolOp(), x.name, 2+g.IntN(2), 2), nil
				halvings++
			case choice == 1:
				x.name = g.add(g.keep(x.name), g.layer(other.name, x.channels, g.IntN(3)).name)
			case choice == 2:
				branch := g.layer(other.name, g.channels(), g.IntN(3))
				x = featureMap{g.concat(branch.name, g.keep(x.name)), branch.channels + x.channels}
			case choice == 3:
				x.name = g.add(g.keep(x.name), g.keep(x.name))
			default:
				x = g.layer(x.name, g.channels(), g.IntN(3))
			}
			earlier = append(earlier, x)
		}
		if g.IntN(3) == 0 {
			x.name = g.global(x.name)
		}
		return g.dense(x.name, 0)
	}}
}

// largeConvolutions draws layers of a search's size, for which a library has engines that small layers never meet.
func largeConvolutions() (all []design) {
	rng := rand.New(rand.NewPCG(1, 4))
	pick := func(values ...int) int { return values[rng.IntN(len(values))] }
	for i := range 16 {
		kernel, stride := 1+i%4*2, 1+i/12
		side, in, out := pick(4, 7, 14, 16, 28), pick(32, 64, 96, 128, 160), pick(32, 96, 128, 192)
		name := fmt.Sprintf("conv%d stride%d on %dx%dx%d to %d", kernel, stride, side, side, in, out)
		all = append(all, design{name, shape(side, side, 3), 10, pick(64, 128), func(b builder, x string) string {
			return b.dense(b.norm(b.conv(b.unit(x, 3, in), kernel, stride, out)), 0)
		}})
	}
	return all
}

type featureMap struct {
	name     string
	channels int
}

// A grower appends random layers.
type grower struct {
	builder
	*rand.Rand
}

func (g grower) channels() int   { return 3 + g.IntN(12) }
func (g grower) poolOp() arch.Op { return []arch.Op{arch.MaxPool, arch.AvgPool}[g.IntN(2)] }

// layer is a unit without its last few layers.
func (g grower) layer(x string, channels, without int) featureMap {
	x = g.conv(x, 1+2*g.IntN(4), 1, channels)
	if without < 2 {
		x = g.norm(x)
	}
	if without < 1 {
		x = g.relu(x)
	}
	return featureMap{x, channels}
}

// keep appends a layer that keeps the shape, or none.
func (g grower) keep(x string) string {
	switch g.IntN(6) {
	case 0:
		return g.relu(x)
	case 1:
		return g.norm(x)
	case 2:
		return g.dropout(x, 0.3)
	case 3:
		return g.pool(g.poolOp(), x, 3, 1)
	default:
		return x
	}
}
