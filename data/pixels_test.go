package data

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"
)

const spotSide = 16

// spots returns n noisy pictures from 0 to 1. Those of class 0 are bright on the left, and the others on the right.
func spots(seed uint64, n int) (images [][]float32, labels []byte) {
	rng := rand.New(rand.NewPCG(seed, 0))
	for i := range n {
		values := make([]float32, spotSide*spotSide)
		for j := range values {
			if values[j] = 0.3 * rng.Float32(); j%spotSide/4 == 3*(i%2) {
				values[j] += 0.7
			}
		}
		images, labels = append(images, values), append(labels, byte(i%2))
	}
	return images, labels
}

func floatArray(images [][]float32) []byte {
	values, _ := binary.Append(nil, binary.LittleEndian, slices.Concat(images...))
	return npyOf("<f4", fmt.Sprintf("%d, %d, %[2]d", len(images), spotSide), values)
}

// weakestSpot returns the least number of grey levels by which an example's bright side exceeds its dark one.
func weakestSpot(e Examples) int {
	least := math.MaxInt
	for i, label := range e.Labels {
		sum := 0
		for row := range slices.Chunk(e.Image(i), spotSide) {
			sum += int(row[1]) - int(row[spotSide-2])
		}
		least = min(least, sum/spotSide*(1-2*int(label)))
	}
	return least
}

func TestValuesOfAnyRangeKeepTheirSignal(t *testing.T) {
	for name, alter := range map[string]func(image, pixel int, v float32) float32{
		"fractions":    func(_, _ int, v float32) float32 { return v },
		"standardised": func(_, _ int, v float32) float32 { return 3*v - 1 },
		"tiny":         func(_, _ int, v float32) float32 { return 1e-9 * v },
		"one glint":    func(i, p int, v float32) float32 { return v + 1.6*float32(1-min(p+199-i, 1)) },
		"hot pixels":   func(i, p int, v float32) float32 { return 100*v + 60000*float32(1-min(i%3+max(p-8, 8-p), 1)) },
		"no data": func(i, p int, v float32) float32 {
			return map[bool]float32{false: v, true: []float32{-9999, -3e38, float32(math.NaN())}[i%3]}[p == 8]
		},
		"unequal levels":    func(i, _ int, v float32) float32 { return 20*v + float32(i*7919%200*300) },
		"unequal exposures": func(i, _ int, v float32) float32 { return v * float32(math.Pow(1.03, float64(i*7919%200))) },
	} {
		images, labels := spots(1, 200)
		for i, values := range images {
			for p, v := range values {
				values[p] = alter(i, p, v)
			}
		}
		dir := files{
			"x_train.npy": floatArray(images[:160]), "y_train.npy": npyOf("|u1", "160,", labels[:160]),
			"x_test.npy": floatArray(images[160:]), "y_test.npy": npyOf("|u1", "40,", labels[160:]),
		}.write(t)
		set := open(t, dir, Options{})
		if got := weakestSpot(set.All()); got < 12 {
			t.Errorf("%s: a spot stands out by only %d levels under %+v", name, got, set.Origin.Encoding)
		}
		scored, err := OpenTest(t.Context(), dir, set.Origin, set.Classes, Options{})
		check(t, err)
		for b, err := range (Reader{Origin: set.Origin}).Batches(t.Context(), filepath.Join(dir, "x_test.npy")) {
			if check(t, err); !bytes.Equal(b.Pixels, set.Test.Pixels) || !bytes.Equal(scored.Pixels, set.Test.Pixels) {
				t.Errorf("%s: scoring or prediction sees other pixels than training", name)
			}
		}
	}
}

func TestTheScaleIgnoresHeldOutImagesAndKeepsLevels(t *testing.T) {
	images, labels := spots(1, 60)
	for i, values := range images {
		for p := range values {
			values[p] += float32(1000 * i)
		}
	}
	f := files{
		"x_train.npy": floatArray(images),
		"y_train.npy": npyOf("|u1", "60,", labels),
		"y_test.npy":  npyOf("|u1", "2,", labels[:2]),
	}
	var scales []Scale
	for _, level := range []float32{0, 1e9} {
		test, _ := spots(2, 2)
		test[0][0] = level
		f["x_test.npy"] = floatArray(test)
		scales = append(scales, open(t, f.write(t), Options{}).Origin.Encoding.Scales...)
	}
	dim, bright := make([]float32, spotSide*spotSide), make([]float32, spotSide*spotSide)
	scales[0].apply(dim, images[10], Shape{H: spotSide, W: spotSide, C: 1}, 0)
	scales[0].apply(bright, images[50], Shape{H: spotSide, W: spotSide, C: 1}, 0)
	if scales[0] != scales[1] || slices.Min(bright) < slices.Min(dim)+50 {
		t.Errorf("scales %+v take two levels to %g and %g", scales, slices.Min(dim), slices.Min(bright))
	}
}

