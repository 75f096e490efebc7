package pretrained_test

import (
	"fmt"
	"log"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/pretrained"
)

// A design is enough to build and cost a backbone's networks. Open returns one with its weights.
func ExampleDesign_Network() {
	design := pretrained.Design{Name: "resnet18", Stem: []int{64}}
	for _, channels := range []int{64, 128, 256, 512} {
		design.Stages = append(design.Stages, pretrained.Stage{Blocks: 2, Width: channels, Channels: channels})
	}
	for _, cut := range []int{4, 3} {
		net, err := design.Network(arch.Shape{H: 224, W: 224, C: 3}, 1000, pretrained.Transfer{Cut: cut, Frozen: 2})
		if err != nil {
			log.Fatal(err)
		}
		nodes, _ := net.Resolve()
		params, _ := nodes.Cost()
		fmt.Println(cut, "stages:", params, "parameters")
	}
	// Output:
	// 4 stages: 11689512 parameters
	// 3 stages: 3039784 parameters
}
