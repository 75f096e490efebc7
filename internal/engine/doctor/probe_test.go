package doctor

import (
	"context"
	"math"
	"strings"
	"testing"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/devices"
	"github.com/nasgpu/nasgpu/engine/plan"
)

// A faulty device scales the gradient of its first convolution.
type faulty struct {
	engine.Device
	scale float32
}

type faultySession struct {
	engine.Session
	param *plan.Param
	scale float32
}

func (d faulty) Open(ctx context.Context, p *plan.Plan) (engine.Session, error) {
	s, err := d.Device.Open(ctx, p)
	return faultySession{s, p.Params.List[0], d.scale}, err
}

func (s faultySession) Read(r engine.Region, dst []float32) error {
	err := s.Session.Read(r, dst)
	for i := range s.param.Of(dst) {
		s.param.Of(dst)[i] *= s.scale
	}
	return err
}

func TestProbeTellsRightFromWrong(t *testing.T) {
	for _, precision := range []engine.Precision{engine.FP32, engine.Auto} {
		devs, _, err := devices.Open("cpu", devices.Options{Precision: precision})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := probe(t.Context(), devs[0]); err != nil {
			t.Errorf("%s: %v", precision, err)
		}
		for _, scale := range []float32{0, 1.5, float32(math.NaN())} {
			if _, err := probe(t.Context(), faulty{devs[0], scale}); err == nil ||
				!strings.Contains(err.Error(), "gradient of conv0") {
				t.Errorf("%s: a gradient scaled by %v gave %v", precision, scale, err)
			}
		}
		if err := devices.Close(devs); err != nil {
			t.Error(err)
		}
	}
}
