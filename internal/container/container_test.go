package container

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

type header struct{ Name string }

func sample() *File {
	return &File{Kind: Image, Version: 2, Header: &header{"cat"}, Tensors: map[string]Tensor{
		"w": {Dims: []int{2, 2}, Values: []float32{1, -2, 0.5, 4}},
		"b": {Dims: []int{1}, Values: []float32{3}},
	}}
}

func encoded(t *testing.T) []byte {
	t.Helper()
	b, err := sample().Encode()
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func decode(b []byte) (*File, error) {
	f := &File{Kind: Image, Version: 2, Header: &header{}}
	return f, f.Decode(b)
}

// The bytes follow the safetensors specification, and the checksum is from Python's zlib.crc32.
func TestTheBytesOfAFile(t *testing.T) {
	b := encoded(t)
	headEnd := 8 + binary.LittleEndian.Uint64(b)
	head, body := string(b[8:headEnd]), b[headEnd:]
	for _, want := range []string{`"crc32":"efc75b3f"`, `"format":"nasgpu"`, `"data_offsets":[4,20]`} {
		if !strings.Contains(head, want) {
			t.Errorf("the head %s lacks %s", head, want)
		}
	}
	if got := fmt.Sprintf("%x", body); got != "000040400000803f000000c00000003f00008040" {
		t.Errorf("the tensors are stored as %s", got)
	}
}

func TestSaveAndLoad(t *testing.T) {
	dir := t.TempDir()
	if _, err := KindOf(dir); !errors.Is(err, ErrForeign) || !errors.As(err, new(NoModelError)) {
		t.Errorf("an empty folder gave %v", err)
	}
	if err := sample().Save(filepath.Join(dir, FileName)); err != nil {
		t.Fatal(err)
	}
	got := &File{Kind: Image, Version: 5, Header: &header{}}
	if err := got.Load(dir); err != nil || !reflect.DeepEqual(got, sample()) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := got.Values("w", 4); err == nil {
		t.Error("a tensor was returned in another shape")
	}

	unwritable := sample()
	unwritable.Header = func() {}
	err := unwritable.Save(filepath.Join(dir, FileName))
	saved, _ := Read(dir)
	if left, _ := os.ReadDir(dir); err == nil || len(left) != 1 || !bytes.Equal(saved, encoded(t)) {
		t.Errorf("a failed save gave %v and left %v", err, left)
	}
}

// A flipped bit is harmless only in the padding, or in a name that JSON or the checksum can do without.
func TestNoFlippedBitChangesWhatIsRead(t *testing.T) {
	good := encoded(t)
	for bit := range 8 * len(good) {
		bad := slices.Clone(good)
		bad[bit/8] ^= 1 << (bit % 8)
		if got, err := decode(bad); err == nil && !reflect.DeepEqual(got, sample()) {
			t.Fatalf("with bit %d flipped, the file reads as %+v", bit, got)
		}
	}
}

func TestTruncatedAndZeroedFilesAreDamaged(t *testing.T) {
	good := encoded(t)
	for kept := range good {
		zeroed := append(slices.Clone(good[:kept]), make([]byte, len(good)-kept)...)
		if err := Verify(good[:kept]); !errors.Is(err, ErrDamaged) {
			t.Errorf("the first %d bytes gave %v", kept, err)
		}
		if err := Verify(zeroed); err == nil || (kept == 0 || kept > 8) && !errors.Is(err, ErrDamaged) {
			t.Errorf("zeros after %d bytes gave %v", kept, err)
		}
	}
}

func TestEditedHeads(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{`"crc32"`, `"other"`, "<nil>"}, // as files were before they had a checksum
		{`"nasgpu"`, `"others"`, "another program"},
		{`"image"`, `"sound"`, `its kind is "sound"`},
		{`"version":"2"`, `"version":"3"`, "upgrade nasgpu"},
		{`"version":"2"`, `"version":"1"`, "checksum"},
		{`[2,2]`, `[4,1]`, "checksum"},
		{`"F32"`, `"I32"`, "not F32"},
	} {
		_, err := decode(bytes.Replace(encoded(t), []byte(c.from), []byte(c.to), 1))
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s for %s gave %v, want %q", c.to, c.from, err, c.want)
		}
	}
}
