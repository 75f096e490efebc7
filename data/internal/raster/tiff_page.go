package raster

import (
	"errors"
	"math"
)

// The tags of TIFF 6.0 that say how to read the samples.
const (
	tagSubfileType   = 254
	tagWidth         = 256
	tagHeight        = 257
	tagBits          = 258
	tagCompression   = 259
	tagPhotometric   = 262
	tagStripOffsets  = 273
	tagOrientation   = 274
	tagSamples       = 277
	tagRowsPerStrip  = 278
	tagStripLengths  = 279
	tagPlanar        = 284
	tagPredictor     = 317
	tagTileWidth     = 322
	tagTileHeight    = 323
	tagTileOffsets   = 324
	tagTileLengths   = 325
	tagExtraSamples  = 338
	tagSampleFormat  = 339
	maxPages         = 1 << 12
	previewOrMaskBit = 1 | 4 // of tagSubfileType
)

func isTIFF(file []byte) bool {
	return has(file, 0, "II*\x00") || has(file, 0, "MM\x00*") || has(file, 0, "II+\x00") || has(file, 0, "MM\x00+")
}

// A tiffFile is a TIFF or BigTIFF file.
type tiffFile struct {
	bytes     []byte
	bigEndian bool
	word      int // bytes in an offset: 4, or 8 in BigTIFF
}

func newTIFF(file []byte) tiffFile {
	f := tiffFile{bytes: file, bigEndian: file[0] == 'M', word: 4}
	if file[2] == '+' || file[3] == '+' {
		f.word = 8
	}
	return f
}

// number returns the whole number of a width at an offset, or -1 if that lies outside the file.
func (f tiffFile) number(at, width int) int {
	if at < 0 || at > len(f.bytes)-width {
		return -1
	}
	return int(min(Number{Width: width, BigEndian: f.bigEndian}.Bits(f.bytes[at:]), math.MaxInt64>>8))
}

func (f tiffFile) firstPage() int { return f.number(f.word, f.word) }

// A tiffPage is one image file directory.
type tiffPage struct {
	tiffFile
	offset int
	tags   map[int]tiffTag
}

// A tiffTag is where some whole numbers lie.
type tiffTag struct{ at, count, width int }

// tagWidths are the bytes of the types BYTE, SHORT, LONG and LONG8.
var tagWidths = map[int]int{1: 1, 3: 2, 4: 4, 16: 8}

// page reads the directory at an offset, and returns that of the next or 0. With an error, it has what could be read.
func (f tiffFile) page(at int) (p tiffPage, next int, err error) {
	p = tiffPage{f, at, map[int]tiffTag{}}
	countWidth, entryWidth := 2, 4+2*f.word
	if f.word == 8 {
		countWidth = 8
	}
	entries := f.number(at, countWidth)
	for at += countWidth; entries > 0 && at+entryWidth <= len(f.bytes); entries, at = entries-1, at+entryWidth {
		tag := tiffTag{at: at + 4 + f.word, count: f.number(at+4, f.word), width: tagWidths[f.number(at+2, 2)]}
		if tag.count*tag.width > f.word {
			tag.at = f.number(tag.at, f.word)
		}
		if tag.width > 0 {
			p.tags[f.number(at, 2)] = tag
		}
	}
	if entries != 0 {
		return p, 0, ErrCutShort
	}
	return p, max(f.number(at, f.word), 0), nil
}

// item returns the i-th number of a tag, or -1.
func (p tiffPage) item(tag, i int) int {
	if t := p.tags[tag]; i < t.count {
		return p.number(t.at+i*t.width, t.width)
	}
	return -1
}

// value returns the first number of a tag, or what the format assumes without it.
func (p tiffPage) value(tag, otherwise int) int {
	if v := p.item(tag, 0); v >= 0 {
		return v
	}
	return otherwise
}

func (p tiffPage) size() (h, w int) { return p.value(tagHeight, 0), p.value(tagWidth, 0) }

// pages returns the pages that have the size of the first, without previews and masks.
func (f tiffFile) pages() (pages []tiffPage, err error) {
	seen := map[int]bool{0: true}
	for at := f.firstPage(); !seen[at]; {
		seen[at] = true
		if len(seen) > maxPages {
			return nil, errTooManyChannels
		}
		var p tiffPage
		if p, at, err = f.page(at); err != nil {
			return nil, err
		}
		if len(pages) == 0 || p.value(tagSubfileType, 0)&previewOrMaskBit == 0 && sameSize(p, pages[0]) {
			pages = append(pages, p)
		}
	}
	if len(pages) == 0 {
		return nil, errors.New("the TIFF has no pages")
	}
	return pages, nil
}

func sameSize(a, b tiffPage) bool {
	h, w := a.size()
	otherH, otherW := b.size()
	return h == otherH && w == otherW
}
