package plan_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/plan"
)

// target pads to 8 channels and asks for every kind of workspace.
type target struct{}

func (target) Layout() plan.Layout {
	return plan.Layout{ElementBytes: 4, Channels: 8, ImageChannels: 1}
}

func (target) Needs(s plan.Step) (plan.Needs, error) {
	if _, ok := s.(*plan.Conv); ok {
		return plan.Needs{Scratch: 1000, Keep: 3000, Fixed: 500}, nil
	}
	return plan.Needs{}, nil
}

func planOf(layers string) (*plan.Plan, error) {
	net, err := arch.Parse([]byte(`{"input": "6x6x1", "classes": 3, "layers": [` + layers + `, {"op": "dense"}]}`))
	if err != nil {
		return nil, err
	}
	return plan.New(net, target{}, plan.Options{Batch: 4, PredictBatch: 2, Mean: []float32{0}, Std: []float32{1}})
}

const (
	skips = `{"name": "a", "op": "conv", "kernel": 3, "channels": 5},
		{"name": "b", "op": "maxpool", "kernel": 2, "stride": 2},
		{"name": "skip", "op": "conv", "kernel": 1, "stride": 2, "channels": 9, "from": ["a"]},
		{"op": "batchnorm", "from": ["b"]}, {"op": "relu"},
		{"name": "c", "op": "conv", "kernel": 7, "channels": 9},
		{"op": "add", "from": ["c", "skip"]}`
	frozen = `{"op": "conv", "kernel": 3, "channels": 5, "frozen": true},
		{"op": "batchnorm", "frozen": true}, {"op": "silu"},
		{"op": "maxpool", "kernel": 2}, {"op": "conv", "kernel": 3, "channels": 5}, {"op": "batchnorm"}, {"op": "silu"}`
	branches = `{"name": "a", "op": "conv", "kernel": 3, "channels": 12},
		{"op": "avgpool", "kernel": 3}, {"op": "conv", "kernel": 1, "channels": 3},
			{"op": "batchnorm"}, {"name": "b", "op": "relu"},
		{"op": "conv", "kernel": 3, "channels": 5, "from": ["a"]}, {"op": "batchnorm"}, {"name": "c", "op": "relu"},
		{"op": "concat", "from": ["b", "c"]}, {"op": "dropout", "rate": 0.5}`
)

func TestAddsActivationsConcatenationsAndFrozenGradientsCostNoSteps(t *testing.T) {
	for layers, want := range map[string]string{
		skips: "Feed Conv Pool Pool Conv Norm Conv Dense Output " +
			"DenseGrad ConvGrad NormGrad ConvGrad PoolGrad PoolGrad ConvGrad Update",
		branches: "Feed Conv Conv Pool Norm Conv Norm Pointwise Dense Output " +
			"DenseGrad Pointwise NormGrad ConvGrad NormGrad PoolGrad ConvGrad ConvGrad Update",
		frozen: "Feed Conv Norm Pool Conv Norm Dense Output DenseGrad NormGrad ConvGrad Update",
	} {
		p, err := planOf(layers)
		if err != nil {
			t.Fatal(err)
		}
		var kinds []string
		for _, s := range p.Train {
			kinds = append(kinds, reflect.TypeOf(s).Elem().Name())
		}
		if got := strings.Join(kinds, " "); got != want {
			t.Errorf("steps are\n%s, want\n%s", got, want)
		}
	}
}

func TestMuonTakesOnlyNormalisedConvolutionsOfMaps(t *testing.T) {
	net, err := arch.Parse([]byte(`{"input": "6x6x1", "classes": 3, "layers": [
		{"name": "of the image", "op": "conv", "kernel": 3, "channels": 4}, {"op": "batchnorm"},
		{"name": "pooled", "op": "conv", "kernel": 3, "channels": 4}, {"op": "maxpool", "kernel": 2}, {"op": "batchnorm"},
		{"name": "tall", "op": "conv", "kernel": 1, "channels": 1025}, {"op": "batchnorm"},
		{"name": "huge", "op": "conv", "kernel": 1, "channels": 1025}, {"op": "batchnorm"},
		{"name": "skipped", "op": "conv", "kernel": 1, "channels": 4}, {"name": "norm", "op": "batchnorm"},
		{"op": "add", "from": ["skipped", "norm"]}, {"op": "dense"}]}`))
	if err != nil {
		t.Fatal(err)
	}
	p, err := plan.New(net, target{},
		plan.Options{Batch: 2, Mean: []float32{0}, Std: []float32{1}, Optimizer: plan.Optimizer{Rule: plan.Muon}})
	if err != nil {
		t.Fatal(err)
	}
	var taken []string
	for _, step := range p.Train {
		if s, ok := step.(*plan.Descend); ok {
			taken = append(taken, s.Of.W.Tensor.Name)
		}
	}
	if want := []string{"pooled.weight", "tall.weight"}; !slices.Equal(taken, want) {
		t.Errorf("Muon takes %q, want %q", taken, want)
	}
}

