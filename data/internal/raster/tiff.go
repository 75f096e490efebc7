package raster

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/hhrutter/tiff"

	"github.com/nasgpu/nasgpu/internal/ints"
)

var errTooManyChannels = fmt.Errorf("its bands and pages make more than %d channels; save those that matter",
	MaxChannels)

// decodeTIFF makes a channel of each band on each page.
func (d Decoder) decodeTIFF(ctx context.Context, file []byte, side int) (r *Raster, err error) {
	pages, err := newTIFF(file).pages()
	if err != nil {
		return nil, err
	}
	h, w := pages[0].size()
	channels := 0
	for _, p := range pages {
		channels += max(p.value(tagSamples, 1), 1)
	}
	const usual = 4 // channels, which MaxPixels allows for
	if channels > MaxChannels {
		return nil, errTooManyChannels
	}
	err = d.within(ctx, min(h, MaxPixels+1)*ints.CeilDiv(channels, usual), w, func() (err error) {
		scans := make([]scan, len(pages))
		for i, p := range pages {
			if scans[i], err = p.scan(); err != nil {
				return err
			}
		}
		all := stack(scans)
		if all.c > MaxChannels { // A palette gives three channels from one sample.
			return errTooManyChannels
		}
		r = all.raster(side)
		r.Paged = len(pages) > 1
		r.orient(pages[0].value(tagOrientation, 0))
		return nil
	})
	return r, err
}

// scan reads a page. The library takes pictures: palettes, inks, fax and JPEG. It takes no measurements.
func (p tiffPage) scan() (scan, error) {
	if number, ok := p.plainSamples(); ok {
		return p.scanSamples(number)
	}
	unread := fmt.Errorf("a TIFF with compression %d, photometric interpretation %d and %d-bit samples is not read; "+
		"save it with LZW or Deflate and 8, 16 or 32 bits", p.value(tagCompression, 1),
		p.value(tagPhotometric, 0), p.value(tagBits, 1))
	if p.word == 8 || p.value(tagPlanar, 1) != 1 && p.value(tagSamples, 1) > 1 {
		return scan{}, fmt.Errorf("as a BigTIFF or in planes, %w", unread)
	}
	img, err := tiff.DecodeAt(bytes.NewReader(p.bytes), int64(p.offset))
	if _, unsupported := errors.AsType[tiff.UnsupportedError](err); unsupported {
		return scan{}, unread
	} else if err != nil {
		return scan{}, CutShort(err)
	}
	return scanImage(img), nil
}

// stack joins the channels of scans of one size.
func stack(scans []scan) scan {
	if len(scans) == 1 {
		return scans[0]
	}
	all := scan{h: scans[0].h, w: scans[0].w, depth: scans[0].depth}
	for _, s := range scans {
		all.c += s.c
		if s.depth != all.depth {
			all.depth = Floats
		}
	}
	values := make([]float32, all.w*all.c)
	all.row = func(y int) []float32 {
		first := 0
		for _, s := range scans {
			row := s.row(y)
			for x := range all.w {
				copy(values[x*all.c+first:], row[x*s.c:][:s.c])
			}
			first += s.c
		}
		return values
	}
	return all
}
