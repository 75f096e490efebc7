package data

import (
	"errors"
	"fmt"

	"github.com/nasgpu/nasgpu/data/internal/memory"
	"github.com/nasgpu/nasgpu/data/internal/raster"
	"github.com/nasgpu/nasgpu/engine/arch"
)

// Data past these limits is refused before memory is allocated for it.
const (
	MaxPixels   = raster.MaxPixels   // in one image file
	MaxChannels = raster.MaxChannels // of an image
	MaxSide     = arch.MaxSide       // of a fitted image
	MaxBytes    = 16 << 30           // of pixels in one data set
	MaxImages   = 1 << 24            // in one data set
)

// maxFileBytes is more than any image of MaxPixels needs.
const maxFileBytes = 9 * MaxPixels

// checkSize refuses n images of a shape unless they are within the limits.
func checkSize(n int, s Shape) error {
	if n < 0 || min(s.H, s.W, s.C) < 1 {
		return fmt.Errorf("%d images of %v is not a valid size", n, s)
	}
	if n > MaxImages {
		return fmt.Errorf("%d images are over the limit of %d", n, MaxImages)
	}
	if bytes := float64(max(n, 1)) * float64(s.H) * float64(s.W) * float64(s.C); bytes > MaxBytes {
		return fmt.Errorf("%d images of %v take %.1f GiB and the limit is %d GiB; use fewer or smaller images",
			n, s, bytes/(1<<30), MaxBytes>>30)
	}
	return nil
}

// roomForImages returns the bytes that loading may take. The rest is left for decoders and networks.
func roomForImages() int64 { return memory.Limit() / 4 * 3 }

// checkMemory refuses what would not fit in memory.
func checkMemory(what string, bytes int64) error {
	const slight = 16 << 20
	if bytes < slight {
		return nil
	}
	if room := roomForImages(); bytes > room {
		return fmt.Errorf("%s need %d MiB of memory, but there is room for %d MiB; "+
			"give a smaller --size or fewer images, or raise the memory limit", what, bytes>>20, room>>20)
	}
	return nil
}

func (o Options) check() error {
	s := o.Shape
	switch {
	case min(s.H, s.W) < 0 || max(s.H, s.W) > MaxSide || (s.H == 0) != (s.W == 0):
		return fmt.Errorf("cannot fit images to %dx%d: sides run from 1 to %d", s.H, s.W, MaxSide)
	case s.C < 0 || s.C > MaxChannels:
		return fmt.Errorf("cannot fit images to %d channels: use 1 (grey), 3 (colour) or up to %d", s.C, MaxChannels)
	case o.Val < 0 || o.Test < 0 || o.ValShare < 0:
		return errors.New("cannot hold out a negative number of examples")
	}
	return checkVersion(o.Version)
}

func checkVersion(version int) error {
	if version > originVersion {
		return fmt.Errorf("the data was prepared by a newer nasgpu (version %d of the rules, not %d); upgrade",
			version, originVersion)
	}
	return nil
}
