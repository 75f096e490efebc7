package data

import (
	"bufio"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
)

// idxName matches MNIST's file names, also with the dot that some unpackers put in.
var idxName = regexp.MustCompile(`^(.*?)(train|t10k|test)-(images|labels)[-.]idx[13]-ubyte(\.gz)?$`)

// readIDX reads the IDX files in a folder. A file may be there both plain and gzipped.
func readIDX(dir fs.FS) (arrays [roles]array, err error) {
	entries, err := fs.ReadDir(dir, ".")
	if err != nil {
		return arrays, err
	}
	var images, labels [roles]string
	prefixes := map[string]bool{}
	for _, e := range entries {
		m := idxName.FindStringSubmatch(strings.ToLower(e.Name()))
		if m == nil || e.IsDir() || hidden(e.Name()) {
			continue
		}
		if prefixes[m[1]] = true; len(prefixes) > 1 {
			return arrays, fmt.Errorf("it holds the IDX files of several data sets, such as %s; give each set its own folder", e.Name())
		}
		r := testRole
		if m[2] == "train" {
			r = trainRole
		}
		if m[3] == "images" {
			images[r] = e.Name()
		} else {
			labels[r] = e.Name()
		}
	}
	for r := range roles {
		if images[r] == "" && labels[r] == "" {
			continue
		}
		if images[r] == "" || labels[r] == "" {
			return arrays, fmt.Errorf("%s needs both an images and a labels file, but only %s is there", r, images[r]+labels[r])
		}
		shape, pixels, err := readIDXFile(dir, images[r], 3)
		if err != nil {
			return arrays, fmt.Errorf("%s: %w", images[r], err)
		}
		_, values, err := readIDXFile(dir, labels[r], 1)
		if err != nil {
			return arrays, fmt.Errorf("%s: %w", labels[r], err)
		}
		if n := len(pixels) / shape.Size(); n != len(values) {
			return arrays, fmt.Errorf("%s has %d images but %s has %d labels", images[r], n, labels[r], len(values))
		}
		arrays[r] = array{shape, pixels, make([]string, len(values))}
		for i, v := range values {
			arrays[r].names[i] = strconv.Itoa(int(v))
		}
	}
	return arrays, nil
}

// readIDXFile reads an array of bytes with 1 or 3 dimensions, and returns the shape of one item.
func readIDXFile(dir fs.FS, name string, rank int) (Shape, []byte, error) {
	f, err := dir.Open(name)
	if err != nil {
		return Shape{}, nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return Shape{}, nil, err
	}
	buffered := bufio.NewReader(f)
	r, most := io.Reader(buffered), info.Size()
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" { // browsers unzip downloads and keep the name
		if r, err = gzip.NewReader(buffered); err != nil {
			return Shape{}, nil, err
		}
		most *= maxInflation
	}
	header := []uint32{0, 0, 1, 1}
	if err := binary.Read(r, binary.BigEndian, header[:1+rank]); err != nil || header[0] != 0x800+uint32(rank) {
		return Shape{}, nil, fmt.Errorf("not an IDX file of bytes in %d dimensions", rank)
	}
	n, shape := int(header[1]), Shape{int(header[2]), int(header[3]), 1}
	if err := checkSize(n, shape); err != nil {
		return Shape{}, nil, err
	}
	values, err := readExactly(r, n*shape.Size(), most)
	return shape, values, err
}

var errCutShort = errors.New("the file ends before its header says it should; copy or download it again")

// readExactly reads the n bytes that remain of r, which cannot hold more than most.
func readExactly(r io.Reader, n int, most int64) ([]byte, error) {
	if int64(n) > most {
		return nil, errCutShort
	}
	values := make([]byte, n)
	if _, err := io.ReadFull(r, values); err != nil {
		return nil, cutShort(err)
	}
	return values, atEnd(r)
}

// atEnd checks that nothing remains of r, which makes a decompressor verify its checksum.
func atEnd(r io.Reader) error {
	switch _, err := io.ReadFull(r, make([]byte, 1)); {
	case err == nil:
		return errors.New("the file is longer than its header says")
	case errors.Is(err, io.EOF):
		return nil
	default:
		return cutShort(err)
	}
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutShort
	}
	return err
}
