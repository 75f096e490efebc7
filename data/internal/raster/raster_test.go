package raster

import (
	"bytes"
	"encoding/json"
	"image"
	"image/jpeg"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/image/tiff"
	"pgregory.net/rapid"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAgainstPillowAndTifffile(t *testing.T) {
	python := os.Getenv("NASGPU_TEST_PYTHON")
	if python == "" {
		t.Skip("NASGPU_TEST_PYTHON is not set")
	}
	dir := t.TempDir()
	if out, err := exec.Command(python, "testdata/reference.py", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	expected, _ := filepath.Glob(filepath.Join(dir, "*.json"))
	if len(expected) != 43 {
		t.Errorf("there are %d pictures", len(expected))
	}
	for _, path := range expected {
		var want struct {
			Shape     [3]int
			Values    []float32
			Tolerance float64
		}
		text, err := os.ReadFile(path)
		must(t, err)
		must(t, json.Unmarshal(text, &want))
		file, err := os.ReadFile(strings.TrimSuffix(path, ".json"))
		must(t, err)
		got, err := NewDecoder().Decode(t.Context(), file, 0)
		if err != nil || [3]int{got.H, got.W, got.C} != want.Shape {
			t.Errorf("%s is not read as %v (%v)", filepath.Base(path), want.Shape, err)
			continue
		}
		worst := 0.0
		for i, v := range want.Values {
			worst = max(worst, math.Abs(float64(v-got.Values[i])))
		}
		if !(worst <= want.Tolerance) {
			t.Errorf("%s is up to %g from the reference", filepath.Base(path), worst)
		}
	}
}

// Orientation 6, little-endian.
const sideways = "II*\x00\x08\x00\x00\x00\x01\x00\x12\x01\x03\x00\x01\x00\x00\x00\x06\x00\x00\x00"

func TestEXIFIsFoundPastPaddingAndFill(t *testing.T) {
	for name, c := range map[string]struct{ format, file string }{
		"after an odd chunk": {"webp", "RIFF....WEBPVP8L\x03\x00\x00\x00abc\x00EXIF\x16\x00\x00\x00" + sideways},
		"with JPEG's mark":   {"webp", "RIFF....WEBPEXIF\x1c\x00\x00\x00" + exifMark + sideways},
		"after fill and XMP": {"jpeg",
			"\xff\xd8\xff\xff\xe1\x00\x06http\xff\xff\xff\xe1\x00\x1e" + exifMark + sideways},
		"after the pixels": {"png", "\x89PNG....\x00\x00\x00\x01IDATx....\x00\x00\x00\x16eXIf" + sideways},
	} {
		if got := orientation(exifOf([]byte(c.file), c.format)); got != 6 {
			t.Errorf("%s in %s: orientation %d", name, c.format, got)
		}
	}
}

func TestLargePicturesAreReducedByAveraging(t *testing.T) {
	img := image.NewRGBA(image.Rect(0, 0, 203, 101))
	for i := 0; i < len(img.Pix); i += 4 {
		x, y := i/4%203, i/4/203
		copy(img.Pix[i:], []byte{byte(x), byte(2 * y), byte(115 + 10*(x%2)), 255})
	}
	var file bytes.Buffer
	must(t, jpeg.Encode(&file, img, &jpeg.Options{Quality: 100}))
	decoded, err := NewDecoder().Decode(t.Context(), file.Bytes(), 32)
	must(t, err)
	for _, r := range []*Raster{decoded, FromImage(img, 32)} {
		if r.H != 26 || r.W != 51 || r.Full != img.Rect.Size() {
			t.Fatalf("%v is reduced to %dx%d", r.Full, r.H, r.W)
		}
		for i := 0; i < len(r.Values); i += 3 {
			x, y := (float64(i/3%51)+0.5)*203/51-0.5, (float64(i/3/51)+0.5)*101/26-0.5
			for c, want := range []float64{x, 2 * y, 120} {
				if got := float64(r.Values[i+c]); !(math.Abs(got-want) <= 2.5) {
					t.Fatalf("channel %d at %g, %g is %g, want %g", c, x, y, got, want)
				}
			}
		}
	}
}

func TestChromaIsInterpolatedBilinearly(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		h, w := rapid.IntRange(1, 13).Draw(r, "h"), rapid.IntRange(1, 13).Draw(r, "w")
		ratio := rapid.SampledFrom(slices.Sorted(maps.Keys(chromaCell))).Draw(r, "ratio")
		m := image.NewYCbCr(image.Rect(0, 0, w, h), ratio)
		m.Cb = rapid.SliceOfN(rapid.Byte(), len(m.Cb), len(m.Cb)).Draw(r, "cb")
		m.Cr = rapid.SliceOfN(rapid.Byte(), len(m.Cr), len(m.Cr)).Draw(r, "cr")
		cell, stored := chromaSize(m)
		down := taps(h, float64(h)/float64(cell.Y), stored.Y, bilinear)
		across := taps(w, float64(w)/float64(cell.X), stored.X, bilinear)
		cb := scanPlane(stored, m.Cb, m.CStride).resample(down, across)
		cr := scanPlane(stored, m.Cr, m.CStride).resample(down, across)
		row := upsampleChroma(m)
		for i := range cb {
			if got, want := row(i / w)[i%w], newChroma(toByte(cb[i]), toByte(cr[i])); got != want {
				r.Fatalf("pixel %d has chroma %06x, want %06x", i, got, want)
			}
		}
	})
}

func TestDamagedTIFFsGiveErrorsOrSoundRasters(t *testing.T) {
	var good bytes.Buffer
	must(
		t,
		tiff.Encode(&good, image.NewGray16(image.Rect(0, 0, 3, 2)),
			&tiff.Options{Compression: tiff.Deflate, Predictor: true}),
	)
	rapid.Check(t, func(r *rapid.T) {
		file := slices.Clone(good.Bytes())
		file[rapid.IntRange(0, len(file)-1).Draw(r, "at")] = rapid.Byte().Draw(r, "byte")
		file = file[:len(file)-rapid.IntRange(0, 20).Draw(r, "cut")]
		if got, err := NewDecoder().Decode(t.Context(), file, 0); err == nil && len(got.Values) != got.H*got.W*got.C {
			r.Fatalf("%d values for %dx%dx%d", len(got.Values), got.H, got.W, got.C)
		}
	})
}
