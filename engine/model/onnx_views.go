package model

import (
	"fmt"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
)

// spreadViews returns a batch that holds the first view of all images, then the second, and so on.
func (g onnxGraph) spreadViews(images string, views []train.View, in arch.Shape) string {
	if len(views) == 0 {
		return images
	}
	var all []string
	for i, v := range views {
		name := fmt.Sprint("view", i)
		rows := g.integers(name+".rows", viewOrder(in.H, v.Upend, v.DY)...)
		columns := g.integers(name+".columns", viewOrder(in.W, v.Flip, v.DX)...)
		view := g.node("Gather", name+".down", []string{images, rows}, onnxInt("axis", 2))
		view = g.node("Gather", name+".across", []string{view, columns}, onnxInt("axis", 3))
		if v.Transpose {
			view = g.node("Transpose", name+".turned", []string{view}, onnxInts("perm", 0, 1, 3, 2))
		}
		all = append(all, view)
	}
	return g.node("Concat", "views", all, onnxInt("axis", 0))
}

// viewOrder lists the pixels that a view takes along one side. The shift is shorter than the side.
func viewOrder(side int, reversed bool, shift int) []int {
	order, last := make([]int, side), side-1
	for i := range order {
		at := i + shift
		if reversed {
			at = last - i + shift
		}
		order[i] = min(max(at, -at), 2*last-at)
	}
	return order
}

// averageViews returns each image's mean logits, from those of the batch that spreadViews made.
func (g onnxGraph) averageViews(logits string, views, classes int) string {
	if views == 0 {
		return logits
	}
	byView := g.node("Reshape", "logits.views", []string{logits, g.integers("logits.shape", views, -1, classes)})
	return g.node("ReduceMean", "logits.mean", []string{byView}, onnxInts("axes", 0), onnxInt("keepdims", 0))
}
