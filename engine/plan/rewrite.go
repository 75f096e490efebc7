package plan

import "github.com/nasgpu/nasgpu/engine/arch"

// readers returns the layers that read each layer, once per use.
func readers(layers arch.Nodes) map[*arch.Node][]*arch.Node {
	all := map[*arch.Node][]*arch.Node{}
	for _, n := range layers {
		for _, in := range n.In {
			all[in] = append(all[in], n)
		}
	}
	return all
}

// rewrite changes layers into a cheaper network with the same tensors and results.
func rewrite(layers arch.Nodes) arch.Nodes {
	read := readers(layers)
	var out arch.Nodes
	for _, n := range layers {
		if n.Op == arch.Conv && n.Kernel == 1 {
			switch in := n.In[0]; {
			case n.Stride > 1:
				// Picking the pixels first lets the gradient touch only those.
				pick := &arch.Node{Layer: arch.Layer{Name: n.Name, Op: arch.AvgPool, Kernel: 1, Stride: n.Stride},
					In: n.In, Out: n.Out}
				pick.Learns = in.Learns
				pick.Out.C = in.Out.C
				n.In, n.Stride = []*arch.Node{pick}, 1
				out = append(out, pick)
			case in.Op == arch.AvgPool && in.Stride == 1 && in.Padding == nil && len(read[in]) == 1 && n.Out.C < in.Out.C:
				// Averaging commutes with mixing channels, so average the fewer.
				in.Layer, n.Layer = n.Layer, in.Layer
				in.ID, n.ID = n.ID, in.ID
				in.Out, in.Learns = n.Out, n.Learns
			}
		}
		out = append(out, n)
	}
	return out
}
