package arch

// BaselineName is the Genome of the network that Baseline returns.
const BaselineName = "baseline"

// Baseline returns a network that learns most images quickly and well without a search.
// Its form is that of Jordan, "94% on CIFAR-10 in 3.29 Seconds on a Single GPU", 2024.
//
// A frozen stem whitens the image. Each stage then halves the map, so larger images get more stages.
// Neither the stem nor the pools pad, which turns the usual even sides into odd ones: those cost the DFT least.
func Baseline(input Shape, classes int, width float64) *Network {
	n := New(BaselineName, input, classes)
	activate := func() string {
		n.Append(Layer{Op: BatchNorm, Init: Steep})
		return n.Append(Layer{Op: SiLU})
	}
	stem := WhiteningStem(input, IsLarge(input))
	n.Append(stem)
	n.Append(Layer{Op: SiLU})

	pools := StagePools(input, stem)
	for stage, pool := range pools {
		conv := Layer{Op: Conv, Kernel: 3, Channels: StageChannels(stage, len(pools), classes, width), Init: Identity}
		n.Append(conv)
		n.Append(pool) // before batch norm, which then has a quarter of the work
		skip := activate()
		n.Append(conv)
		activate()
		if stage >= len(pools)-2 {
			n.Append(conv)
			n.Append(Layer{Op: Add}, skip, activate())
		}
	}
	n.Append(Layer{Op: GlobalMax})
	n.Append(Layer{Op: Dense, Init: Small})
	return n
}

// IsLarge reports whether the baseline's stem halves images of this size.
func IsLarge(input Shape) bool { return input.H*input.W >= 56*56 }

// WhiteningStem returns the baseline's first layer. It halves the image if asked to, and if that is large enough.
func WhiteningStem(input Shape, halve bool) Layer {
	stem := Layer{
		Op:       Conv,
		Kernel:   min(2, input.H, input.W),
		Stride:   1,
		Padding:  new(0),
		Channels: 16,
		Init:     Whiten,
		Frozen:   true,
	}
	if halve && min(input.H, input.W) >= 4 {
		stem.Kernel, stem.Stride, stem.Channels = 4, 2, 32
	}
	if input.C > 4 { // Each channel needs filters of its own.
		stem.Channels = max(stem.Channels, WholeVectors(4*input.C+15))
	}
	return stem
}

// StagePools returns the pool of each of the baseline's stages.
// They leave a longer side of at most 5, or of 3 if that takes only three stages.
func StagePools(input Shape, stem Layer) (pools []Layer) {
	long := (max(input.H, input.W)-stem.Kernel)/stem.Stride + 1
	short := (min(input.H, input.W)-stem.Kernel)/stem.Stride + 1
	for len(pools) == 0 || long > 5 || long > 3 && len(pools) < 3 {
		pool := Layer{Op: MaxPool, Kernel: 2, Stride: 2}
		if short > 1 {
			pool.Padding, long, short = new(0), long/2, short/2
		} else { // A single row or column needs padding.
			long = (long + 1) / 2
		}
		pools = append(pools, pool)
	}
	return pools
}

// StageChannels returns the channels of one of the baseline's stages at a width.
func StageChannels(stage, stages, classes int, width float64) int {
	return WholeVectors(Scale(stageChannels(stage, stages, classes), width))
}

// stageChannels keeps the large early maps narrow, and gives many classes more features to tell them apart by.
func stageChannels(stage, stages, classes int) int {
	switch {
	case stage == stages-1 && classes > 64:
		return 256
	case stage == stages-1:
		return 128
	case stage == 0:
		return 48
	case stage < stages-2:
		return 64
	default:
		return 96
	}
}

// WholeVectors rounds channels down to what fills a processor's vectors, since a
// part of one costs as much as all of it.
func WholeVectors(channels int) int { return max(channels/16*16, 8) }
