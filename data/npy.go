package data

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"codeberg.org/sbinet/npyio/npy/float16"
)

// An npyFile is an open .npy file, past its header.
type npyFile struct {
	r       *bufio.Reader
	dims    []int
	len     int  // values in all
	fortran bool // the first dimension varies fastest
	kind    byte // NumPy's letter: b, i, u, f, or S or U for text
	width   int  // bytes per value
	order   binary.ByteOrder
}

var (
	npyType  = regexp.MustCompile(`'descr':\s*'([<>|=]?)([bf][1248]|[iu][1248]|[SU][1-9]\d{0,3})'`)
	npyOrder = regexp.MustCompile(`'fortran_order':\s*True`)
	npyDims  = regexp.MustCompile(`'shape':\s*\(([^)]*)\)`)
)

// withNPY gives use an .npy file whose header is sound and whose size could hold its values.
// It parses the header itself: npyio's reader trusts the lengths there and panics on damaged files.
func withNPY(dir fs.FS, name string, use func(*npyFile) error) error {
	return withFile(dir, name, func(r *bufio.Reader, size int64) error {
		header, err := npyHeader(r)
		if err != nil {
			return err
		}
		kind, dims := npyType.FindStringSubmatch(header), npyDims.FindStringSubmatch(header)
		if kind == nil || dims == nil || kind[2] == "f1" {
			return errors.New("it holds pickled objects or other values that are not plain numbers or text; save it with .astype('uint8') or .astype(str)")
		}
		f := &npyFile{r: r, len: 1, fortran: npyOrder.MatchString(header), kind: kind[2][0], order: binary.LittleEndian}
		if f.width, _ = strconv.Atoi(kind[2][1:]); f.kind == 'U' {
			f.width *= 4
		}
		if kind[1] == ">" {
			f.order = binary.BigEndian
		}
		for _, field := range strings.FieldsFunc(dims[1], func(r rune) bool { return strings.ContainsRune(", L", r) }) {
			n, err := strconv.Atoi(field)
			if err != nil || n < 0 || float64(n)*float64(f.len) > MaxBytes {
				return fmt.Errorf("its shape (%s) is invalid or over the limit of %d GiB of pixels", dims[1], MaxBytes>>30)
			}
			f.dims, f.len = append(f.dims, n), f.len*n
		}
		if int64(f.len*f.width) > size {
			return errCutShort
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
		return "", errCutShort
	}
	header := string(start[from:])
	_, err = r.Discard(from + length)
	return header, err
}

func (f *npyFile) isText() bool { return f.kind == 'S' || f.kind == 'U' }

// each visits the bytes of every value, in the order stored.
func (f *npyFile) each(visit func(i int, value []byte)) error {
	chunk := make([]byte, max(1, 1<<16/f.width)*f.width)
	for i := 0; i < f.len; {
		chunk = chunk[:min(len(chunk), (f.len-i)*f.width)]
		if _, err := io.ReadFull(f.r, chunk); err != nil {
			return cutShort(err)
		}
		for value := range slices.Chunk(chunk, f.width) {
			visit(i, value)
			i++
		}
	}
	return atEnd(f.r)
}

func (f *npyFile) bits(value []byte) uint64 {
	switch f.width {
	case 1:
		return uint64(value[0])
	case 2:
		return uint64(f.order.Uint16(value))
	case 4:
		return uint64(f.order.Uint32(value))
	}
	return f.order.Uint64(value)
}

func (f *npyFile) signed(value []byte) int64 {
	unused := 64 - 8*f.width
	return int64(f.bits(value)<<unused) >> unused
}

func (f *npyFile) number(value []byte) float64 {
	switch {
	case f.kind == 'i':
		return float64(f.signed(value))
	case f.kind != 'f':
		return float64(f.bits(value))
	case f.width == 2:
		return float64(float16.Float16Frombits(uint16(f.bits(value))).Float32())
	case f.width == 4:
		return float64(math.Float32frombits(uint32(f.bits(value))))
	}
	return math.Float64frombits(f.bits(value))
}

// text writes a value as a label.
func (f *npyFile) text(value []byte) string {
	switch f.kind {
	case 'S':
		return strings.TrimRight(string(value), "\x00")
	case 'U':
		var letters []rune
		for letter := range slices.Chunk(value, 4) {
			letters = append(letters, rune(f.order.Uint32(letter)))
		}
		return strings.TrimRight(string(letters), "\x00")
	case 'f':
		return strconv.FormatFloat(f.number(value), 'f', -1, 8*max(4, f.width))
	case 'i':
		return strconv.FormatInt(f.signed(value), 10)
	}
	return strconv.FormatUint(f.bits(value), 10)
}
