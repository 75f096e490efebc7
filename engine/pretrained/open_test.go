package pretrained_test

import (
	"bytes"
	"errors"
	"math"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/nasgpu/nasgpu/engine/pretrained"
	"github.com/nasgpu/nasgpu/engine/pretrained/hub"
)

func TestBadFilesGiveOneClearLine(t *testing.T) {
	whole := tinyResNet().encode(t)
	with := func(name string, low, high float64, size uint64) string {
		s := tinyResNet()
		s.put(name, low, high, size)
		return s.encode(t)
	}
	without := func(name string) string {
		s := tinyResNet()
		delete(s, name)
		return s.encode(t)
	}
	for want, c := range map[string]struct{ weights, config string }{
		"empty or truncated":               {weights: whole[:5]},
		"truncated or damaged (invalid":    {weights: whole[:100]},
		"truncated or damaged (metadata":   {weights: whole[:len(whole)-1]},
		"not a safetensors file":           {weights: "PK\x03\x04 a pickle in a zip archive"},
		"Git LFS pointer":                  {weights: "version https://git-lfs.github.com/spec/v1\n"},
		"lacks a ResNet's tensors":         {weights: without("conv1.weight")},
		`"bn1.bias" is missing`:            {weights: without("bn1.bias")},
		"shape [9], where this network":    {weights: with("bn1.bias", 0, 1, 9)},
		"not finite":                       {weights: with("bn1.bias", 0, math.NaN(), 16)},
		"negative variances":               {weights: with("bn1.running_var", -1, 0, 16)},
		`no tensor "layer1.0.se.fc1.bias"`: {weights: with("layer1.0.se.fc1.bias", 0, 1, 4)},

		"put the model's config.json beside it":             {weights: with("layer2.0.downsample.2.weight", 0, 1, 32)},
		"of 6 layers, but config.json describes a resnet50": {whole, `{"architecture": "resnet50"}`},

		`a "convnext_tiny"; only`: {whole, `{"architecture": "convnext_tiny"}`},
		`a "resnetblur18"; only`:  {whole, `{"architecture": "resnetblur18"}`},
		`library's "vit"; only`:   {whole, `{"model_type": "vit"}`},
		`another "act_layer"`:     {whole, `{"architecture": "resnet6", "model_args": {"act_layer": "silu"}}`},
		"config.json is damaged":  {whole, `{"archi`},
		"a positive std for each": {whole, `{"pretrained_cfg": {"mean": [0.5], "std": [0.5]}}`},
		"no model.safetensors":    {config: "{}"},
	} {
		files := map[string]string{}
		if c.weights != "" {
			files["model.safetensors"] = c.weights
		}
		if c.config != "" {
			files["config.json"] = c.config
		}
		dir := folder(t, files)
		_, err := pretrained.Open(t.Context(), nil, dir)
		if err == nil {
			t.Errorf("no error, want %q", want)
		} else if text := err.Error(); !strings.Contains(text, want) || !strings.HasPrefix(text, dir) {
			t.Errorf("got %q, want the path and %q", text, want)
		} else if strings.Contains(text, "\n") {
			t.Errorf("%q is not one line", text)
		}
	}
}

func TestLicenceComesFromTheModelCard(t *testing.T) {
	for card, want := range map[string]string{
		"---\ntags:\n- timm\nlicense: apache-2.0\n---\nlicense: mit": "apache-2.0",
		"---\r\nlicense: 'cc-by-nc-4.0'\r\n---\r\n":                  "cc-by-nc-4.0",
		"---\nlicense:\n- mit\n---":                                  "mit",
		"---\nlicense: other\nlicense_name: research-only\n---":      "research-only",
		"---\nlicense:\ntags: x\n---":                                "",
		"# No front matter\nlicense: mit":                            "",
	} {
		dir := folder(t, map[string]string{"model.safetensors": tinyResNet().encode(t), "README.md": card})
		b, err := pretrained.Load(filepath.Join(dir, "model.safetensors"))
		must(t, err)
		if p := b.Provenance; p.Licence != want || p.Source != filepath.Base(dir) || len(p.SHA256) != 64 {
			t.Errorf("%q gives %#v, want the licence %q", card, p, want)
		}
	}
}

