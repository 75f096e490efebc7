// Package enginetest is the suite that every engine.Device must pass.
//
// Small networks, chosen to reach each kind of step and each path of the planner, are trained
// and run on the device. Losses, gradients, running statistics and logits are compared with
// Gorgonia's tape machine in float64. A failure lists every tensor with its relative error.
package enginetest

import (
	"fmt"
	"slices"
	"testing"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
)

// Run runs the whole suite. With -short it draws fewer random networks.
func Run(t *testing.T, dev engine.Device) {
	t.Logf("%s is %s, in %s", dev.Info().Name, dev.Info().Hardware, dev.Info().Precision)
	random := 12
	if testing.Short() {
		random = 2
	}
	all := designs()
	for seed := range random {
		all = append(all, randomDesign(uint64(seed)))
	}
	for _, op := range arch.Ops() {
		has := func(l arch.Layer) bool { return l.Op == op }
		if !slices.ContainsFunc(all, func(d design) bool { return slices.ContainsFunc(d.network().Layers, has) }) {
			t.Errorf("no design has a %s", op)
		}
	}
	for _, d := range all {
		t.Run(d.name, func(t *testing.T) { Check(t, dev, d.network(), d.batch) })
	}
	for _, c := range []struct {
		name string
		test func(*testing.T, engine.Device)
	}{
		{"init", testInit},
		{"Muon", testMuon},
		{"picks", testPicks},
		{"regions", testRegions},
		{"many steps", testManySteps},
		{"one program", testOneProgram},
		{"NaN", testNaN},
		{"cancel", testCancel},
		{"refusals", testRefusals},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(t, dev) })
	}
}

// Check compares training and prediction of one network with the tape machine, which is slow:
// keep a batch to some millions of multiply-adds.
func Check(t *testing.T, dev engine.Device, net *arch.Network, batch int) {
	t.Helper()
	check(t, dev, net, batch, tapeMachine)
}

// FullSize checks networks as large as those of a search, with a float32 device in place of the tape machine.
func FullSize(t *testing.T, dev, trusted engine.Device) {
	for _, d := range append(fullSize(), largeConvolutions()...) {
		net := d.network()
		if dev.Info().Precision == engine.FP32 {
			net, _ = smoothed(net) // among millions of values, some always flip
		}
		t.Run(d.name, func(t *testing.T) { check(t, dev, net, d.batch, onDevice(trusted)) })
	}
}

func check(t *testing.T, dev engine.Device, net *arch.Network, batch int, want oracle) {
	t.Helper()
	precision := dev.Info().Precision
	attempt := func(net *arch.Network) func(seed uint64) *report {
		return func(seed uint64) *report {
			tr := begin(t, dev, net, options(net, batch, seed), seed)
			defer tr.close()
			return tr.compare(want)
		}
	}
	smooth, changed := smoothed(net)
	judge(t, precision, changed, attempt(net))
	if changed && precision == engine.BF16 {
		t.Run("smooth", func(t *testing.T) { judge(t, precision, false, attempt(smooth)) })
	}
}

// smoothed returns net without its kinks, where rounding can send a gradient another way,
// and whether it had any.
func smoothed(net *arch.Network) (smooth *arch.Network, changed bool) {
	smooth = net.Fit(net.Input, net.Classes, 1)
	for i := range smooth.Layers {
		l := &smooth.Layers[i]
		if l.Name == "" {
			l.Name = fmt.Sprintf("%s%d", l.Op, i)
		}
		switch l.Op {
		case arch.ReLU, arch.ReLU6:
			*l, changed = identity(*l), true
		case arch.MaxPool:
			l.Op, changed = arch.AvgPool, true
		case arch.GlobalMax:
			l.Op, changed = arch.GlobalPool, true
		default:
		}
	}
	return smooth, changed
}

// identity returns a layer that takes l's place and changes nothing.
func identity(l arch.Layer) arch.Layer {
	return arch.Layer{Name: l.Name, Op: arch.AvgPool, From: l.From, Kernel: 1}
}
