package data

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestFolderLayouts(t *testing.T) {
	for folders, want := range map[string]string{
		"cat dog":                            "[cat dog] 6x5x3 7 1 2",
		"photos/cat photos/dog/2019":         "[cat dog] 6x5x3 7 1 2",
		"car train":                          "[car train] 6x5x3 7 1 2",
		"10 5 0":                             "[0 5 10] 6x5x3 10 2 3",
		"train/a train/b":                    "[a b] 6x5x3 7 1 2",
		"Training/a Training/b Testing/A":    "[a b] 6x5x3 8 2 5",
		"train/a train/\u00e9 test/e\u0301":  "[a \u00e9] 6x5x3 8 2 5",
		"train/a train/b val/a":              "[a b] 6x5x3 8 2 5",
		"train/a train/b valid/a test_set/b": "[a b] 6x5x3 10 5 5",
		"train/a train/b test":               "[a b] 6x5x3 7 1 2",
		"train/a train/b test/unknown":       "[a b] 6x5x3 7 1 2",
		"val/a val/b test/a":                 "[a b] 6x5x3 8 2 5",
		"seg_train/seg_train/a seg_train/seg_train/b seg_test/seg_test/a seg_pred/seg_pred": "[a b] 6x5x3 8 2 5",
	} {
		if got := outline(open(t, files{}.withImages(5, strings.Fields(folders)...).write(t), Options{})); got != want {
			t.Errorf("%s gives %s, want %s", folders, got, want)
		}
	}
	for folders, want := range map[string]string{
		".":                   "have no labels",
		"train test":          "have no labels",
		"cat":                 `there is only "cat"`,
		"train/a train/b new": "could be a split or a class",
		"":                    "it holds no JPEG",
	} {
		refused(t, files{}.withImages(5, strings.Fields(folders)...).write(t), want)
	}
	refused(t, filepath.Join(t.TempDir(), "mnsit"), "not one of the image sets mnist-sample, cifar10")
}

func TestNamesAsPeopleSpellThem(t *testing.T) {
	t.Chdir(files{"mnist/a": nil, "Fashion_MNIST/a": nil}.write(t))
	for text, want := range map[string]string{
		"mnist": "mnist", "CIFAR-10": "cifar10", "mnist_sample": Sample, "FashionMNIST": "fashion-mnist",
		"./mnist": "", "Fashion_MNIST": "", "cifar100": "",
		"builtin:mnist": "mnist", "builtin:Fashion_MNIST": "fashion-mnist", "builtin:photos": "",
	} {
		if got := Name(text); got != want {
			t.Errorf("%s means %q, want %q", text, got, want)
		}
	}
}

func TestANameThatAFolderSharesIsAmbiguous(t *testing.T) {
	t.Chdir(files{"mnist/a": nil}.withImages(5, "mnist-sample/a", "mnist-sample/b").write(t))
	refused(t, Sample, "write ./mnist-sample for the folder, or builtin:mnist-sample for")
	for name, classes := range map[string]int{"./" + Sample: 2, BuiltIn + Sample: 10} {
		if set := open(t, name, Options{}); len(set.Classes) != classes {
			t.Errorf("%s has the classes %v", name, set.Classes)
		}
	}
	if checkName("mnist", Options{Cache: t.TempDir()}) == nil || checkName("mnist", Options{Cache: "."}) != nil {
		t.Error("a published name must be refused, unless the folder is the cache's own")
	}
}

func TestClassNamesThatAreNotUTF8StayApart(t *testing.T) {
	set, err := New(t.Context(), "latin", Shape{H: 1, W: 2, C: 1}, []string{"caf\xe8", "caf\xe9"},
		Examples{Pixels: noise(1, 20), Labels: slices.Repeat([]int32{0, 1}, 5)}, Options{})
	check(t, err)
	if want := []string{`caf\xe8`, `caf\xe9`}; !slices.Equal(set.Classes, want) {
		t.Errorf("classes %q, want %q", set.Classes, want)
	}
}

func TestAnArchiveBesideTheData(t *testing.T) {
	refused(t, files{"other.NPZ": nil}.withImages(5, "photos/a", "photos/b").write(t), "name one of other.NPZ, photos")
	if got := outline(
		open(t, files{"photos.tar.gz": nil}.withImages(5, "photos/a", "photos/b").write(t), Options{}),
	); got != "[a b] 6x5x3 7 1 2" {
		t.Errorf("the unpacked folder gives %s", got)
	}
}

func TestClutterAndNamesChangeNothing(t *testing.T) {
	clean := files{}.withImages(10, "a", "b")
	want := open(t, clean.write(t), Options{})
	messy := files{"a/._0.png": nil, "a/Thumbs.db": nil, ".DS_Store": nil, "README.md": nil}
	for name, content := range clean {
		messy[name[:2]+"photo "+strings.Map(func(r rune) rune { return '9' - r + '0' }, name[2:3])+".PnG"] = content
	}
	dir := messy.withImages(2, ".ipynb_checkpoints", "__MACOSX/a", "a/.thumbnails").write(t)
	check(t, os.Symlink("..", filepath.Join(dir, "a", "loop")))
	got := open(t, dir, Options{})
	if !got.Origin.Equal(want.Origin) || !bytes.Equal(got.All().Pixels, want.All().Pixels) ||
		len(got.Unreadable)+len(got.Notes) > 0 {
		t.Errorf("got %+v with %+v, want %+v", got.Origin, got.Findings, want.Origin)
	}
	for i, name := range got.All().Files {
		if !bytes.Equal(messy[name], pngOf(got.All().Image(i), got.Shape)) ||
			name[:1] != got.Classes[got.All().Labels[i]] {
			t.Errorf("example %d is not %s", i, name)
		}
	}
}

