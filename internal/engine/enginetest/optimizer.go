package enginetest

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/engine/graph"
)

// compareUpdate applies the optimiser to the device's own gradients, so the check is tight in any
// precision. It also checks that frozen tensors have stayed as they were, and padding has stayed zero.
func (tr *trial) compareUpdate(r *report, before, after [][]float32, step engine.Step) {
	params, banks := tr.plan.Params, tr.muonBanks()
	for _, p := range params.List {
		if tr.plan.Network.Layers[p.Layer].Frozen {
			got, want := p.Of(after[engine.Weights]), p.Of(before[engine.Weights])
			r.add("frozen "+p.Tensor.Name, exact, graph.Widen(got), graph.Widen(want), 0)
		}
		if !p.Tensor.Trained {
			continue
		}
		want := make([][]float64, len(before))
		for region := range want {
			want[region] = graph.Widen(p.Of(before[region]))
		}
		want[engine.Gradients] = graph.Widen(p.Of(after[engine.Gradients]))
		if slices.Contains(banks, p) {
			// Its products are as coarse as the device's, so its direction is judged apart from the weights.
			got := graph.Widen(p.Of(after[engine.Weights]))
			direction := muonDirection(p, want)
			floats.AddScaled(got, -math.Sqrt(float64(p.Out.Real))/floats.Norm(want[engine.Weights], 2), want[engine.Weights])
			floats.Scale(-1/float64(step.Rate), got)
			r.add("direction of "+p.Tensor.Name, orthogonal, got, direction, 0)
			want[engine.Weights] = nil
		} else {
			descend(tr.plan.Optimizer, want, step, float64(step.Rate*p.Rate))
		}
		for region := range want {
			if engine.Region(region) != engine.Gradients && want[region] != nil {
				r.add(regionNames[region]+" "+p.Tensor.Name, update, graph.Widen(p.Of(after[region])), want[region], 0)
			}
		}
	}
	for region, got := range after {
		unpadded := make([]float32, len(got))
		tr.must(params.Pack(unpadded, params.Unpack(got)))
		r.add("padding of "+regionNames[region], exact, graph.Widen(got), graph.Widen(unpadded), 0)
	}
}

// muonBanks returns the parameters that the plan gives to Muon.
func (tr *trial) muonBanks() (banks []*plan.Param) {
	for _, step := range tr.plan.Train {
		if s, ok := step.(*plan.Momentum); ok {
			banks = append(banks, s.W)
		}
	}
	return banks
}

// descend applies SGD or Adam to one tensor's regions.
func descend(o plan.Optimizer, regions [][]float64, step engine.Step, rate float64) {
	w, m, momentum := regions[engine.Weights], regions[engine.Moment1], float64(o.Momentum)
	for i, gradient := range regions[engine.Gradients] {
		g := gradient + float64(o.Decay)*w[i]
		if o.Rule == plan.SGD {
			m[i] = momentum*m[i] + g
			w[i] -= rate * m[i]
			continue
		}
		v := regions[engine.Moment2]
		m[i] = momentum*m[i] + (1-momentum)*g
		v[i] = plan.AdamBeta2*v[i] + (1-plan.AdamBeta2)*g*g
		w[i] -= rate * m[i] * float64(step.Unbias1) / (math.Sqrt(v[i]*float64(step.Unbias2)) + plan.AdamEpsilon)
	}
}

// muonDirection updates a filter bank's velocity, and returns the direction of its step.
// It applies Newton-Schulz's polynomial to the singular values themselves, which shares nothing with
// the plan's products.
func muonDirection(p *plan.Param, regions [][]float64) []float64 {
	g, m := regions[engine.Gradients], regions[engine.Moment1]
	floats.AddScaledTo(m, g, plan.MuonMomentum, m)
	ahead := floats.AddScaledTo(make([]float64, len(g)), g, plan.MuonMomentum, m)
	var svd mat.SVD
	if !svd.Factorize(mat.NewDense(len(p.Out.Index), len(g)/len(p.Out.Index), ahead), mat.SVDThin) {
		return nil
	}
	values, norm := svd.Values(nil), floats.Norm(ahead, 2)+plan.MuonEpsilon
	for i, s := range values {
		s /= norm
		for range 3 {
			s *= 3.4445 - 4.7750*s*s + 2.0315*s*s*s*s
		}
		values[i] = s
	}
	var u, v, direction mat.Dense
	svd.UTo(&u)
	svd.VTo(&v)
	direction.Product(&u, mat.NewDiagDense(len(values), values), v.T())
	return direction.RawMatrix().Data
}

// Filter banks that are wide, tall, and larger than a block of a product.
func testMuon(t *testing.T, dev engine.Device) {
	net := design{input: shape(3, 3, 3), classes: 3, build: func(b builder, x string) string {
		x = b.conv(x, 1, 1, 24)
		for _, layer := range [][2]int{{3, 70}, {1, 290}, {1, 275}, {1, 9}} {
			x = b.silu(b.norm(b.conv(x, layer[0], 1, layer[1])))
		}
		return b.dense(x, 0)
	}}.network()
	judge(t, dev.Info().Precision, false, func(seed uint64) *report {
		tr := begin(t, dev, net, options(net, 4, withMuon), seed)
		defer tr.close()
		if banks := len(tr.muonBanks()); banks != 4 {
			t.Fatalf("Muon takes %d filter banks, want 4", banks)
		}
		return tr.compare(tapeMachine)
	})
}