func encoded(img image.Image) []byte {
	var file bytes.Buffer
	_ = png.Encode(&file, img)
	return file.Bytes()
}

// spotFiles saves spots as PNG files, with each value turned into a colour.
func spotFiles(img draw.Image, colour func(v float32) color.Color) files {
	images, labels := spots(1, 40)
	f := files{}
	for i, values := range images {
		for p, v := range values {
			img.Set(p%spotSide, p/spotSide, colour(v))
		}
		f[fmt.Sprintf("%d/%d.png", labels[i], i)] = encoded(img)
	}
	return f
}

var spotBounds = image.Rect(0, 0, spotSide, spotSide)

func dim16Files() files {
	return spotFiles(image.NewGray16(spotBounds),
		func(v float32) color.Color { return color.Gray16{Y: uint16(100 + 150*v)} })
}

func TestDim16BitFiles(t *testing.T) {
	set := open(t, dim16Files().write(t), Options{})
	if got := weakestSpot(set.All()); got < 80 || len(set.Duplicates) > 0 {
		t.Errorf("a spot stands out by %d levels, with %d duplicates", got, len(set.Duplicates))
	}
	other := image.NewGray16(spotBounds)
	for i := range other.Pix {
		other.Pix[i] = 200
	}
	if err := set.Origin.Fit(make([]byte, set.Shape.Size()), other); err == nil ||
		!strings.Contains(err.Error(), "far outside") {
		t.Errorf("a picture in other units gave %v", err)
	}
}

func TestTransparencyErasesNothing(t *testing.T) {
	for _, grey := range []uint8{0, 128, 255} {
		f := spotFiles(image.NewNRGBA(spotBounds),
			func(v float32) color.Color { return color.NRGBA{grey, grey, grey, uint8(255 * v)} })
		dir := f.write(t)
		set := open(t, dir, Options{})
		opacity := Examples{Labels: set.All().Labels}
		for pixel := range slices.Chunk(set.All().Pixels, 2) {
			opacity.Pixels = append(opacity.Pixels, pixel[1])
		}
		if set.Shape.C != 2 || weakestSpot(opacity) < 150 {
			t.Errorf("grey %d gives %v, in whose last channel a spot stands out by %d",
				grey, set.Shape, weakestSpot(opacity))
		}
		// Without a channel for it, dark content lies on white and light content on black.
		flat := open(t, dir, Options{Shape: Shape{C: 1}}).All()
		for i := 0; grey != 255 && i < len(flat.Pixels); i++ {
			flat.Pixels[i] = 255 - flat.Pixels[i]
		}
		if got := weakestSpot(flat); got < 70 {
			t.Errorf("laid over a ground, a spot of grey %d stands out by %d", grey, got)
		}
	}
}

func TestManyChannels(t *testing.T) {
	labels := npyOf("|u1", "10,", bytes.Repeat([]byte{0, 1}, 5))
	for dims, want := range map[string]Shape{
		"6, 6, 2": {H: 6, W: 6, C: 2}, "6, 6, 4": {H: 6, W: 6, C: 4}, "13, 6, 6": {H: 6, W: 6, C: 13},
		"6, 6, 32": {H: 6, W: 6, C: 32}, "5, 8, 9": {H: 8, W: 9, C: 5},
	} {
		pixels := noise(1, 10*want.Size())
		set := open(t, files{"x.npy": npyOf("|u1", "10, "+dims, pixels), "y.npy": labels}.write(t), Options{})
		if set.Shape != want ||
			!slices.Equal(slices.Sorted(slices.Values(set.All().Pixels)), slices.Sorted(slices.Values(pixels))) {
			t.Errorf("%s gives %v, or other values", dims, set.Shape)
		}
	}
	refused(t, files{"x.npy": npyOf("|u1", "10, 40, 40, 33", noise(1, 528000)), "y.npy": labels}.write(t),
		"up to 32 channels")
}

func TestOneColourPictureAmongManyGrey(t *testing.T) {
	f := files{"b/last.png": pngOf(noise(1, 12), Shape{H: 2, W: 2, C: 3})} // No sample of them has the last.
	for i := range 500 {
		f[fmt.Sprintf("%c/%d.png", 'a'+i%2, i)] = pngOf(noise(i, 4), Shape{H: 2, W: 2, C: 1})
	}
	if set := open(t, f.write(t), Options{}); set.Shape.C != 3 || set.All().Len() != 501 {
		t.Errorf("there are %d images of %v", set.All().Len(), set.Shape)
	}
}

