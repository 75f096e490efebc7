package enginetest

import (
	"math"
	"strings"
	"testing"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/plan"
)

// An unknownStep stands for a step that the planner has and a device lacks.
type unknownStep struct{ plan.Work }

func (*unknownStep) Operands() (reads, writes []plan.View) { return nil, nil }

func second[T any](_ T, err error) error { return err }

// A caller's mistake must give an error that names it, and leave the session as it was.
func testRefusals(t *testing.T, dev engine.Device) {
	const batch = 2
	o, ctx := options(tiny(), batch, 0), t.Context()
	tr, ended := begin(t, dev, tiny(), o, 0), open(t, dev, tiny(), o, 0)
	s, closed, in := tr.session, ended.session, tr.images.Shape
	ended.close()
	image, picks, steps, logits := make([]byte, in.Size()), tr.pick(batch), tr.steps(1, 0.01), make([]float32, 3*batch)
	train := func(images engine.Images, n int) error {
		set, err := dev.Load(images)
		if err == nil {
			_, err = s.Train(ctx, set, make([]engine.Pick, n), steps)
			tr.must(set.Close())
		}
		return err
	}
	foreign := *tr.plan
	foreign.Predict = []plan.Step{&unknownStep{}}
	weights := tr.read(engine.Weights)
	for _, c := range []struct {
		want string
		err  error
	}{
		{"are not a set", train(engine.Images{Shape: in, Pixels: image[1:]}, batch)},
		{"are not a set", train(engine.Images{Shape: in, Pixels: tr.images.Pixels, Labels: []int32{0}}, batch)},
		{"are not a set", train(engine.Images{Pixels: image}, batch)},
		{"needs labels", train(engine.Images{Shape: in, Pixels: image}, batch)},
		{"has label 3", train(engine.Images{Shape: in, Pixels: image, Labels: []int32{3}}, batch)},
		{"has label -1", train(engine.Images{Shape: in, Pixels: image, Labels: []int32{-1}}, batch)},
		{"on 3 images", train(engine.Images{Shape: in, Pixels: image, Labels: []int32{0}}, 3)},
		{"the network takes", train(engine.Images{Shape: shape(1, 1, 1)}, batch)},
		{"1 targets are not 3",
			train(engine.Images{Shape: in, Pixels: image, Labels: []int32{0}, Targets: []float32{1}}, batch)},
		{"cannot be warped", s.Predict(ctx, tr.data, []engine.Pick{{Warp: engine.Warp{DX: 1e9}}}, logits[:3])},
		{"cannot be warped", s.Predict(ctx, tr.data, []engine.Pick{{Warp: engine.Warp{YX: float32(math.NaN())}}},
			logits[:3])},
		{"no kernel for", second(dev.Needs(&unknownStep{}))},
		{"no kernel for", second(dev.Open(ctx, &foreign))},
		{"no image 7", s.Predict(ctx, tr.data, []engine.Pick{{Index: 7}}, logits[:3])},
		{"no image -1", s.Predict(ctx, tr.data, []engine.Pick{{Index: -1}}, logits[:3])},
		{"cannot predict 5", s.Predict(ctx, tr.data, picks, logits[:5])},
		{"not loaded", s.Predict(ctx, nil, picks, logits)},
		{"values, not 1", s.Write(engine.Weights, logits[:1])},
		{"has no region", s.Read(engine.Moment2, nil)},
		{"has no region", s.Read(engine.Moment2+1, nil)},
		{"session is closed", closed.Predict(ctx, tr.data, picks, logits)},
		{"session is closed", closed.Init(1)},
		{"session is closed", closed.Write(engine.Weights, weights)},
	} {
		if c.err == nil || !strings.Contains(c.err.Error(), c.want) {
			t.Errorf("got %v, want an error with %q", c.err, c.want)
		}
	}
	tr.must(closed.Close())
	judge(t, dev.Info().Precision, false, func(uint64) *report { return tr.compare(tapeMachine) })
}
