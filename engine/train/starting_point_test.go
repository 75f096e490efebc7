package train_test

import (
	"errors"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
)

// firstWeights returns the weights with which a job starts.
func firstWeights(t *testing.T, d *train.Data, j train.Job) arch.Values {
	weights, err := start(t, openCPU(t), d, j, nil).Weights()
	must(t, err)
	return weights
}

func someStart() *train.StartingPoint {
	return &train.StartingPoint{
		Weights: arch.Values{
			"batchnorm1.scale": {1, 2, 3, 4, 5}, "batchnorm1.mean": {9, 9, 9, 9, 9}, "unused.bias": {1},
		},
		Mean: []float32{10, 20, 30}, Std: []float32{40, 50, 60},
	}
}

func TestStartingPointReplacesItsTensorsAndTheNormalisation(t *testing.T) {
	d := halves(t, 8)
	j := job(d, recipe(1, 4))
	want := firstWeights(t, d, j)
	j.From = someStart()
	maps.Copy(want, j.From.Weights)
	delete(want, "unused.bias")
	if got := firstWeights(t, d, j); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if p := record(t, d, j).plan; !slices.Equal(p.Mean, j.From.Mean) || !slices.Equal(p.Std, j.From.Std) {
		t.Errorf("pixels are normalised by %v and %v", p.Mean, p.Std)
	}
	j.From.Mean, j.From.Std = nil, nil
	if mean, std := j.Normalisation(d); !slices.Equal(mean, d.Mean) || !slices.Equal(std, d.Std) {
		t.Errorf("without its own, pixels are normalised by %v and %v", mean, std)
	}
}

func TestShortRunKeepsGivenStatistics(t *testing.T) {
	d := halves(t, 8)
	j := job(d, recipe(1, 8))
	j.From = someStart()
	run := start(t, openCPU(t), d, j, nil)
	must(t, run.Train(t.Context(), train.Control{}))
	weights, err := run.Weights()
	must(t, err)
	if mean := weights["batchnorm1.mean"]; slices.Min(mean) < 7 || slices.Max(mean) > 9 {
		t.Errorf("one step has taken running means of 9 to %v", mean)
	}
}

func TestCheckpointKnowsItsStartingPoint(t *testing.T) {
	d, dev := halves(t, 8), openCPU(t)
	j := job(d, recipe(1, 4))
	j.From = someStart()
	checkpoint, err := start(t, dev, d, j, nil).Checkpoint()
	must(t, err)
	j.From = someStart()
	start(t, dev, d, j, checkpoint)

	otherWeights, otherMean := someStart(), someStart()
	otherWeights.Weights["batchnorm1.scale"][4]++
	otherMean.Mean[0]++
	for _, j.From = range []*train.StartingPoint{nil, otherWeights, otherMean} {
		if _, err := train.Start(t.Context(), dev, d, j, checkpoint); !errors.Is(err, train.ErrOtherJob) {
			t.Errorf("from %v: got %v", j.From, err)
		}
	}
}

func TestMismatchedStartingPointIsRefused(t *testing.T) {
	d := halves(t, 8)
	for want, from := range map[string]*train.StartingPoint{
		"has 1 values, but the network needs 5": {Weights: arch.Values{"batchnorm1.scale": {1}}},
		"of another network":                    {Weights: arch.Values{"unused.bias": {1}}},
		"each of 3 channels":                    {Weights: someStart().Weights, Mean: []float32{1}, Std: []float32{1}},
	} {
		j := job(d, recipe(1, 4))
		j.From = from
		_, err := train.Start(t.Context(), &recorder{}, d, j, nil)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// onePixel returns a network of two classes on one pixel of three channels, and its weights.
func onePixel() (*arch.Network, *train.StartingPoint) {
	net := arch.New("", arch.Shape{H: 1, W: 1, C: 3}, 2)
	net.Append(arch.Layer{Op: arch.Dense, Channels: 2})
	return net, &train.StartingPoint{
		Weights: arch.Values{"dense0.weight": {2, 4, 6, 10, 20, 30}, "dense0.bias": {1, 3}},
		Mean:    []float32{10, 20, 60}, Std: []float32{3, 3, 3},
	}
}

func TestOtherChannelsShareTheFilters(t *testing.T) {
	near := func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-5 }
	net, from := onePixel()
	for channels, want := range map[int]struct{ filter, mean []float32 }{
		1: {[]float32{12}, []float32{30}},
		2: {[]float32{8, 4}, []float32{35, 20}},
		3: {[]float32{2, 4, 6}, []float32{10, 20, 60}},
		5: {[]float32{1, 2, 6, 1, 2}, []float32{10, 20, 60, 10, 20}},
	} {
		got, err := from.WithChannels(net, channels)
		must(t, err)
		filter := got.Weights["dense0.weight"][:channels]
		if !slices.EqualFunc(filter, want.filter, near) || !slices.EqualFunc(got.Mean, want.mean, near) {
			t.Errorf("%d channels: got %v", channels, got)
		}
	}
	if _, unchanged := onePixel(); !reflect.DeepEqual(from, unchanged) {
		t.Errorf("the original has become %v", from)
	}
}

func TestOldClassesKeepTheirWeights(t *testing.T) {
	net, from := onePixel()
	labels := []string{"cat", "dog"}
	adapted, got, err := from.Adapt(net, labels, net.Input, []string{"bird", "dog", "cat"})
	must(t, err)
	want := arch.Values{"dense0.weight": {6, 12, 18, 10, 20, 30, 2, 4, 6}, "dense0.bias": {2, 3, 1}}
	if adapted.Classes != 3 || !reflect.DeepEqual(got.Weights, want) {
		t.Errorf("got %v for %d classes", got.Weights, adapted.Classes)
	}
	if _, _, err := from.Adapt(net, labels, arch.Shape{H: 2, W: 2, C: 3}, labels); err == nil {
		t.Error("a dense layer was fitted to another size of image")
	}
}
