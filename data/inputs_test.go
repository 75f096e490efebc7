package data

import (
	"bytes"
	"fmt"
	"path/filepath"
	"testing"
)

// Whatever the split, a set names each image as a prediction does.
func TestInputsNameImagesAsPredictionsDo(t *testing.T) {
	const n = 30
	var labels []byte
	table := "label,split"
	for i := range 64 {
		table += fmt.Sprint(",pixel", i)
	}
	for i := range n {
		labels = append(labels, byte(i%2))
		table += fmt.Sprintf("\n%d,%s", i%2, []string{"train", "test", "train"}[i%3])
		for _, pixel := range noise(i+3, 64) {
			table += fmt.Sprint(",", pixel)
		}
	}
	arrays := files{
		"x_train.npy": npyOf("|u1", "30, 5, 6", noise(1, 30*n)), "y_train.npy": npyOf("|u1", "30,", labels),
		"x_val.npy": npyOf("|u1", "30, 5, 6", noise(2, 30*n)), "y_val.npy": npyOf("|u1", "30,", labels),
	}
	pictures := files{}.withImages(10, "inner/a", "inner/b")
	dir := files{"set.npz": zipOf(arrays), "set.zip": zipOf(pictures), "pixels.csv": []byte(table)}.write(t)
	for _, path := range []string{
		pictures.write(t), filepath.Join(dir, "set.npz"), filepath.Join(dir, "set.zip"),
		filepath.Join(dir, "pixels.csv"),
	} {
		set, predicted := open(t, path, Options{}), map[string][]byte{}
		for batch, err := range (Reader{Origin: set.Origin}).Batches(t.Context(), path) {
			check(t, err)
			for i, name := range batch.Paths {
				predicted[name] = bytes.Clone(batch.Pixels[i*set.Shape.Size():][:set.Shape.Size()])
			}
		}
		for i := range set.All().Len() {
			if name := set.Inputs([]int32{int32(i)})[0]; !bytes.Equal(predicted[name], set.All().Image(i)) {
				t.Fatalf("example %d is not the image at %s", i, name)
			}
		}
	}
}
