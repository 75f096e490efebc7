package pann_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/nasgpu/nasgpu/data/table"
	"github.com/nasgpu/nasgpu/pann"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Tune a model on a table, score it on held-out rows and label a new one.
func Example() {
	ctx, cpu := context.Background(), pann.CPU()
	flowers, err := table.Open(table.Iris, table.Options{})
	check(err)
	model, _, err := pann.NewModel(flowers, pann.Roles{Labels: []string{"species"}})
	check(err)
	all, _, err := model.FromTable(flowers, pann.ToTrain)
	check(err)
	train, test, err := pann.Split(all, 30, 1)
	check(err)

	trials, err := pann.Tune(ctx, cpu, train, pann.Tuning{Fixed: pann.Settings{Seed: 1}})
	check(err)
	model.Network, err = pann.Fit(ctx, cpu, train, trials[0].Settings)
	check(err)
	score, err := model.Network.Evaluate(cpu, test)
	check(err)
	fmt.Printf("%.0f%% of %d\n", 100*score.Accuracy, score.Examples)

	const flower = "Petal length,Petal width,Sepal length,Sepal width\n5.9,2.2,6.9,3.1\n"
	found, err := table.Read(strings.NewReader(flower), table.Options{})
	check(err)
	x, _, err := model.FromTable(found, pann.ToPredict)
	check(err)
	answers, err := model.Network.Predict(cpu, x)
	check(err)
	fmt.Println(model.Classes[answers.Class(0)])
	// Output:
	// 93% of 30
	// virginica
}

// Learn a real value, here a² + b, until the error is small.
func ExampleFit() {
	x := &pann.Examples{Inputs: 2, Outputs: 1}
	for a := range 10 {
		for b := range 10 {
			x.Values = append(x.Values, float64(a), float64(b))
			x.Targets = append(x.Targets, float64(a*a+b))
		}
	}
	network, err := pann.Fit(context.Background(), pann.CPU(), x, pann.Settings{ErrorTarget: 1e-10})
	check(err)
	answers, err := network.Predict(pann.CPU(), &pann.Examples{Inputs: 2, Values: []float64{7, 3}})
	check(err)
	fmt.Printf("%.1f\n", answers.Row(0))
	// Output: [52.0]
}

// Go on training with rows that bring a third class.
func ExampleNetwork_Train() {
	ctx, cpu := context.Background(), pann.CPU()
	examples := &pann.Examples{Inputs: 1, Values: []float64{0, 10}, Outputs: 2, Labels: []int32{0, 1}}
	network, err := pann.Fit(ctx, cpu, examples, pann.Settings{})
	check(err)
	check(network.Train(ctx, cpu, &pann.Examples{Inputs: 1, Values: []float64{5}, Outputs: 3, Labels: []int32{2}}))
	answers, err := network.Predict(cpu, &pann.Examples{Inputs: 1, Values: []float64{0, 5, 10}})
	check(err)
	fmt.Println(answers.Class(0), answers.Class(1), answers.Class(2))
	// Output: 0 2 1
}
