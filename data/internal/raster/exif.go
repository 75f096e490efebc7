package raster

import (
	"bytes"
	"encoding/binary"
)

const exifMark = "Exif\x00\x00"

// exifOf returns a file's EXIF block, which is laid out as a TIFF file. It may run on past its end.
func exifOf(file []byte, format string) []byte {
	switch format {
	case "tiff":
		return file
	case "jpeg":
		return jpegEXIF(file)
	case "png": // A chunk is a length, a name, the content and a checksum.
		for at := 8; at+8 <= len(file); at += 12 + int(binary.BigEndian.Uint32(file[at:])) {
			if has(file, at+4, "eXIf") {
				return bytes.TrimPrefix(file[at+8:], []byte(exifMark))
			}
		}
	case "webp": // A chunk is a name, a length and the content, padded to an even length.
		for at := 12; at+8 <= len(file); at += 8 + (int(binary.LittleEndian.Uint32(file[at+4:]))+1)&^1 {
			if has(file, at, "EXIF") {
				return bytes.TrimPrefix(file[at+8:], []byte(exifMark))
			}
		}
	}
	return nil
}

func jpegEXIF(file []byte) []byte {
	const app1, startOfScan, firstRestart, lastRestart = 0xe1, 0xda, 0xd0, 0xd7
	for at := 2; at+4 <= len(file); {
		switch marker := file[at+1]; {
		case file[at] != 0xff || marker == 0xff || marker == 0 || marker >= firstRestart && marker <= lastRestart:
			at++ // Fill bytes and stray ones may lie between segments.
		case marker == startOfScan:
			return nil
		case marker == app1 && has(file, at+4, exifMark):
			return file[at+4+len(exifMark):]
		default:
			at += 2 + int(binary.BigEndian.Uint16(file[at+2:]))
		}
	}
	return nil
}

// orientation returns EXIF's orientation tag, or 0. It reads nothing else, because
// cameras and editors often leave damage that makes a full parser refuse the picture.
func orientation(exif []byte) int {
	if !isTIFF(exif) {
		return 0
	}
	f := newTIFF(exif)
	page, _, _ := f.page(f.firstPage())
	return page.value(tagOrientation, 0)
}