func TestSmallerSizesAreWhatTheirOwnOriginOpens(t *testing.T) {
	dir := dim16Files().write(t)
	set := open(t, dir, Options{Smaller: []int{8, 15, 64}})
	if !slices.Equal(set.Smaller, []Shape{{H: 8, W: 8, C: 1}}) {
		t.Fatalf("the smaller sizes are %v", set.Smaller)
	}
	segments, err := set.Encode()
	check(t, err)
	sent, err := Decode(bytes.NewReader(bytes.Join(segments, nil)))
	check(t, err)
	small := sent.At(Shape{H: 8, W: 8, C: 1})
	if again := open(t, dir, small.Origin.Options()); !again.Origin.Equal(small.Origin) ||
		!bytes.Equal(again.Test.Pixels, small.Test.Pixels) {
		t.Errorf("%+v opens as %+v, or with other pixels", small.Origin, again.Origin)
	}
}

func TestVersion1KeepsItsPixelsAndSplits(t *testing.T) {
	f := files{}.withImages(5, "a/train", "a/test", "b/train", "b/test")
	deep := image.NewGray16(image.Rect(0, 0, 5, 6))
	copy(deep.Pix, bytes.Repeat([]byte{7, 250}, 30))
	f["a/train/deep.png"], f["a/train/clear.png"] = encoded(deep), encoded(image.NewNRGBA(deep.Rect))
	dir := f.write(t)
	old := open(t, dir, Options{Version: 1})
	for name, want := range map[string]byte{"a/train/deep.png": 7, "a/train/clear.png": 255} {
		if got := old.All().
			Image(slices.Index(old.All().Files, name)); slices.Min(got) != want ||
			slices.Max(got) != want {
			t.Errorf("%s has the pixels %v, want %d", name, got, want)
		}
	}
	// Today's rules would score it on a/test and b/test, most of which it has learnt from.
	got, err := OpenTest(t.Context(), dir, old.Origin, old.Classes, Options{})
	if check(t, err); old.Origin.Test != 4 || !slices.Equal(got.Files, old.Test.Files) {
		t.Errorf("it is scored on %v, want %v", got.Files, old.Test.Files)
	}
}

func TestLargePicturesAreDecodedOnce(t *testing.T) {
	large, shape := Shape{H: 900, W: 900, C: 1}, Shape{H: 8, W: 8, C: 1}
	path, cache := filepath.Join(files{"a.png": pngOf(bytes.Repeat([]byte{10}, large.Size()), large)}.write(t),
		"a.png"), t.TempDir()
	read := func(cache string, want byte) {
		t.Helper()
		for b, err := range (Reader{Origin: Origin{Shape: shape}, Cache: cache}).Batches(t.Context(), path) {
			if check(t, err); b.Errs[0] != nil || b.Pixels[0] != want {
				t.Errorf("got %d (%v), want %d", b.Pixels[0], b.Errs[0], want)
			}
		}
	}
	read(cache, 10)
	entries, _ := filepath.Glob(filepath.Join(cache, "reduced", "*"))
	if len(entries) != 1 {
		t.Fatalf("the cache holds %v", entries)
	}
	c, key := openPictureCache(cache), filepath.Base(entries[0])
	p, _ := c.get(key)
	clear(p.Values)
	c.put(key, p)
	read(cache, 0) // so the file was not decoded
	check(t, os.Truncate(entries[0], 1000))
	read(cache, 10)
	read(path, 10) // No folder can be made there.

	info, err := os.Stat(path)
	check(t, err)
	check(t, os.WriteFile(path, pngOf(bytes.Repeat([]byte{20}, large.Size()), large), 0o666))
	check(t, os.Chtimes(path, time.Time{}, info.ModTime()))
	read(cache, 20)

	own := filepath.Join(cache, "reduced", "holiday.jpg")
	check(t, os.WriteFile(own, nil, 0o666))
	c = openPictureCache(cache)
	c.limit, c.opened = 300_000, time.Now().Add(time.Hour) // room for one
	c.put(strings.Repeat("0", 64), p)
	if left, _ := filepath.Glob(filepath.Join(cache, "reduced", "*")); len(left) != 2 || left[1] != own {
		t.Errorf("the full cache holds %v", left)
	}
}

func TestDataPastTheMemoryLimitGetsOneLine(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(1 << 30))
	_, err := Open(t.Context(), files{}.withImages(200, "a", "b").write(t), Options{Shape: Shape{H: 1024, W: 1024}})
	if err == nil || !strings.Contains(err.Error(), "need 1200 MiB of memory, but there is room for 768 MiB") {
		t.Errorf("got %v", err)
	}
}
