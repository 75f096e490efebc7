package raster

import (
	"bytes"
	"compress/zlib"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/image/tiff/lzw"

	"github.com/nasgpu/nasgpu/internal/ints"
)

// This file reads pages of plain numbers: of any type, in any number of bands, in planes, and in BigTIFF.

// Values of the tags.
const (
	uncompressed, lzwCoded, deflated, oldDeflated, packBits, zstandard = 1, 5, 8, 32946, 32773, 50000
	whiteIsZero, blackIsZero, rgb                                      = 0, 1, 2
	differenced, floatDifferenced                                      = 2, 3
	inPlanes                                                           = 2
)

// plainSamples returns the form of a page's samples, if they are whole bytes that stand for themselves.
func (p tiffPage) plainSamples() (Number, bool) {
	bits := p.value(tagBits, 1)
	kind := map[int]byte{1: 'u', 2: 'i', 3: 'f', 4: 'u'}[p.value(tagSampleFormat, 1)]
	plain := kind != 0 && slices.Contains([]int{8, 16, 32, 64}, bits) && (kind != 'f' || bits > 8) &&
		slices.Contains([]int{uncompressed, lzwCoded, deflated, oldDeflated, packBits, zstandard},
			p.value(tagCompression, 1)) &&
		p.value(tagPhotometric, blackIsZero) <= rgb
	for band := range min(p.tags[tagBits].count, MaxChannels) {
		plain = plain && p.item(tagBits, band) == bits
	}
	return Number{Kind: kind, Width: bits / 8, BigEndian: p.bigEndian}, plain
}

func (p tiffPage) scanSamples(number Number) (scan, error) {
	h, w := p.size()
	bands, planes := max(p.value(tagSamples, 1), 1), 1
	if p.value(tagPlanar, 1) == inPlanes {
		bands, planes = 1, bands
	}
	scans := make([]scan, planes)
	for i := range scans {
		samples, err := p.plane(i, bands, number)
		if err != nil {
			return scan{}, CutShort(err)
		}
		if p.value(tagPhotometric, blackIsZero) == whiteIsZero && number.Kind == 'u' {
			for i := range samples {
				samples[i] = ^samples[i]
			}
		}
		values := make([]float32, w*bands)
		scans[i] = scan{h: h, w: w, c: bands, depth: number.Depth(), row: func(y int) []float32 {
			number.Decode(values, samples[y*len(values)*number.Width:])
			return values
		}}
	}
	s := stack(scans)
	if number.Kind == 'u' && number.Width == 2 {
		s.depth = Bits16
	}
	// In deeper files, what is called alpha is nearly always a fourth measurement.
	if s.depth == Bits8 && (s.c == 2 || s.c == 4) && p.tags[tagExtraSamples].count == 1 {
		s.alpha = map[int]Alpha{1: Premultiplied, 2: Straight}[p.value(tagExtraSamples, 0)]
	}
	return s, nil
}

// plane puts together the strips or tiles of one plane.
func (p tiffPage) plane(plane, bands int, number Number) ([]byte, error) {
	h, w := p.size()
	blockH, blockW, offsets, lengths := min(p.value(tagRowsPerStrip, h), h), w, tagStripOffsets, tagStripLengths
	if _, tiled := p.tags[tagTileOffsets]; tiled {
		blockH, blockW, offsets, lengths = p.value(tagTileHeight, 0), p.value(tagTileWidth,
			0), tagTileOffsets, tagTileLengths
	}
	const widestPadding = 1 << 13
	if min(blockH, blockW) < 1 || blockW > w+widestPadding || blockH > MaxPixels {
		return nil, errors.New("the TIFF's strips or tiles have no valid size")
	}
	down, across, pixel := ints.CeilDiv(h, blockH), ints.CeilDiv(w, blockW), bands*number.Width
	samples, line := make([]byte, h*w*pixel), make([]byte, blockW*pixel)
	for i := range down * across {
		at, length := p.item(offsets, plane*down*across+i), p.item(lengths, plane*down*across+i)
		if at < 0 || at > len(p.bytes) {
			return nil, ErrCutShort
		} else if length == 0 {
			continue // Maps leave out blocks of zeros.
		} else if length < 0 {
			length = len(p.bytes)
		}
		block, err := decompress(p.value(tagCompression, uncompressed), p.bytes[at:min(at+length, len(p.bytes))])
		if err != nil {
			return nil, err
		}
		top, left := i/across*blockH, i%across*blockW
		for y := top; y < min(top+blockH, h) && err == nil; y++ {
			_, err = io.ReadFull(block, line)
			undoPredictor(line, p.value(tagPredictor, 1), bands, number)
			copy(samples[(y*w+left)*pixel:(y+1)*w*pixel], line)
		}
		if err = errors.Join(err, block.Close()); err != nil {
			return nil, err
		}
	}
	return samples, nil
}

func decompress(compression int, block []byte) (io.ReadCloser, error) {
	switch r := bytes.NewReader(block); compression {
	case lzwCoded:
		return lzw.NewReader(r, lzw.MSB, 8), nil
	case deflated, oldDeflated:
		return zlib.NewReader(r)
	case zstandard:
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	case packBits:
		return io.NopCloser(bytes.NewReader(unpackBits(block))), nil
	default:
		return io.NopCloser(r), nil
	}
}

func unpackBits(packed []byte) (out []byte) {
	for len(packed) > 1 {
		switch n := int(int8(packed[0])); {
		case n >= 0: // so many bytes and one more follow as they are
			end := min(n+2, len(packed))
			out, packed = append(out, packed[1:end]...), packed[end:]
		case n > -128:
			out, packed = append(out, bytes.Repeat(packed[1:2], 1-n)...), packed[2:]
		default:
			packed = packed[1:]
		}
	}
	return out
}

// undoPredictor turns a row of differences into samples.
func undoPredictor(line []byte, predictor, bands int, number Number) {
	switch predictor {
	case differenced:
		for at := bands * number.Width; at < len(line); at += number.Width {
			number.setBits(line[at:], number.Bits(line[at:])+number.Bits(line[at-bands*number.Width:]))
		}
	case floatDifferenced: // of bytes: every sample's most significant one, then the next, and so on
		sums, count := slices.Clone(line), len(line)/number.Width
		for at := bands; at < len(sums); at++ {
			sums[at] += sums[at-bands]
		}
		for i := range count {
			var bits uint64
			for b := range number.Width {
				bits = bits<<8 | uint64(sums[b*count+i])
			}
			number.setBits(line[i*number.Width:], bits)
		}
	}
}
