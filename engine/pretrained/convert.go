package pretrained

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nasgpu/nasgpu/engine/arch"
)

// torchRoles are PyTorch's names for a layer's tensors.
var torchRoles = map[arch.Role]string{
	arch.Weight: "weight", arch.Gain: "weight", arch.Shift: "bias",
	arch.Mean: "running_mean", arch.Variance: "running_var",
}

// convert imports a state dict, and refuses it unless it holds one network's tensors and no others.
func convert(state stateDict, c config) (*Backbone, error) {
	design, channels, err := readResNet(state, c)
	family, classifier := "plain ResNet", "fc."
	// Its tensors alone would not do: other families have the same ones, and other activations or padding.
	if mobileNetV2.MatchString(c.Architecture) && state.has("blocks.0.0.conv_dw.weight") {
		design, channels = readMobileNet(state, c)
		family, classifier, err = "MobileNetV2", "classifier.", nil
	}
	if err != nil {
		return nil, err
	}
	b := &Backbone{Design: design, Weights: arch.Values{}}
	if b.Mean, b.Std, err = c.normalisation(channels); err != nil {
		return nil, err
	}
	tensors, err := b.tensors()
	if err != nil {
		return nil, err
	}
	for _, t := range tensors {
		if b.Weights[t.Name], err = takeTensor(state, t); err != nil {
			return nil, err
		}
	}
	if b.Classifier, err = takeClassifier(state, classifier, design.Stages[len(design.Stages)-1].Channels); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(state)) {
		if !strings.HasPrefix(name, classifier) && !strings.HasSuffix(name, ".num_batches_tracked") {
			return nil, fmt.Errorf("a %s has no tensor %q; %w", family, name, ErrFamily)
		}
	}
	return b, nil
}

// takeTensor returns one of our tensors from its PyTorch counterpart.
func takeTensor(state stateDict, t arch.Tensor) ([]float32, error) {
	name := strings.TrimSuffix(t.Name, string(t.Role)) + torchRoles[t.Role]
	if t.Role != arch.Weight {
		values, err := state.take(name, t.Dims...)
		if err == nil && t.Role == arch.Variance && slices.Min(values) < 0 {
			return nil, fmt.Errorf("tensor %q holds negative variances", name)
		}
		return values, err
	}
	filters, taps, channels := t.Dims[0], t.Dims[1]*t.Dims[2], t.Dims[3]
	dims := []int{filters, channels, t.Dims[1], t.Dims[2]}
	if strings.HasSuffix(name, "conv_dw.weight") { // PyTorch has a filter for each channel.
		dims[0], dims[1] = channels, 1
	}
	channelsFirst, err := state.take(name, dims...)
	if err != nil || taps == 1 {
		return channelsFirst, err
	}
	channelsLast := make([]float32, len(channelsFirst))
	for f := range filters {
		from, to := channelsFirst[f*channels*taps:], channelsLast[f*channels*taps:]
		for c := range channels {
			for tap := range taps {
				to[tap*channels+c] = from[c*taps+tap]
			}
		}
	}
	return channelsLast, nil
}

// takeClassifier returns the final dense layer, or nil if there is none.
func takeClassifier(state stateDict, prefix string, features int) (head *Head, err error) {
	classes := state.dim(prefix+"bias", 0)
	if classes == 0 {
		return nil, nil
	}
	head = &Head{}
	if head.Weight, err = state.take(prefix+"weight", classes, features); err != nil {
		return nil, err
	}
	head.Bias, err = state.take(prefix+"bias", classes)
	return head, err
}
