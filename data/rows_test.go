package data

import (
	"archive/zip"
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestBatchesReadTheRowsOfArrays(t *testing.T) {
	const many = batchFiles + 1
	shape, pixels := Shape{H: 2, W: 5, C: 1}, noise(1, many*10)
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, name := range []string{"x_test.npy", "y_test.npy"} {
		member, _ := w.Create(name)
		_, _ = member.Write(npyOf("|u1", "1, 2, 5", pixels[:10]))
	}
	check(t, w.Close())
	t.Chdir(files{
		"a.png": pngOf(pixels[:10], shape), "many.npy": npyOf("|u1", fmt.Sprintf("%d, 2, 5", many), pixels),
		"set.npz":    archive.Bytes(),
		"colour.npy": npyOf("|u1", "2, 5, 3", pixels[:30]), "grey.npy": npyOf("|u1", "25, 25", pixels[:625]),
		"cut.npy": npyOf("|u1", "9, 2, 5", pixels[:89]),
	}.write(t))

	var names, faults []string
	var got []byte
	for b, err := range Batches(t.Context(), shape, "a.png", "many.npy", "colour.npy", "grey.npy", "cut.npy", "set.npz") {
		check(t, err)
		for i, name := range b.Paths {
			if b.Errs[i] != nil {
				faults = append(faults, fmt.Sprintf("%s: %.42s", name, b.Errs[i]))
			} else {
				names, got = append(names, name), append(got, b.Pixels[10*i:][:10]...)
			}
		}
	}
	if !bytes.Equal(got, slices.Concat(pixels[:10], pixels, pixels[:10])) {
		t.Fatalf("the pixels of %d images differ; faults: %v", len(names), faults)
	}
	if got := fmt.Sprint(names[:2], names[many:]); got != "[a.png many.npy[0]] [many.npy[1024] set.npz:x_test[0]]" {
		t.Errorf("names %s", got)
	}
	want := "colour.npy: an array of shape [2 5 3] could be one ima|" +
		"grey.npy: an array of shape [25 25] could be one ima|" +
		"cut.npy: the file is cut short; copy or download it"
	if got := strings.Join(faults, "|"); got != want {
		t.Errorf("faults %s", got)
	}
	for range Batches(t.Context(), shape, "many.npy", "a.png") {
		break // It panics if the sequence goes on.
	}
}
