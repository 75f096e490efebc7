package suite

import (
	"cmp"
	"fmt"
	"math/rand/v2"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/pretrained"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/internal/engine/bench"
)

// photos is what training usually finds safe to do to photographs.
var photos = train.Invariance{Flip: true, Shift: true}

// Delivered returns networks of the kinds that users get from a search, each with the recipe that trains it there.
// The seed draws the sizes and widths of all but the baselines, ResNet-18 and ResNet-50.
func Delivered(o Options) ([]bench.Case, error) {
	rng := rand.New(rand.NewPCG(o.Seed, 200))
	drawSide := func(least, most int) int { return least + rng.IntN(most-least+1) }
	whole := pretrained.Transfer{Cut: 4}
	resNet18 := resNet(false, [4]int{2, 2, 2, 2}, standardWidths)

	cases := []bench.Case{baselineCase(o, 32, 50_000), baselineCase(o, 96, 3_000)}
	for _, c := range []struct {
		name     string
		design   pretrained.Design
		side     int
		transfer pretrained.Transfer
	}{
		{"resnet18", resNet18, 160, whole},
		{"resnet50", resNet(true, [4]int{3, 4, 6, 3}, standardWidths), 160, whole},
		{"residual-small", drawResNet(rng), drawSide(112, 167), whole},
		{"residual-large", drawResNet(rng), drawSide(168, 224), whole},
		{"finetune", resNet18, drawSide(112, 224), pretrained.Transfer{Cut: 4, Frozen: 2, Skips: 1}},
		{"depthwise", drawMobileNet(rng), drawSide(64, 128), whole},
	} {
		input := cmp.Or(o.Input, square(c.side, 3))
		c.design.Name = c.name
		net, err := c.design.Network(input, classes, c.transfer)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
		recipe := pretrained.Recipe(train.Course{Input: input, Examples: 3_000, Epochs: 5, Invariance: photos})
		recipe.Batch = cmp.Or(o.Batch, recipe.Batch)
		cases = append(cases, bench.Case{Name: c.name, Recipe: recipe, Network: net.Fit(input, classes, cmp.Or(o.Width, 1))})
	}
	return cases, nil
}

// baselineCase is the baseline on so many photographs, in a run that is long enough for cutout.
func baselineCase(o Options, side, examples int) bench.Case {
	input := cmp.Or(o.Input, square(side, 3))
	recipe := train.Course{Input: input, Examples: examples, Epochs: 12, Invariance: photos}.Recipe()
	return bench.Case{
		Name:    fmt.Sprint("baseline", side),
		Recipe:  recipe.WithBatch(cmp.Or(o.Batch, recipe.Batch)),
		Network: arch.Baseline(input, classes, cmp.Or(o.Width, 1)),
	}
}

var standardWidths = [4]int{64, 128, 256, 512}

func resNet(bottleneck bool, blocks, widths [4]int) pretrained.Design {
	d := pretrained.Design{Stem: widths[:1], Bottleneck: bottleneck}
	for i, width := range widths {
		stage := pretrained.Stage{Blocks: blocks[i], Width: width, Channels: width}
		if bottleneck {
			stage.Channels *= 4
		}
		d.Stages = append(d.Stages, stage)
	}
	return d
}

// drawResNet gives each stage 1 to 3 blocks, and from half to five quarters of its standard width.
func drawResNet(rng *rand.Rand) pretrained.Design {
	var blocks, widths [4]int
	for i, width := range standardWidths {
		blocks[i], widths[i] = 1+rng.IntN(3), arch.Scale(width, 0.5+0.75*rng.Float64())
	}
	return resNet(false, blocks, widths)
}

// drawMobileNet gives each stage 2 or 3 inverted blocks, which widen their channels 3 to 6 times.
func drawMobileNet(rng *rand.Rand) pretrained.Design {
	channels := 16
	d := pretrained.Design{Stem: []int{channels}}
	for i, width := range []int{24, 32, 64, 128} {
		stage := pretrained.Stage{Blocks: 2 + rng.IntN(2), Channels: arch.Scale(width, 0.75+0.5*rng.Float64())}
		stride := 2
		for j := range stage.Blocks {
			stage.Inverted = append(stage.Inverted, pretrained.InvertedBlock{
				Name: fmt.Sprint("block", i, j), Hidden: channels * (3 + rng.IntN(4)), Channels: stage.Channels, Stride: stride,
			})
			channels, stride = stage.Channels, 1
		}
		d.Stages = append(d.Stages, stage)
	}
	return d
}
