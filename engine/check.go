package engine

import (
	"errors"
	"fmt"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/plan"
)

// These checks cover everything of a caller's that kernels rely on. Every device makes them,
// since on a GPU one stray address would poison the whole card.

// Check returns an error unless the images are whole, and have one label each or none.
func (im Images) Check() error {
	size := im.Shape.Size()
	if max(im.Shape.H, im.Shape.W) > arch.MaxSide {
		return fmt.Errorf("images of %v are past the limit of %d pixels a side", im.Shape, arch.MaxSide)
	}
	if size <= 0 || len(im.Pixels)%size != 0 || im.Labels != nil && len(im.Labels)*size != len(im.Pixels) {
		return fmt.Errorf("%d bytes and %d labels are not a set of %v images", len(im.Pixels), len(im.Labels), im.Shape)
	}
	return nil
}

// CheckTrain returns an error unless p can take these steps on these picks.
func (im Images) CheckTrain(p *plan.Plan, picks []Pick, steps []Step) error {
	if err := im.checkPicks(p, picks); err != nil {
		return err
	}
	if im.Labels == nil {
		return errors.New("training needs labels")
	}
	if im.Targets != nil && len(im.Targets) != len(im.Labels)*p.Network.Classes {
		return fmt.Errorf("%d targets are not %d for each of %d images", len(im.Targets), p.Network.Classes, len(im.Labels))
	}
	if p.Batch == 0 || len(picks) != p.Batch*len(steps) {
		return fmt.Errorf("cannot train %d steps of batch %d on %d images", len(steps), p.Batch, len(picks))
	}
	for _, pick := range picks {
		if label := im.Labels[pick.Index]; label < 0 || int(label) >= p.Network.Classes {
			return fmt.Errorf("image %d has label %d, but the network has %d classes", pick.Index, label, p.Network.Classes)
		}
	}
	return nil
}

// CheckPredict returns an error unless p can predict these picks into logits.
func (im Images) CheckPredict(p *plan.Plan, picks []Pick, logits []float32) error {
	if classes := p.Network.Classes; p.PredictBatch == 0 || len(logits) != classes*len(picks) {
		return fmt.Errorf("cannot predict %d logits for %d images of %d classes at batch %d",
			len(logits), len(picks), classes, p.PredictBatch)
	}
	return im.checkPicks(p, picks)
}

func (im Images) checkPicks(p *plan.Plan, picks []Pick) error {
	if im.Shape.C != p.Network.Input.C {
		return fmt.Errorf("the images are %v but the network takes %v", im.Shape, p.Network.Input)
	}
	count := len(im.Pixels) / im.Shape.Size()
	for _, pick := range picks {
		if pick.Index < 0 || int(pick.Index) >= count {
			return fmt.Errorf("there is no image %d among %d", pick.Index, count)
		}
		if !pick.valid() {
			return fmt.Errorf("image %d cannot be warped by %+v", pick.Index, pick.Warp)
		}
	}
	return nil
}

// Len returns how many values the region has under p, or 0 if p has no such region.
func (r Region) Len(p *plan.Plan) int {
	switch {
	case r == Weights:
		return p.Params.Len
	case p.Batch > 0 && (r == Gradients || r == Moment1 || r == Moment2 && p.Optimizer.Moments() == 2):
		return p.Params.Trained
	}
	return 0
}

// Check returns an error unless p has the region, and values is as long as it.
func (r Region) Check(p *plan.Plan, values []float32) error {
	switch n := r.Len(p); {
	case n == 0:
		return fmt.Errorf("the plan has no region %d", r)
	case n != len(values):
		return fmt.Errorf("region %d has %d values, not %d", r, n, len(values))
	}
	return nil
}
