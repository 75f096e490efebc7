package data

import (
	"encoding/json"
	"image"
	"reflect"

	"github.com/nasgpu/nasgpu/data/internal/raster"
)

// originVersion numbers the rules for finding, fitting and splitting images. Those of version 1 are in version1.go.
const originVersion = 2

// An Origin records which data a set holds and how it was fitted and split.
// Equal origins mean the same examples in the same splits, wherever the files lie.
type Origin struct {
	Version int    `json:"version"` // of the rules for fitting and splitting
	Hash    string `json:"hash"`    // of the images, their class names and groups, and the splits they came in
	Shape   Shape  `json:"shape"`
	Seed    uint64 `json:"seed"`
	// Val and Test are the numbers of examples that those splits were to be
	// filled to out of training; 0 where the data's own split served as it was.
	Val  int `json:"val"`
	Test int `json:"test"`

	// Updated says that the splits follow from what an earlier model had seen, so that only a Record can tell them.
	Updated bool `json:"updated,omitempty"`

	Encoding Encoding `json:"encoding,omitzero"`
	Label    string   `json:"label,omitempty"` // as in Options
	Group    string   `json:"group,omitempty"`
}

// Sides is a Shape in the form that stored origins and options have: an object, whose sides may be 0.
type Sides struct {
	H int `json:"h"`
	W int `json:"w"`
	C int `json:"c"`
}

// stored returns o's fields as they are stored. Checkpoints hold a hash of that text, so their order must stay.
func (o *Origin) stored() any {
	type otherFields Origin
	return &struct {
		Version *int    `json:"version"`
		Hash    *string `json:"hash"`
		Shape   *Sides  `json:"shape"`
		*otherFields
	}{&o.Version, &o.Hash, (*Sides)(&o.Shape), (*otherFields)(o)}
}

// MarshalJSON implements json.Marshaler.
func (o Origin) MarshalJSON() ([]byte, error) { return json.Marshal(o.stored()) }

// UnmarshalJSON implements json.Unmarshaler.
func (o *Origin) UnmarshalJSON(text []byte) error { return json.Unmarshal(text, o.stored()) }

// Equal reports whether two origins are the same.
func (o Origin) Equal(other Origin) bool { return reflect.DeepEqual(o, other) }

// Options returns the options that open the same data with the same pixels and splits.
func (o Origin) Options() Options {
	return Options{
		Shape: o.Shape, Seed: o.Seed, Val: o.Val, Test: o.Test, Label: o.Label, Group: o.Group, Earlier: []Origin{o},
	}
}

// Fit writes img to the start of dst as the origin's own images were fitted.
func (o Origin) Fit(dst []byte, img image.Image) error {
	if o.Version == 1 {
		fitVersion1(dst, img, o.Shape)
		return nil
	}
	return o.fitRaster(dst, raster.FromImage(img, reductionSide(o.Shape)))
}

// fitRaster refuses a picture that the encoding would turn into a blank.
func (o Origin) fitRaster(dst []byte, r *raster.Raster) error {
	if err := o.Encoding.admit(r, o.Shape.C); err != nil {
		return err
	}
	return o.Encoding.toBytes(dst, o.Encoding.fit(r, o.Shape), o.Shape)
}

// Fit writes img to the start of dst as training does with 8-bit images: resized to shape by an antialiased
// bilinear filter without cropping, laid over a plain ground, and turned grey if shape has one channel rather than 3.
func Fit(dst []byte, img image.Image, shape Shape) {
	_ = Origin{Shape: shape}.Fit(dst, img) // Every image fits 1 or 3 channels.
}

// ToImage presents one example's pixels as an image, which may share their memory.
// Of two channels it shows the first, and of more than three the first three.
func ToImage(pixels []byte, shape Shape) image.Image {
	bounds := image.Rect(0, 0, shape.W, shape.H)
	if shape.C == 1 {
		return &image.Gray{Pix: pixels, Stride: shape.W, Rect: bounds}
	}
	img := image.NewNRGBA(bounds)
	for i := range shape.H * shape.W {
		from, to := pixels[i*shape.C:], img.Pix[4*i:]
		to[0], to[1], to[2], to[3] = from[0], from[0], from[0], 255
		if shape.C > 2 {
			copy(to, from[:3])
		}
	}
	return img
}
