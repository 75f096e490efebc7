package data

import (
	"bytes"
	"fmt"
	"image"
	"image/jpeg"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/kovidgoyal/imaging"
)

// scene returns a smooth coloured picture.
func scene(seed, h, w int) image.Image {
	return imaging.Resize(ToImage(noise(seed, 6*(w/8)*3), Shape{H: 6, W: w / 8, C: 3}), w, h, imaging.CatmullRom)
}

func jpegOf(img image.Image, quality int) []byte {
	var file bytes.Buffer
	_ = jpeg.Encode(&file, img, &jpeg.Options{Quality: quality})
	return file.Bytes()
}

// checkTogether fails if files whose names have the same key lie in different splits, or if a split lacks a class.
func checkTogether(t *testing.T, set *Set, key func(name string) string) {
	t.Helper()
	home := map[string]int{}
	for split, e := range []Examples{set.Train, set.Val, set.Test} {
		for _, name := range e.Files {
			if other, seen := home[key(name)]; seen && other != split {
				t.Fatalf("%s is in split %d, and others like it in %d", name, split, other)
			}
			home[key(name)] = split
		}
		if slices.Contains(set.Counts(e), 0) {
			t.Errorf("split %d has %v", split, set.Counts(e))
		}
	}
}

func beforeDash(name string) string { return strings.Split(name, "-")[0] }

func TestAlteredCopiesStayTogether(t *testing.T) {
	f := files{}
	for i := range 120 {
		img := scene(i, 48, 48)
		for k, altered := range []image.Image{
			img, imaging.AdjustBrightness(img, 10), imaging.AdjustGamma(img, 1.3), imaging.FlipH(img),
			imaging.Rotate90(img),
			imaging.Transverse(img), imaging.Resize(img, 32, 40, imaging.Linear),
		} {
			f[fmt.Sprintf("%d/%d-%d.jpg", i%2, i, k)] = jpegOf(altered, 60+5*k)
		}
	}
	set := open(t, f.write(t), Options{})
	if checkTogether(t, set, beforeDash); len(set.NearDuplicates) != 6*120 {
		t.Errorf("%d near duplicates", len(set.NearDuplicates))
	}
	for i, name := range slices.Concat(set.Train.Files, set.Val.Files) {
		if first := slices.Index(set.Groups, set.Groups[i]); beforeDash(set.All().Files[first]) != beforeDash(name) ||
			i-first > 6 {
			t.Fatalf("%s is in the group of %s", name, set.All().Files[first])
		}
	}
}

func TestVideoFramesStayTogether(t *testing.T) {
	f := files{}
	for video := range 12 {
		view := scene(video, 48, 96)
		for frame := range 40 { // The camera pans until little of the first frame is left.
			f[fmt.Sprintf("%d/%d-%d.jpg", video%3, video, frame)] = jpegOf(
				imaging.Crop(view, image.Rect(frame, 0, frame+48, 48)), 80,
			)
		}
	}
	checkTogether(t, open(t, f.write(t), Options{}), beforeDash)
}

func TestMerelySimilarImagesStayApart(t *testing.T) {
	if near := open(t, Sample, Options{}).NearDuplicates; len(near) > 3 {
		t.Errorf("among 7,000 digits, these are taken for copies: %v", near)
	}
	// A fixed camera: all are alike, and each class more so.
	rng, f := rand.New(rand.NewPCG(1, 1)), files{}
	for i := range 200 {
		pixels := make([]byte, 48*48)
		Fit(pixels, scene(i%2, 48, 48), Shape{H: 48, W: 48, C: 1})
		pixels[rng.IntN(len(pixels))] += 50
		f[fmt.Sprintf("%d/%d.png", i%2, i)] = pngOf(pixels, Shape{H: 48, W: 48, C: 1})
	}
	if set := open(t, f.write(t), Options{}); len(set.NearDuplicates) > 0 || set.Test.Len() < 38 {
		t.Errorf("%d near duplicates and %d test images", len(set.NearDuplicates), set.Test.Len())
	}
}

func TestNamesAndColumnsMakeGroups(t *testing.T) {
	roboflow, patients, table := files{}, files{}, "file,patient_id,site\n"
	for i := range 120 {
		content := pngOf(noise(i, 90), Shape{H: 6, W: 5, C: 3})
		roboflow[fmt.Sprintf("%d/s%d-_jpg.rf.%032x.png", i%2, i%24, i)] = content
		name := fmt.Sprintf("%d/p%d-%d.png", i%2, i%15, i) // Each patient has images of both classes.
		patients[name], table = content, table+fmt.Sprintf("%s,%d,north\n", path.Base(name), i%15)
	}
	checkTogether(t, open(t, roboflow.write(t), Options{}), beforeDash)
	patient := func(name string) string { return beforeDash(path.Base(name)) }
	dir := patients.write(t)
	set := open(t, dir, Options{Group: `(p\d+)-`})
	checkTogether(t, set, patient)
	if got, err := OpenTest(t.Context(), dir, set.Origin, set.Classes, Options{}); err != nil ||
		!slices.Equal(got.Files, set.Test.Files) {
		t.Errorf("the model's own data is scored on other images (%v)", err)
	}
	if _, err := Open(t.Context(), dir, Options{Group: "ward"}); err == nil ||
		!strings.Contains(err.Error(), "matches no path") {
		t.Errorf("an unknown group gave %v", err)
	}
	patients["patients.csv"] = []byte(table)
	checkTogether(t, open(t, patients.write(t), Options{}), patient)
}

func TestLeaksInGivenSplitsAreCounted(t *testing.T) {
	f := files{}
	for i := range 60 {
		f[fmt.Sprintf("%s/%d/%d.jpg", []string{"train", "train", "test"}[i%3], i%2, i)] = jpegOf(scene(i, 48, 48), 90)
	}
	for _, i := range []int{2, 5, 8} {
		f[fmt.Sprintf("train/%d/copy%d.jpg", i%2, i)] = jpegOf(imaging.FlipH(scene(i, 48, 48)), 70)
	}
	set := open(t, f.write(t), Options{})
	if set.LeakedTest != 3 || !strings.Contains(strings.Join(set.Notes, ""), "3 of 20 test images (15.0%)") {
		t.Errorf("%d leak, with the notes %q", set.LeakedTest, set.Notes)
	}
}

func TestATinyValidationSplitIsToppedUp(t *testing.T) {
	dir := files{}.withImages(49, "train/a", "train/b").withImages(1, "val/a", "val/b", "test/a").write(t)
	set := open(t, dir, Options{})
	if got := outline(set); got != "[a b] 6x5x3 80 20 1" || set.GivenVal != 2 ||
		!slices.Contains(set.Val.Files, "val/b/0.png") {
		t.Errorf("got %s, with %v", got, set.Val.Files)
	}
	if again := open(t, dir, set.Origin.Options()); !slices.Equal(again.Val.Files, set.Val.Files) {
		t.Error("the origin does not give the same splits")
	}
}
