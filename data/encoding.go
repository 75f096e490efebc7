package data

import (
	"fmt"
	"math"
	"slices"

	"github.com/nasgpu/nasgpu/data/internal/raster"
)

// An Encoding says how pictures become a data set's bytes. The zero Encoding is that of ordinary 8-bit pictures.
type Encoding struct {
	// Depth is "" for 8-bit pictures, or else "16-bit", "integer" or "float".
	Depth raster.Depth `json:"depth,omitempty"`
	// White is what an 8-bit picture's 255 stands for among deeper values, or 0 if nothing does.
	White float32 `json:"white,omitempty"`
	// Alpha says that the last channel is opacity, by which the others are multiplied.
	Alpha bool `json:"alpha,omitempty"`
	// Scales take each channel of deeper values to bytes.
	Scales []Scale `json:"scales,omitempty"`
}

// LightContent is the brightness, as a share of white, above which what is visible
// of a transparent picture is laid over black. Anything darker is laid over white.
const LightContent = 0.75

// Check returns an error unless the encoding suits so many channels.
func (e Encoding) Check(channels int) error {
	scales := 0
	if e.deep() {
		scales = channels
	}
	unsound := func(s Scale) bool { return !(s.Low < s.High) || s.Knee < 0 }
	if len(e.Scales) != scales || slices.ContainsFunc(e.Scales, unsound) || e.Alpha && channels != 2 && channels != 4 {
		return fmt.Errorf("the encoding of its pixels does not suit %d channels", channels)
	}
	return nil
}

func (e Encoding) deep() bool { return e.Depth != raster.Bits8 }

func (e Encoding) white() float32 {
	if e.deep() {
		return e.White
	}
	return math.MaxUint8
}

// colours returns how many of the channels are grey or colour, or 0 if they are bands of another meaning.
func (e Encoding) colours(channels int) int {
	if e.Alpha {
		channels--
	}
	if channels == 1 || channels == 3 {
		return channels
	}
	return 0
}

// admit brings a picture to the encoding's units, unless it cannot be fitted to so many channels.
func (e Encoding) admit(r *raster.Raster, channels int) error {
	hasAlpha := e.colours(channels) > 0 && (r.C == 2 || r.C == 4)
	// An array does not say that it is RGBA, but where colour is wanted nothing else would make sense.
	undeclared := r.Alpha == raster.NoAlpha && (r.C == 2 || r.Paged || e.white() == 0)
	if r.C != channels && (e.colours(channels) == 0 || r.C > 4) || hasAlpha && undeclared {
		return fmt.Errorf("its bands and pages make %d channels, where %d are wanted", r.C, channels)
	}
	factor, err := e.unit(r)
	if err != nil {
		return err
	}
	for i := 0; factor != 1 && i < len(r.Values); i++ {
		r.Values[i] *= factor
	}
	if hasAlpha {
		r.Premultiply(max(e.white(), 1))
	} else {
		r.Alpha = raster.NoAlpha
	}
	return nil
}

// unit returns the factor that takes a picture of another depth to the encoding's.
func (e Encoding) unit(r *raster.Raster) (float32, error) {
	switch {
	case e.deep() == (r.Depth != raster.Bits8):
		return 1, nil
	case e.deep() && e.White == 0:
		return 0, fmt.Errorf("it has 8 bits, where %s values of another range are wanted", e.Depth)
	case e.deep():
		return e.White / math.MaxUint8, nil
	}
	white := whiteOf(r.Depth, r.Values)
	if r.Depth == raster.Bits16 {
		white = math.MaxUint16
	} else if white == 0 {
		return 0, fmt.Errorf("its values run from %g to %g, where 0 to 255 or 0 to 1 are wanted",
			slices.Min(r.Values), slices.Max(r.Values))
	}
	return math.MaxUint8 / white, nil
}

// whiteOf recognises the usual ranges of pictures, to which nearly all values must keep. It returns 0 for any other.
func whiteOf(depth raster.Depth, values []float32) float32 {
	within := func(low, high float32) bool {
		outside := 0
		for _, v := range values {
			if v < low || v > high {
				outside++
			}
		}
		return outside <= len(values)/100
	}
	switch {
	case depth == raster.Floats && within(-0.1, 1.5): // Interpolation overshoots a little.
		return 1
	case within(-0.5, 255.5):
		return math.MaxUint8
	case depth == raster.Bits16:
		return math.MaxUint16
	}
	return 0
}

// fit returns an admitted picture's values at a shape. They may be its own.
func (e Encoding) fit(r *raster.Raster, shape Shape) []float32 {
	values := r.Resize(shape.H, shape.W)
	if r.C == shape.C {
		return values
	}
	white, bands, colours := e.white(), r.Bands(), e.colours(shape.C)
	ground := float32(0)
	if r.Alpha != raster.NoAlpha && !e.Alpha && !isLight(values, r.C) {
		ground = 1
	}
	fitted := make([]float32, shape.Size())
	for from, to := values, fitted; len(to) > 0; from, to = from[r.C:], to[shape.C:] {
		switch bands {
		case colours:
			copy(to, from[:bands])
		case 1:
			to[0], to[1], to[2] = from[0], from[0], from[0]
		default:
			to[0] = 0.299*from[0] + 0.587*from[1] + 0.114*from[2] // ITU-R BT.601
		}
		opacity := white
		if r.Alpha != raster.NoAlpha {
			opacity = from[bands]
		}
		if e.Alpha {
			to[colours] = opacity
		}
		for c := range colours {
			to[c] += ground * (white - opacity)
		}
	}
	return fitted
}

// isLight reports whether what is visible of premultiplied pixels would be lost on white.
func isLight(values []float32, channels int) bool {
	var brightness, opacity float64
	for pixel := range slices.Chunk(values, channels) {
		for _, v := range pixel[:channels-1] {
			brightness += float64(v)
		}
		opacity += float64(pixel[channels-1])
	}
	return brightness/float64(channels-1) > LightContent*opacity
}

// toBytes encodes fitted values. The error says that they lie so far outside the scale that the bytes show nothing.
func (e Encoding) toBytes(dst []byte, values []float32, shape Shape) error {
	if !e.deep() {
		raster.ToBytes(dst, values)
		return nil
	}
	scaled, far := make([]float32, len(values)), 0
	for c, s := range e.Scales {
		far += s.apply(scaled, values, shape, c)
	}
	raster.ToBytes(dst, scaled)
	if far > len(values)/10 {
		return fmt.Errorf("its values, from %g to %g, lie far outside those of the training images",
			slices.Min(values), slices.Max(values))
	}
	return nil
}
