package pretrained

import (
	"cmp"
	"fmt"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/internal/container"
)

const (
	fileKind    = container.Kind("backbone")
	fileVersion = 1
)

// A Provenance says where weights came from.
type Provenance struct {
	Source   string `json:"source"`             // a name on the hub, or the name of a folder or file
	Revision string `json:"revision,omitempty"` // the hub's commit
	Licence  string `json:"licence,omitempty"`  // as the model card gives it, such as apache-2.0
	SHA256   string `json:"sha256"`             // of the weights file
}

func (p Provenance) String() string {
	return fmt.Sprintf("%s (licence: %s)", p.Source, cmp.Or(p.Licence, "not stated"))
}

// A Backbone is a pretrained network. Jobs share its tensors, so it must not change.
type Backbone struct {
	Design     `json:"design"`
	Provenance Provenance `json:"provenance"`
	// Mean and Std normalise the pixels, from 0 to 255, of each channel that it was trained on.
	Mean    []float32   `json:"mean"`
	Std     []float32   `json:"std"`
	Weights arch.Values `json:"-"` // of all stages
	// Classifier is the head that it was trained with, if its file has one. Encode leaves it out.
	Classifier *Head `json:"-"`
}

// whole returns the network whose tensors, but for its head's, are the backbone's.
func (b *Backbone) whole() (*arch.Network, error) {
	const side = 224 // No tensor depends on it.
	return b.Network(arch.Shape{H: side, W: side, C: len(b.Mean)}, 2, Transfer{Cut: len(b.Stages)})
}

// tensors lists the backbone's tensors.
func (b *Backbone) tensors() ([]arch.Tensor, error) {
	net, err := b.whole()
	if err != nil {
		return nil, err
	}
	nodes, _ := net.Resolve() // Network has checked it.
	return nodes[:len(nodes)-1].Tensors(), nil
}

// Start returns the starting point for any of the design's networks or trunks on images of so many channels.
// The head may be nil. With one, the starting point holds every tensor of the network that it was fitted for.
func (b *Backbone) Start(channels int, head *Head) (*train.StartingPoint, error) {
	net, err := b.whole()
	if err != nil {
		return nil, err
	}
	start, err := (&train.StartingPoint{Weights: b.Weights, Mean: b.Mean, Std: b.Std}).WithChannels(net, channels)
	if err == nil && head != nil {
		start.Weights[HeadLayer+"."+string(arch.Weight)] = head.Weight
		start.Weights[HeadLayer+"."+string(arch.Bias)] = head.Bias
	}
	return start, err
}

// Encode returns the backbone as bytes for Decode. Equal backbones give equal bytes.
func (b *Backbone) Encode() ([]byte, error) {
	tensors, err := b.tensors()
	if err != nil {
		return nil, err
	}
	f := container.File{Kind: fileKind, Version: fileVersion, Header: b, Tensors: map[string]container.Tensor{}}
	for _, t := range tensors {
		f.Tensors[t.Name] = container.Tensor{Dims: t.Dims, Values: b.Weights[t.Name]}
	}
	return f.Encode()
}

// Decode reads what Encode has written.
func Decode(encoded []byte) (*Backbone, error) {
	b := &Backbone{Weights: arch.Values{}}
	if err := b.decode(encoded); err != nil {
		return nil, fmt.Errorf("reading the backbone: %w", err)
	}
	return b, nil
}

func (b *Backbone) decode(encoded []byte) error {
	f := container.File{Kind: fileKind, Version: fileVersion, Header: b}
	if err := f.Decode(encoded); err != nil {
		return err
	}
	tensors, err := b.tensors()
	if err != nil {
		return err
	}
	for _, t := range tensors {
		if b.Weights[t.Name], err = f.Values(t.Name, t.Dims...); err != nil {
			return err
		}
	}
	return nil
}
