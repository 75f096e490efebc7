package data

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// files are contents by path.
type files map[string][]byte

// write makes a new folder of the files.
func (f files) write(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range f {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o777))
		check(t, os.WriteFile(path, content, 0o666))
	}
	return dir
}

// withImages adds n different small pictures to each folder.
func (f files) withImages(n int, folders ...string) files {
	for _, folder := range folders {
		for i := range n {
			f[fmt.Sprintf("%s/%d.png", folder, i)] = pngOf(noise(len(f), 6*5*3), Shape{H: 6, W: 5, C: 3})
		}
	}
	return f
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, path string, o Options) *Set {
	t.Helper()
	set, err := Open(t.Context(), path, o)
	check(t, err)
	return set
}

func refused(t *testing.T, path, want string) {
	t.Helper()
	if _, err := Open(t.Context(), path, Options{}); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

// batchOf returns the one batch that a few paths make.
func batchOf(t *testing.T, shape Shape, paths ...string) (only Batch) {
	t.Helper()
	for b, err := range Batches(t.Context(), shape, paths...) {
		if check(t, err); only.Paths != nil {
			t.Fatalf("%v make several batches", paths)
		}
		only = b
	}
	return only
}

// outline is a set's classes, shape and the sizes of its splits.
func outline(s *Set) string {
	return fmt.Sprint(s.Classes, " ", s.Shape, " ", s.Train.Len(), s.Val.Len(), s.Test.Len())
}

func noise(seed, n int) []byte {
	values := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(values)
	return values
}

func pngOf(pixels []byte, shape Shape) []byte {
	var file bytes.Buffer
	_ = (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&file, ToImage(pixels, shape))
	return file.Bytes()
}

func gzipped(content []byte) []byte {
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	_, _ = w.Write(content)
	w.Close()
	return file.Bytes()
}

func idxOf(values []byte, dims ...uint32) []byte {
	header, _ := binary.Append([]byte{0, 0, 8, byte(len(dims))}, binary.BigEndian, dims)
	return append(header, values...)
}

// idxFiles are 12 + 3 images of 2x3 with the labels 0, 5 and 10.
func idxFiles() files {
	return files{
		"train-images-idx3-ubyte": idxOf(noise(1, 72), 12, 2, 3),
		"train-labels-idx1-ubyte": idxOf(bytes.Repeat([]byte{0, 5, 10}, 4), 12),
		"t10k-images-idx3-ubyte":  idxOf(noise(2, 18), 3, 2, 3),
		"t10k-labels-idx1-ubyte":  idxOf([]byte{10, 0, 5}, 3),
	}
}

func npyOf(descr, shape string, values []byte) []byte {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }\n", descr, shape)
	return append(append([]byte("\x93NUMPY\x01\x00"), byte(len(header)), 0), append([]byte(header), values...)...)
}
