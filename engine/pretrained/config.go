package pretrained

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// ErrFamily means that a model is not of a family that can be imported.
var ErrFamily = errors.New("only timm's and torchvision's ResNets and timm's MobileNetV2 can be imported, " +
	"such as " + ResNet18)

// A config is what matters of a model's config.json.
type config struct {
	Architecture string         `json:"architecture"` // timm's name for it
	ModelArgs    map[string]any `json:"model_args"`   // changes to that
	ModelType    string         `json:"model_type"`   // the name that the transformers library gives instead
	Pretrained   struct {
		Mean, Std []float32 // of pixels from 0 to 1
	} `json:"pretrained_cfg"`
}

// plainResNet matches timm's names for ResNets with ReLU, batch norm and no attention, blurring or groups.
// Its one group is the depth.
var plainResNet = regexp.MustCompile(`^(?:wide_|tv_)?resnet(\d+)(?:_2|[cdst])?$`)

// harmlessArgs are the model arguments that either show in the tensors or do not affect prediction.
var harmlessArgs = []string{"num_classes", "in_chans", "drop_rate", "drop_path_rate", "drop_block_rate"}

// parseConfig reads a config.json, which may be absent, and refuses other families.
func parseConfig(text []byte) (c config, err error) {
	if text == nil {
		return c, nil
	}
	if err := json.Unmarshal(text, &c); err != nil {
		return c, fmt.Errorf("its %s is damaged: %w", configFile, err)
	}
	return c, c.checkFamily()
}

func (c config) checkFamily() error {
	if c.Architecture == "" && c.ModelType != "" {
		return fmt.Errorf("it is the transformers library's %q; %w", c.ModelType, ErrFamily)
	}
	if c.Architecture != "" && !plainResNet.MatchString(c.Architecture) && !mobileNetV2.MatchString(c.Architecture) {
		return fmt.Errorf("it is a %q; %w", c.Architecture, ErrFamily)
	}
	for _, arg := range slices.Sorted(maps.Keys(c.ModelArgs)) {
		if !slices.Contains(harmlessArgs, arg) {
			return fmt.Errorf("it is a %q with another %q; %w", c.Architecture, arg, ErrFamily)
		}
	}
	return nil
}

// normalisation returns the mean and deviation for pixels from 0 to 255. They are ImageNet's unless c has others.
func (c config) normalisation(channels int) (mean, std []float32, err error) {
	mean, std = c.Pretrained.Mean, c.Pretrained.Std
	if mean == nil && std == nil {
		mean, std = []float32{0.485, 0.456, 0.406}, []float32{0.229, 0.224, 0.225}
	}
	if len(mean) != channels || len(std) != channels || slices.Min(std) <= 0 {
		return nil, nil, fmt.Errorf("it takes %d channels, so %s needs a mean and a positive std for each",
			channels, configFile)
	}
	mean, std = slices.Clone(mean), slices.Clone(std)
	for i := range channels {
		mean[i], std[i] = 255*mean[i], 255*std[i]
	}
	return mean, std, nil
}

// licenceOf returns the licence that the YAML front matter of a model card names, or "".
func licenceOf(card []byte) string {
	rest, ok := strings.CutPrefix(string(card), "---")
	if !ok {
		return ""
	}
	matter, _, _ := strings.Cut(rest, "\n---")
	field := func(key string) string { // Its value may also be the first item of a list.
		const value = `(?:- |\[)?["']?([\w.+ -]+)(?:["',\]\r]|$)`
		match := regexp.MustCompile(`(?m)^` + key + `:\s*` + value).FindStringSubmatch(matter)
		if match == nil {
			return ""
		}
		return strings.TrimSpace(match[1])
	}
	return cmp.Or(field("license_name"), field("license"))
}
