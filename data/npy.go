package data

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nasgpu/nasgpu/data/internal/raster"
	"github.com/nasgpu/nasgpu/data/internal/store"
)

// An npyFile is an open .npy file, past its header.
type npyFile struct {
	r             *bufio.Reader
	dims          []int
	len           int  // values in all
	fortran       bool // the first dimension varies fastest
	raster.Number      // whose Kind may also be S or U, for text
}

var (
	npyType  = regexp.MustCompile(`'descr':\s*'([<>|=]?)([bf][1248]|[iu][1248]|[SU][1-9]\d{0,3})'`)
	npyOrder = regexp.MustCompile(`'fortran_order':\s*True`)
	npyDims  = regexp.MustCompile(`'shape':\s*\(([^)]*)\)`)
)

// withNPY gives use an .npy file whose header is sound and whose size could hold its values.
// It parses the header itself: npyio's reader trusts the lengths there and panics on damaged files.
func withNPY(dir *store.Store, name string, use func(*npyFile) error) error {
	return dir.With(name, func(file *store.File) error {
		r := bufio.NewReaderSize(file, 1<<16)
		header, err := npyHeader(r)
		if err != nil {
			return err
		}
		kind, dims := npyType.FindStringSubmatch(header), npyDims.FindStringSubmatch(header)
		if kind == nil || dims == nil || kind[2] == "f1" {
			return errors.New("it holds pickled objects or other values that are not plain numbers or text; " +
				"save it with .astype('uint8') or .astype(str)")
		}
		f := &npyFile{r: r, len: 1, fortran: npyOrder.MatchString(header)}
		f.Kind, f.BigEndian = kind[2][0], kind[1] == ">"
		f.Width, _ = strconv.Atoi(kind[2][1:])
		if f.Kind == 'U' {
			f.Width *= 4
		}
		for _, field := range strings.FieldsFunc(dims[1], func(r rune) bool { return strings.ContainsRune(", L", r) }) {
			n, err := strconv.Atoi(field)
			if err != nil || n < 0 || float64(n)*float64(f.len) > MaxBytes {
				return fmt.Errorf("its shape (%s) is invalid or over the limit of %d GiB of pixels", dims[1], MaxBytes>>30)
			}
			f.dims, f.len = append(f.dims, n), f.len*n
		}
		if int64(f.len*f.Width) > file.Size {
			return raster.ErrCutShort
		}
		return use(f)
	})
}

func npyHeader(r *bufio.Reader) (string, error) {
	const magic = "\x93NUMPY"
	start, err := r.Peek(len(magic) + 6)
	if err != nil || !bytes.HasPrefix(start, []byte(magic)) {
		return "", errors.New("not a NumPy array")
	}
	from, length := 12, int(binary.LittleEndian.Uint32(start[8:]))
	if version := start[len(magic)]; version == 1 {
		from, length = 10, length&0xffff
	} else if version > 3 {
		return "", fmt.Errorf("version %d of NumPy's format is newer than nasgpu reads", version)
	}
	start, err = r.Peek(from + length)
	if err != nil {
		return "", raster.ErrCutShort
	}
	header := string(start[from:])
	_, err = r.Discard(from + length)
	return header, err
}

func (f *npyFile) isText() bool { return f.Kind == 'S' || f.Kind == 'U' }

// each visits the bytes of every value, in the order stored.
func (f *npyFile) each(visit func(i int, value []byte)) error {
	chunk := make([]byte, max(1, 1<<16/f.Width)*f.Width)
	for i := 0; i < f.len; {
		chunk = chunk[:min(len(chunk), (f.len-i)*f.Width)]
		if _, err := io.ReadFull(f.r, chunk); err != nil {
			return raster.CutShort(err)
		}
		for value := range slices.Chunk(chunk, f.Width) {
			visit(i, value)
			i++
		}
	}
	return atEnd(f.r)
}

// text writes a value as a label.
func (f *npyFile) text(value []byte) string {
	switch f.Kind {
	case 'S':
		return strings.TrimRight(string(value), "\x00")
	case 'U':
		var letters []rune
		for letter := range slices.Chunk(value, 4) {
			letters = append(letters, rune(raster.Number{Width: 4, BigEndian: f.BigEndian}.Bits(letter)))
		}
		return strings.TrimRight(string(letters), "\x00")
	case 'f':
		return strconv.FormatFloat(f.Value(value), 'f', -1, 8*max(4, f.Width))
	case 'i':
		return strconv.FormatInt(f.Signed(value), 10)
	}
	return strconv.FormatUint(f.Bits(value), 10)
}
