package data

import (
	"archive/tar"
	"bytes"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestIDXAsPeopleKeepIt(t *testing.T) {
	plain := open(t, idxFiles().write(t), Options{})
	if got := outline(plain); got != "[0 5 10] 2x3x1 10 2 3" || !bytes.Equal(plain.Test.Pixels, noise(2, 18)) ||
		!slices.Equal(plain.Test.Labels, []int32{2, 0, 1}) {
		t.Errorf("got %s with test split %v", got, plain.Test)
	}
	for form, save := range map[string]func(f files, name string, content []byte){
		"gzipped":             func(f files, name string, content []byte) { f[name+".gz"] = gzipped(content) },
		"unzipped in transit": func(f files, name string, content []byte) { f[name+".gz"] = content },
		"dotted upper case": func(f files, name string, content []byte) {
			f[strings.ToUpper(strings.Replace(name, "-idx", ".idx", 1))] = content
		},
		"by torchvision": func(f files, name string, content []byte) {
			f["MNIST/raw/"+name], f["MNIST/raw/"+name+".gz"], f["MNIST/raw/._"+name] = content, gzipped(content), nil
		},
	} {
		f := files{}
		for name, content := range idxFiles() {
			save(f, name, content)
		}
		if got := open(t, f.write(t), Options{}); !got.Origin.Equal(plain.Origin) {
			t.Errorf("%s: %+v, want %+v", form, got.Origin, plain.Origin)
		}
	}
}

func TestDamagedIDXIsNamed(t *testing.T) {
	const name = "train-images-idx3-ubyte"
	good := idxFiles()[name]
	flipped := gzipped(good)
	flipped[len(flipped)-6]++
	for want, content := range map[string][]byte{
		"the file is cut short":                     good[:len(good)-1],
		"the file is longer":                        append(slices.Clip(good), 0),
		"not an IDX file":                           []byte("<html>404</html>"),
		"gzip: invalid checksum":                    flipped,
		"it has 11 images but":                      idxOf(noise(1, 66), 11, 2, 3),
		"12 images of 4000000000x4000000000x1 take": idxOf(nil, 12, 4e9, 4e9),
		"12 images of 0x3x1 is not a valid size":    idxOf(nil, 12, 0, 3),
	} {
		f := idxFiles()
		f[name] = content
		refused(t, f.write(t), name+": "+want)
	}
	f := idxFiles()
	delete(f, name)
	refused(t, f.write(t), "only train-labels-idx1-ubyte is there")
}

func cifarBatch(seed int, labels ...byte) (batch []byte) {
	for i, label := range labels {
		batch = append(append(batch, label), noise(seed+i, 3072)...)
	}
	return batch
}

func tarOf(f files) []byte {
	var file bytes.Buffer
	w := tar.NewWriter(&file)
	for name, content := range f {
		_ = w.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))})
		_, _ = w.Write(content)
	}
	w.Close()
	return file.Bytes()
}

func TestCIFAR(t *testing.T) {
	const dir = "cifar-10-batches-bin/"
	f := files{
		dir + "data_batch_1.bin": cifarBatch(10, 3, 9, 3), dir + "data_batch_2.bin": cifarBatch(20, 9, 3, 9),
		dir + "test_batch.bin": cifarBatch(30, 9), dir + "readme.html": nil,
	}
	set := open(t, f.write(t), Options{})
	planes, at := noise(30, 3072), 5*32+7
	if got := outline(set); got != "[cat truck] 32x32x3 5 1 1" ||
		!bytes.Equal(set.Test.Pixels[3*at:][:3], []byte{planes[at], planes[1024+at], planes[2048+at]}) {
		t.Errorf("got %s, pixel %v", got, set.Test.Pixels[3*at:][:3])
	}
	archive := gzipped(tarOf(f))
	if got := open(t, filepath.Join(files{"c.tar.gz": archive}.write(t), "c.tar.gz"), Options{}); !got.Origin.Equal(
		set.Origin,
	) {
		t.Errorf("the archive gives %+v, and its folder %+v", got.Origin, set.Origin)
	}
	refused(t, files{"c.tgz": archive[:len(archive)-4]}.write(t), "cut short")
	refused(t, files{"data_batch_1.bin": cifarBatch(1, 0, 10)}.write(t), "data_batch_1.bin: record 1 has label 10")
	refused(t, files{"data_batch_1.bin": make([]byte, 3072)}.write(t), "not whole records")
}

func TestNumPyMistakesAreExplained(t *testing.T) {
	images, labels := npyOf("|u1", "6, 2, 2", noise(1, 24)), npyOf("|u1", "6,", []byte{0, 1, 0, 1, 0, 1})
	for want, f := range map[string]files{
		"no arrays are named like":      {"a.npy": images, "b.npy": labels},
		"needs one array of images":     {"x_train.npy": images},
		"y.npy: it holds pickled":       {"x.npy": images, "y.npy": npyOf("|O", "6,", nil)},
		"is not labels for the 6":       {"x.npy": images, "y.npy": npyOf("|u1", "2,", []byte{0, 1})},
		"y.npy: row 0 is not one class": {"x.npy": images, "y.npy": npyOf("|u1", "6, 2", bytes.Repeat([]byte{1}, 12))},
		"row 0 is not one class: a": {"x.npy": images,
			"y.npy": npyOf("<f4", "6,", bytes.Repeat([]byte{0, 0, 0, 0x3f}, 6))},
		"[6 4] is not images":          {"x.npy": npyOf("|u1", "6, 4", noise(1, 24)), "y.npy": labels},
		"over the limit of 16 GiB":     {"x.npy": npyOf("|u1", "6, 99999999999, 99999999999", nil), "y.npy": labels},
		"x.npy: the file is cut short": {"x.npy": npyOf("|u1", "6, 9999, 9999", nil), "y.npy": labels},
		"not an .npz file":             {"x.npz": images},
	} {
		refused(t, f.write(t), want)
	}
}

// Whatever happens to a file, the result is an error or a sound set.
func TestDamageNeverPanics(t *testing.T) {
	kinds := []files{
		idxFiles(),
		{
			"x.npy": npyOf("<u2", "6, 2, 2",
				bytes.Join(slices.Collect(slices.Chunk(append(noise(1, 24), 0), 1)), []byte{0})[:48]),
			"y.npy": npyOf("<U1", "6, 1", bytes.Repeat([]byte("a\x00\x00\x00b\x00\x00\x00"), 3)),
		},
		files{}.withImages(3, "a", "b"),
	}
	for _, f := range kinds {
		open(t, f.write(t), Options{})
	}
	rapid.Check(t, func(r *rapid.T) {
		f := maps.Clone(rapid.SampledFrom(kinds).Draw(r, "kind"))
		name := rapid.SampledFrom(slices.Sorted(maps.Keys(f))).Draw(r, "file")
		at := rapid.IntRange(0, len(f[name])-1).Draw(r, "at")
		if f[name] = slices.Clone(f[name]); rapid.Bool().Draw(r, "cut") {
			f[name] = f[name][:at]
		} else {
			f[name][at] = rapid.Byte().Draw(r, "byte")
		}
		if set, err := Open(t.Context(), f.write(t), Options{}); err == nil &&
			len(set.All().Pixels) != set.All().Len()*set.Shape.Size() {
			r.Fatalf("%d bytes for %s", len(set.All().Pixels), outline(set))
		}
	})
}