func TestUnreadableFilesAreNamed(t *testing.T) {
	f := files{}.withImages(5, "a", "b")
	want := open(t, f.write(t), Options{})
	huge := slices.Clone(f["a/0.png"])
	copy(huge[16:], []byte{0, 1, 0, 0, 0, 1, 0, 0})
	binary.BigEndian.PutUint32(huge[29:], crc32.ChecksumIEEE(huge[12:29]))
	maps.Copy(
		f,
		files{
			"a/cut.png":    f["a/0.png"][:60],
			"a/empty.jpg":  nil,
			"a/huge.png":   huge,
			"b/phone.HEIC": []byte("....ftypheic"),
		},
	)
	dir := f.write(t)
	check(t, os.Symlink("nowhere", filepath.Join(dir, "b", "link.png")))
	got := open(t, dir, Options{})
	causes := []string{
		"cut.png: ",
		"empty.jpg: the file is empty",
		"huge.png: 65536x65536 is over the limit",
		"link.png: no such file",
		"phone.HEIC: HEIC images are not read; convert",
	}
	if !slices.EqualFunc(got.Unreadable, causes, strings.Contains) || !got.Origin.Equal(want.Origin) {
		t.Errorf("got %+v without %q", got.Origin, got.Unreadable)
	}
	if _, err := Open(t.Context(), files{}.withImages(200, "a", "b").write(t),
		Options{Shape: Shape{H: MaxSide, W: MaxSide}}); err == nil ||
		!strings.Contains(err.Error(), "limit is 16 GiB") {
		t.Errorf("18.8 GiB of pixels gave %v", err)
	}
}

func TestDefaultShape(t *testing.T) {
	for want, shapes := range map[Shape][]Shape{
		{H: 28, W: 20, C: 1}:  {{H: 28, W: 20, C: 1}},
		{H: 55, W: 74, C: 3}:  {{H: 120, W: 160, C: 3}},
		{H: 11, W: 362, C: 1}: {{H: 24, W: 768, C: 1}},
		{H: 12, W: 96, C: 1}:  {{H: 12, W: 96, C: 1}, {H: 10, W: 80, C: 1}, {H: 14, W: 112, C: 1}},
		{H: 64, W: 64, C: 3}:  {{H: 120, W: 160, C: 1}, {H: 100, W: 70, C: 3}},
		{H: 20, W: 20, C: 1}:  {{H: 10, W: 40, C: 1}, {H: 40, W: 10, C: 1}},
	} {
		f := files{}
		for i := range 6 {
			shape := shapes[i%len(shapes)]
			f["ab"[i/3:][:1]+"/"+"012345"[i:][:1]+".png"] = pngOf(noise(i, shape.Size()), shape)
		}
		dir := f.write(t)
		set := open(t, dir, Options{})
		if set.Shape != want {
			t.Errorf("%v are fitted to %v, want %v", shapes, set.Shape, want)
		}
		// Prediction must see what training saw.
		if b := batchOf(t, set.Shape, filepath.Join(dir, set.Train.Files[0])); b.Errs[0] != nil ||
			!bytes.Equal(b.Pixels, set.Train.Image(0)) {
			t.Errorf("%v: Batches differs from Open (%v)", shapes, b.Errs)
		}
	}
}

func TestBatchesFindImages(t *testing.T) {
	png := pngOf(noise(1, 1), Shape{H: 1, W: 1, C: 1})
	t.Chdir(
		files{
			"d/b.JPG":     png,
			"d/bare":      png,
			"d/notes.txt": []byte("notes"),
			"d/sub/a.png": png,
			"d/.c.png":    png,
			"named":       png,
		}.write(t),
	)
	var got []string
	var b Batch
	reader := Reader{Origin: Origin{Shape: Shape{H: 1, W: 1, C: 1}},
		Skipped: func(path string) { got = append(got, path+"?") }}
	for b = range reader.Batches(t.Context(), "d", "named", "absent") {
		continue
	}
	for i, path := range b.Paths {
		if b.Errs[i] != nil {
			path += "!"
		}
		got = append(got, filepath.ToSlash(path))
	}
	if want := []string{
		"d/.c.png?",
		"d/notes.txt?",
		"d/b.JPG",
		"d/bare",
		"d/sub/a.png",
		"named",
		"absent!",
	}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestBatchesAreBounded(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent")
	for shape, want := range map[Shape][]int{
		{H: 1, W: 1, C: 1}: {1024, 1024, 1}, {H: MaxSide, W: MaxSide, C: 3}: {1, 1},
	} {
		var got []int
		for b, err := range Batches(t.Context(), shape, slices.Repeat([]string{absent}, want[0]*(len(want)-1)+1)...) {
			check(t, err)
			got = append(got, len(b.Pixels)/shape.Size())
		}
		if !slices.Equal(got, want) {
			t.Errorf("images of %v come in batches of %v, want %v", shape, got, want)
		}
	}
}