func TestEncodedBackboneIsTheSame(t *testing.T) {
	b := tinyBackbone(t)
	encoded, err := b.Encode()
	must(t, err)
	decoded, err := pretrained.Decode(encoded)
	must(t, err)
	again, err := decoded.Encode()
	must(t, err)
	if !reflect.DeepEqual(decoded, b) || !bytes.Equal(again, encoded) {
		t.Error("the backbone has changed")
	}
	if _, err := pretrained.Decode(encoded[:len(encoded)/2]); err == nil {
		t.Error("half of a backbone was decoded")
	}
}

const revision = "0123456789012345678901234567890123456789"

// cacheOf returns a hub cache that holds one file of timm/resnet6.a1_in1k.
func cacheOf(t *testing.T, file, contents string) string {
	const model = "models--timm--resnet6.a1_in1k/"
	return folder(t, map[string]string{
		model + "refs/main": revision, model + "snapshots/" + revision + "/" + file: contents,
	})
}

func TestWeightsThatTimmHasCachedNeedNoHub(t *testing.T) {
	gone := httptest.NewServer(http.NotFoundHandler())
	gone.Close()
	client := &hub.Client{Endpoint: gone.URL, Cache: cacheOf(t, "model.safetensors", tinyResNet().encode(t))}
	b, err := pretrained.Open(t.Context(), client, "timm/resnet6.a1_in1k")
	must(t, err)
	if p := b.Provenance; p.Source != "timm/resnet6.a1_in1k" || p.Revision != revision {
		t.Errorf("the provenance is %#v", p)
	}

	_, err = pretrained.Open(t.Context(), client, "timm/resnet6.other")
	if offline, ok := errors.AsType[*hub.OfflineError](err); !ok || len(offline.Files) != 3 {
		t.Errorf("a model that is not cached gives %v", err)
	}
}

func TestANameThatLeavesTheNormalisationOpenNeedsItsConfig(t *testing.T) {
	const model = "models--timm--resnet6.ra4_e3600_r224_in1k/"
	cache := folder(t, map[string]string{
		model + "refs/main": revision, model + "snapshots/" + revision + "/model.safetensors": tinyResNet().encode(t),
	})
	_, err := pretrained.Open(t.Context(), &hub.Client{Offline: true, Cache: cache}, "timm/resnet6.ra4_e3600_r224_in1k")
	if _, ok := errors.AsType[*hub.OfflineError](err); !ok {
		t.Errorf("got %v", err)
	}
}

func TestTheConfigBesideAFileOfAnyNameIsRead(t *testing.T) {
	dir := folder(t, map[string]string{
		"tiny.safetensors": tinyResNet().encode(t),
		"config.json":      `{"pretrained_cfg": {"mean": [0.5, 0.5, 0.5], "std": [0.5, 0.5, 0.5]}}`,
	})
	b, err := pretrained.Load(filepath.Join(dir, "tiny.safetensors"))
	must(t, err)
	if b.Mean[0] != 127.5 || b.Std[2] != 127.5 {
		t.Errorf("its mean is %v and its deviation %v", b.Mean, b.Std)
	}
}

func TestOtherFamiliesAreRefusedBeforeTheirWeightsAreFetched(t *testing.T) {
	client := &hub.Client{Offline: true, Cache: cacheOf(t, "config.json", `{"architecture": "vit_tiny"}`)}
	if _, err := pretrained.Open(t.Context(), client, "timm/resnet6.a1_in1k"); !errors.Is(err, pretrained.ErrFamily) {
		t.Errorf("got %v", err)
	}
}
