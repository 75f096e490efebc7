package data

import "fmt"

// Data past these limits is refused before memory is allocated for it.
const (
	MaxPixels = 1 << 28  // in one image file
	MaxSide   = 4096     // of a fitted image
	MaxBytes  = 16 << 30 // of pixels in one data set
	MaxImages = 1 << 24  // in one data set
)

// maxInflation is the most that deflate can expand its input.
const maxInflation = 1032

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

func (o Options) check() error {
	s := o.Shape
	switch {
	case min(s.H, s.W) < 0 || max(s.H, s.W) > MaxSide || (s.H == 0) != (s.W == 0):
		return fmt.Errorf("cannot fit images to %dx%d: sides run from 1 to %d", s.H, s.W, MaxSide)
	case s.C != 0 && s.C != 1 && s.C != 3:
		return fmt.Errorf("cannot fit images to %d channels: use 1 (grey) or 3 (colour)", s.C)
	case o.Val < 0 || o.Test < 0 || o.ValShare < 0:
		return fmt.Errorf("cannot hold out a negative number of examples")
	}
	return nil
}
