package data

import (
	"bytes"
	"image/jpeg"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

func TestAgainstPillowAndNumPy(t *testing.T) {
	python := os.Getenv("NASGPU_TEST_PYTHON")
	if python == "" {
		t.Skip("NASGPU_TEST_PYTHON is not set")
	}
	dir := t.TempDir()
	if out, err := exec.Command(python, "testdata/reference.py", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}

	b := batchOf(t, Shape{H: 12, W: 16, C: 3}, filepath.Join(dir, "images"))
	paths, pixels, errs := b.Paths, b.Pixels, b.Errs
	if len(paths) != 63 {
		t.Fatalf("there are %d images", len(paths))
	}
	for i, path := range paths {
		want, err := os.ReadFile(path + ".rgb")
		check(t, err)
		worst := 0
		for j, v := range want {
			worst = max(worst, int(v)-int(pixels[i*len(want)+j]), int(pixels[i*len(want)+j])-int(v))
		}
		if errs[i] != nil || worst > 4 {
			t.Errorf("%s is up to %d levels from Pillow's (%v)", filepath.Base(path), worst, errs[i])
		}
	}

	want, err := os.ReadFile(filepath.Join(dir, "arrays", "test.rgb"))
	check(t, err)
	paths, _ = filepath.Glob(filepath.Join(dir, "arrays", "*.npz"))
	for _, path := range append(paths, filepath.Join(dir, "arrays", "fortran")) {
		set := open(t, path, Options{})
		if outline(set) != "[0 1 2] 6x5x3 8 1 3" || !bytes.Equal(set.Test.Pixels, want) ||
			!slices.Equal(set.Test.Labels, []int32{0, 1, 2}) {
			t.Errorf("%s gives %s with %v", filepath.Base(path), outline(set), set.Test)
		}
	}

	want, err = os.ReadFile(filepath.Join(dir, "pickles", "test.rgb"))
	check(t, err)
	if paths, _ = filepath.Glob(filepath.Join(dir, "pickles", "*label*")); len(paths) != 8 {
		t.Fatalf("the pickles are %v", paths)
	}
	for _, path := range paths {
		if set := open(t, path, Options{}); outline(set) != "[a b c] 32x32x3 8 1 3" ||
			!bytes.Equal(set.Test.Pixels, want) {
			t.Errorf("%s gives %s, or other pixels", filepath.Base(path), outline(set))
		}
	}
}

func TestAllEightOrientationsLoadUpright(t *testing.T) {
	// How a camera stores a picture whose quarters are 1 2 / 3 4, by the EXIF standard.
	for turn, stored := range []string{"1234", "2143", "4321", "3412", "1324", "2413", "4231", "3142"} {
		pixels := make([]byte, 16*16)
		for i := range pixels {
			pixels[i] = 50 * (stored[i/128*2+i%16/8] - '0')
		}
		var file bytes.Buffer
		check(t, jpeg.Encode(&file, ToImage(pixels, Shape{H: 16, W: 16, C: 1}), &jpeg.Options{Quality: 100}))
		// The block claims a second entry that it lacks, as damaged ones do.
		exif := "\xff\xe1\x00\x1eExif\x00\x00MM\x00*\x00\x00\x00\x08\x00\x02\x01\x12\x00\x03\x00\x00\x00\x01\x00" + string(
			rune(turn+1),
		) + "\x00\x00"
		dir := files{"a.jpg": slices.Insert(file.Bytes(), 2, []byte(exif)...)}.write(t)
		b := batchOf(t, Shape{H: 16, W: 16, C: 1}, filepath.Join(dir, "a.jpg"))
		if corners := []byte{
			b.Pixels[0],
			b.Pixels[15],
			b.Pixels[240],
			b.Pixels[255],
		}; b.Errs[0] != nil ||
			!bytes.Equal(corners, []byte{50, 100, 150, 200}) {
			t.Errorf("orientation %d gives corners %v (%v)", turn+1, corners, b.Errs)
		}
	}
}