// The arena is played through with each byte recording the buffer that last wrote it.
func TestNothingIsOverwrittenBeforeItIsRead(t *testing.T) {
	for _, layers := range []string{skips, branches} {
		p, err := planOf(layers)
		if err != nil {
			t.Fatal(err)
		}
		arena, written := make([]*plan.Buffer, p.Arena), 0
		for i, s := range p.Train {
			reads, writes := s.Operands()
			work := s.Workspace()
			writes = append(writes, plan.View{Buffer: work.Scratch}, plan.View{Buffer: work.Keep}, plan.View{Buffer: work.Fixed})
			if grad, ok := s.(*plan.ConvGrad); ok {
				reads = append(reads, plan.View{Buffer: grad.Of.Keep}, plan.View{Buffer: grad.Of.Fixed})
			}
			for _, v := range writes {
				if b := v.Buffer; b != nil {
					written += copy(arena[b.Offset:b.Offset+b.Bytes], slices.Repeat([]*plan.Buffer{b}, b.Bytes))
				}
			}
			for _, v := range append(reads, writes...) {
				if b := v.Buffer; b != nil &&
					slices.ContainsFunc(arena[b.Offset:][:b.Bytes], func(last *plan.Buffer) bool { return last != b }) {
					t.Errorf("step %d (%T) uses a buffer that another has overwritten", i, s)
				}
			}
		}
		if p.Arena >= written {
			t.Errorf("an arena of %d bytes reuses none of the %d written", p.Arena, written)
		}
	}
}

// Searches plan many networks at once, and Gorgonia has package-level state.
func TestPlanningAtOnceGivesOnePlan(t *testing.T) {
	plans := make([]*plan.Plan, 16)
	var group errgroup.Group
	for i := range plans {
		group.Go(func() (err error) {
			plans[i], err = planOf(skips)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	for i, p := range plans {
		if !reflect.DeepEqual(p, plans[0]) {
			t.Errorf("plan %d differs from the first", i)
		}
	}
}

func TestPackingKeepsEveryLiveValue(t *testing.T) {
	p, err := planOf(skips)
	if err != nil {
		t.Fatal(err)
	}
	region, again := make([]float32, p.Params.Len), make([]float32, p.Params.Len)
	for _, param := range p.Params.List {
		param.Init(region, 1)
	}
	values := p.Params.Unpack(region)
	// On a 3x3 map only the central 5x5 taps of a 7x7 kernel see anything.
	for i, v := range values["c.weight"] {
		y, x := i/5/7%7, i/5%7
		if live := min(y, x) > 0 && max(y, x) < 6; live == (v == 0) {
			t.Fatalf("tap (%d, %d) is %g", y, x, v)
		}
	}
	if err := p.Params.Pack(again, values); err != nil || !slices.Equal(region, again) {
		t.Errorf("packing what was unpacked changes it (error: %v)", err)
	}
	delete(values, "a.weight")
	if err := p.Params.Pack(again, values); !strings.Contains(fmt.Sprint(err), "a.weight") {
		t.Errorf("a missing tensor gives %v", err)
	}
}

func TestAddingToAConcatenation(t *testing.T) {
	const parts = `{"name": "a", "op": "conv", "kernel": 1, "channels": 3},
		{"name": "b", "op": "conv", "kernel": 1, "channels": 5},
		{"name": "ab", "op": "concat", "from": ["a", "b"]}, %s, {"op": "add", "from": ["ab", "other"]}`
	p, err := planOf(fmt.Sprintf(parts, `{"name": "other", "op": "conv", "kernel": 1, "channels": 8}`))
	if err != nil {
		t.Fatal(err)
	}
	want := []int32{0, 1, 2, -1, -1, -1, -1, -1, 3, 4, 5, 6, 7, -1, -1, -1}
	if got := p.Params.List[2].Out.Index; !slices.Equal(got, want) {
		t.Errorf("the convolution writes channels %v, want %v", got, want)
	}
	if _, err := planOf(fmt.Sprintf(parts,
		`{"name": "other", "op": "concat", "from": ["b", "a"]}`)); !strings.Contains(fmt.Sprint(err), "multiple of 8") {
		t.Errorf("adding different splits gives %v", err)
	}
}

func BenchmarkNew(b *testing.B) {
	layers := `{"name": "l0", "op": "conv", "kernel": 3, "channels": 32}`
	for i := range 48 {
		layers += fmt.Sprintf(`, {"op": "batchnorm"}, {"op": "relu"},
			{"name": "c%d", "op": "conv", "kernel": 3, "channels": 32},
			{"name": "l%d", "op": "add", "from": ["c%[1]d", "l%[3]d"]}`, i, i+1, i/2)
	}
	for b.Loop() {
		if _, err := planOf(layers); err != nil {
			b.Fatal(err)
		}
	}
}
