package arch_test

import (
	"fmt"
	"log"

	"github.com/nasgpu/nasgpu/engine/arch"
)

// A network with one skip connection. A layer reads from the one before, unless it names others.
func Example() {
	net := arch.New("example", arch.Shape{H: 28, W: 28, C: 1}, 10)
	stem := net.Append(arch.Layer{Name: "stem", Op: arch.Conv, Kernel: 3, Channels: 8})
	net.Append(arch.Layer{Name: "relu", Op: arch.ReLU})
	branch := net.Append(arch.Layer{Name: "branch", Op: arch.Conv, Kernel: 3, Channels: 8})
	net.Append(arch.Layer{Name: "skip", Op: arch.Add}, stem, branch)
	net.Append(arch.Layer{Name: "pool", Op: arch.GlobalMax})
	net.Append(arch.Layer{Name: "logits", Op: arch.Dense})

	nodes, err := net.Resolve()
	if err != nil {
		log.Fatal(err)
	}
	for _, tensor := range nodes.Tensors() {
		fmt.Println(tensor.Name, tensor.Dims)
	}
	params, macs := nodes.Cost()
	fmt.Println(params, "parameters,", macs, "multiply-adds")
	// Output:
	// stem.weight [8 3 3 1]
	// branch.weight [8 3 3 8]
	// logits.weight [10 1 1 8]
	// logits.bias [10]
	// 738 parameters, 508112 multiply-adds
}

// An architecture file can leave the images and classes open, for Fit to fill in.
func ExampleParse() {
	net, err := arch.Parse([]byte(`{"layers": [
		{"op": "conv", "kernel": 3, "stride": 2, "channels": 16},
		{"op": "relu"},
		{"op": "dense"}]}`))
	if err != nil {
		log.Fatal(err)
	}
	const classes, width = 10, 0.5
	nodes, err := net.Fit(arch.Shape{H: 27, W: 28, C: 1}, classes, width).Resolve()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(nodes[1].Out)
	fmt.Println(nodes.Cost())
	// Output:
	// 14x14x8
	// 15762 29792
}
