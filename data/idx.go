package data

import (
	"bufio"
	"compress/gzip"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/nasgpu/nasgpu/data/internal/raster"
	"github.com/nasgpu/nasgpu/data/internal/store"
)

// idxName matches MNIST's file names, also with the dot that some unpackers put in.
var idxName = regexp.MustCompile(`^(.*?)(train|t10k|test)-(images|labels)[-.]idx[13]-ubyte(\.gz)?$`)

func isIDX(name string) bool { return idxName.MatchString(strings.ToLower(name)) }

// readIDX reads the IDX files in a folder. A file may be there both plain and gzipped.
func readIDX(ctx context.Context, dir *store.Store, o Options) (_ *source, err error) {
	files, _ := dir.Top()
	var images, labels [roles]string
	prefixes := map[string]bool{}
	for _, name := range files {
		m := idxName.FindStringSubmatch(strings.ToLower(name))
		if m == nil {
			continue
		}
		prefixes[m[1]] = true
		if len(prefixes) > 1 {
			return nil, fmt.Errorf(
				"it holds the IDX files of several data sets, such as %s; give each set its own folder", name,
			)
		}
		r, _ := roleWord(m[2])
		if m[3] == "images" {
			images[r] = name
		} else {
			labels[r] = name
		}
	}
	var arrays [roles]array
	for r := range roles {
		if images[r] == "" && labels[r] == "" {
			continue
		}
		if images[r] == "" || labels[r] == "" {
			return nil, fmt.Errorf("%s needs both an images and a labels file, but only %s is there",
				r, images[r]+labels[r])
		}
		if arrays[r], err = idxArray(dir, images[r], labels[r]); err != nil {
			return nil, err
		}
	}
	return fromArrays(ctx, arrays, o)
}

func idxArray(dir *store.Store, images, labels string) (a array, err error) {
	err = withIDX(dir, labels, 1, func(r io.Reader, n int, _ Shape) error {
		values := make([]byte, n)
		if err := readAll(r, values); err != nil {
			return err
		}
		a.parts = []part{{dir.Locate(images), 0, n}}
		a.len, a.number, a.classes = n, byteNumber, make([]string, n)
		for i, v := range values {
			a.classes[i] = strconv.Itoa(int(v))
		}
		return nil
	})
	if err != nil {
		return a, err
	}
	a.open = func(use func(io.Reader) error) error {
		return withIDX(dir, images, 3, func(r io.Reader, _ int, _ Shape) error { return use(r) })
	}
	err = withIDX(dir, images, 3, func(_ io.Reader, n int, shape Shape) error {
		a.shape = shape
		if n != a.len {
			return fmt.Errorf("it has %d images but %s has %d labels", n, labels, a.len)
		}
		return nil
	})
	return a, err
}

// withIDX opens an IDX file of bytes in 1 or 3 dimensions, and gives use its n items of a shape.
func withIDX(dir *store.Store, name string, rank int, use func(values io.Reader, n int, shape Shape) error) error {
	return dir.With(name, func(f *store.File) error {
		r, size := bufio.NewReaderSize(f, 1<<16), f.Size
		if magic, _ := r.Peek(2); string(magic) == "\x1f\x8b" { // browsers unzip downloads and keep the name
			unzipped, err := gzip.NewReader(r)
			if err != nil {
				return raster.CutShort(err)
			}
			r, size = bufio.NewReader(unzipped), size*store.MaxInflation
		}
		header := []uint32{0, 0, 1, 1}
		if err := binary.Read(r, binary.BigEndian, header[:1+rank]); err != nil || header[0] != 0x800+uint32(rank) {
			return fmt.Errorf("not an IDX file of bytes in %d dimensions", rank)
		}
		n, shape := int(header[1]), Shape{H: int(header[2]), W: int(header[3]), C: 1}
		if err := checkSize(n, shape); err != nil {
			return err
		}
		if int64(n*shape.Size()) > size {
			return raster.ErrCutShort
		}
		return use(r, n, shape)
	})
}
