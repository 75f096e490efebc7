// Package bench times whole training steps, prediction and search candidates on a device.
//
// Every clock stops only when the device has finished. The images are made up, since
// the work of a step does not depend on them, but they can be learnt.
package bench

import (
	"encoding/binary"
	"math/rand/v2"
	"strconv"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
)

// A Case is a network and the way to train it.
type Case struct {
	Name    string        `json:"name"`
	Recipe  train.Recipe  `json:"recipe"`
	Network *arch.Network `json:"network"`
}

// A Search is the work of a search: each network trains by the recipe and is then scored.
// The networks share one input shape and number of classes.
type Search struct {
	Name     string          `json:"name"`
	Recipe   train.Recipe    `json:"recipe"`
	Train    int             `json:"train_images"`
	Val      int             `json:"val_images"`
	Networks []*arch.Network `json:"networks"`
}

// synthetic returns n images of noise, each brighter by an amount that tells its class.
func synthetic(rng *rand.Rand, net *arch.Network, n int) data.Examples {
	size := net.Input.Size()
	e := data.Examples{Pixels: make([]byte, n*size+8), Labels: make([]int32, n)}
	for i := range n {
		label := rng.IntN(net.Classes)
		e.Labels[i] = int32(label)
		for at := i * size; at < (i+1)*size; at += 8 {
			binary.LittleEndian.PutUint64(e.Pixels[at:],
				rng.Uint64()&0x7f7f7f7f7f7f7f7f+uint64(128*label/net.Classes)*0x0101010101010101)
		}
	}
	e.Pixels = e.Pixels[:n*size]
	return e
}

func syntheticData(net *arch.Network, training, validation int) *train.Data {
	rng := rand.New(rand.NewPCG(1, 2))
	set := &data.Set{Shape: net.Input, Train: synthetic(rng, net, training), Val: synthetic(rng, net, validation)}
	for class := range net.Classes {
		set.Classes = append(set.Classes, strconv.Itoa(class))
	}
	return train.NewData(set)
}
