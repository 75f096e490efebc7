package arch_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/nasgpu/nasgpu/engine/arch"
)

func TestFaultsNameTheirPlace(t *testing.T) {
	for _, c := range []struct{ layers, want string }{
		{`{"op": "conv",` + "\n\n}", "line 3"},
		{`{"op": "relu"}, {"op": "conv", "kernal": 3}`,
			`layer 1: unknown field "kernal"; the fields are name, op, from, kernel`},
		{`{"op": "conv", "kernel": [3, 3]}`, `layer 0: "kernel" takes a whole number, not the JSON array`},
		{`{"op": "relu", "from": "input"}`, `"from" takes a list in [ ], not the JSON string`},
		{`"relu"`, "layer 0: found a JSON string in place of an object"},
		{`{"op": "dropout"}`, `dropout needs "rate"`},
		{`{"op": "conv", "kernel": 4, "channels": 8}`, `layer 0 ("conv0"): a convolution's kernel must be odd`},
		{`{"op": "conv", "kernel": 3}`, `conv needs "channels"`},
		{`{"op": "relu", "stride": 2}`, "relu has no stride"},
		{`{"op": "dropout", "rate": 1}`, "rate must be 0 to 0.99"},
		{`{"op": "conv", "kernel": 4, "padding": 3, "channels": 8}`, "padding must be 0 to 2"},
		{`{"op": "maxpool", "kernel": 9, "padding": 0}`, "smaller than its kernel"},
		{`{"op": "silu", "padding": 0}`, "silu has no padding"},
		{`{"op": "relu", "frozen": true}`, "relu has no frozen"},
		{`{"op": "dense", "frozen": "yes"}`, `"frozen" takes true or false`},
		{`{"op": "dense", "frozen": true}`, "no layer with weights to train"},
		{`{"op": "batchnorm"}, {"op": "dense", "frozen": true}`, "a layer before it is trained"},
		{`{"op": "dense", "init": "xavier"}`, `unknown init "xavier"`},
		{`{"op": "dense", "init": "Identity"}`, "only a convolution can"},
		{`{"op": "relu"}, {"op": "conv", "kernel": 1, "channels": 2, "init": "whiten"}`, "only a convolution of the image"},
		{`{"op": "conv", "kernel": 63, "channels": 2, "init": "whiten"}`, "patches of 7938 values"},
		{`{"op": "dense", "init": "steep"}`, "only a batch norm can"},
		{`{"op": "lstm"}`, `unknown op "lstm"`},
		{`{"op": "relu", "from": ["later"]}`, `no earlier layer is named "later"`},
		{`{"op": "relu", "name": "input"}`, "name is taken"},
		{`{"op": "add"}`, "two or more"},
		{`{"op": "relu"}, {"op": "dense", "from": ["input"]}`, `("relu0"): no later layer uses`},
		{`{"op": "dense"}, {"op": "add", "from": ["input", "dense0"]}`, `"input" is 8x8x2 but "dense0" is 1x1x2`},
		{`{"op": "dense", "channels": 7}`, "not one value for each of 2 classes"},
		{`{"op": "globalpool"}`, "no layer with weights"},
		{`{"op": "conv", "kernel": 1, "channels": 9223372036854775807}`, "channels must be 1 to"},
		{strings.Repeat(`{"op":"conv","kernel":3,"channels":65536},`, 2) + "{}", "past the limit"},
	} {
		net, err := arch.Parse([]byte(`{"input": "8x8x2", "classes": 2, "layers": [` + c.layers + `]}`))
		if err == nil {
			_, err = net.Resolve()
		}
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", c.layers, err, c.want)
		}
	}
	if _, err := arch.Parse([]byte(`{"version": 4, "stages": []}`)); !strings.Contains(fmt.Sprint(err), "upgrade") {
		t.Errorf("a newer format gives %v", err)
	}
}

func TestFileRoundTrip(t *testing.T) {
	want := arch.Baseline(arch.Shape{H: 100, W: 60, C: 3}, 5, 0.5)
	file, err := json.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	saved := "\ufeff" + strings.ReplaceAll(string(file), `"op":"conv"`, "\r\n"+`"Op":"Conv"`)
	if got, err := arch.Parse([]byte(saved)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v, %v; want %+v", got, err, want)
	}
}

func TestTheBaselineTakesAnyInput(t *testing.T) {
	sides := []int{1, 2, 3, 4, 5, 8, 28, 32, 55, 56, 97, 224, 2048, arch.MaxSide}
	for _, h := range sides {
		for _, w := range sides {
			nodes, err := arch.Baseline(arch.Shape{H: h, W: w, C: 3}, 2, 0.5).Resolve()
			if err != nil {
				t.Fatalf("%dx%d: %v", h, w, err)
			}
			if last := nodes[len(nodes)-2].In[0].Out; last.H*last.W > 36 {
				t.Errorf("%dx%d ends in a map of %v", h, w, last)
			}
		}
	}
}

func TestPeakValues(t *testing.T) {
	net, err := arch.Parse([]byte(`{"input": "4x4x1", "classes": 2, "layers": [
		{"op": "conv", "kernel": 1, "channels": 2, "name": "skip"}, {"op": "conv", "kernel": 1, "channels": 8},
			{"op": "relu"},
		{"op": "conv", "kernel": 1, "channels": 2, "name": "body"},
		{"op": "add", "from": ["skip", "body"]}, {"op": "dense"}]}`))
	if err != nil {
		t.Fatal(err)
	}
	nodes, _ := net.Resolve()
	if got, want := nodes.PeakValues(), int64(16*(2+8+2)); got != want { // the skip waits while the wide map is narrowed
		t.Errorf("got %d, want %d", got, want)
	}
}
