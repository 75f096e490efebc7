package pretrained

import (
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
)

const (
	// forwardShare is the forward pass's part of train.ImageWork, as measured on ResNets.
	forwardShare = 0.4
	// updateWork is how many multiply-adds take as long as a step spends on one trained weight, whatever its batch.
	updateWork = 320
)

// ForwardWork estimates the time that predicting one view of an image takes, in the units of train.ImageWork.
func ForwardWork(net *arch.Network) float64 { return forwardShare * train.ImageWork(net) }

// ImageWork is train.ImageWork for a network that is fine-tuned in batches of this size. Frozen layers cost only
// their forward pass. It also counts the optimiser, which matters beside a backbone's small maps and batches.
func ImageWork(net *arch.Network, batch int) float64 {
	nodes, err := net.Resolve()
	if err != nil {
		return train.ImageWork(net) // train.Start says what is wrong with the network.
	}
	var macs, values, frozenMacs, frozenValues, trained float64
	for _, n := range nodes {
		params, nodeMacs := n.Cost()
		macs, values = macs+float64(nodeMacs), values+float64(n.Out.Size())
		if n.Learns {
			trained += float64(params)
		} else {
			frozenMacs, frozenValues = frozenMacs+float64(nodeMacs), frozenValues+float64(n.Out.Size())
		}
	}
	whole := train.ImageWork(net)
	valueWork := (whole - macs) / values // as train.ImageWork reckons it
	frozen := frozenMacs + valueWork*frozenValues
	return whole - (1-forwardShare)*frozen + updateWork*trained/float64(max(batch, 1))
}
