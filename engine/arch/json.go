package arch

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Parse reads an architecture file, in which input and classes may be absent.
// It checks the form only; Resolve checks the layers.
func Parse(file []byte) (*Network, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	if err != nil {
		return nil, err
	}
	var head struct {
		Version int
		Layers  []json.RawMessage
	}
	if err := json.Unmarshal(text, &head); err != nil {
		return nil, locate(text, err)
	}
	if head.Version > Version {
		return nil, fmt.Errorf("the architecture has format version %d and this nasgpu reads up to %d; upgrade nasgpu",
			head.Version, Version)
	}
	if len(head.Layers) == 0 {
		return nil, errors.New(`the architecture has no "layers"`)
	}
	for i, layer := range head.Layers {
		if err := decodeStrictly(bytes.NewReader(layer), &Layer{}); err != nil {
			return nil, fmt.Errorf("layer %d: %w", i,
				reword(err, "name, op, from, kernel, stride, padding, channels, rate, init and frozen"))
		}
	}
	n := &Network{}
	if err := decodeStrictly(bytes.NewReader(text), n); err != nil {
		return nil, locate(text, err)
	}
	n.Version = Version
	for i, l := range n.Layers {
		n.Layers[i].Op = Op(strings.ToLower(string(l.Op)))
		n.Layers[i].Init = Init(strings.ToLower(string(l.Init)))
	}
	return n, nil
}

// decodeStrictly refuses unknown fields, since a misspelt one would silently change the network.
func decodeStrictly(r io.Reader, into any) error {
	decoder := json.NewDecoder(r)
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// locate puts the line number before a JSON error that has a position.
func locate(text []byte, err error) error {
	var offset int64
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = syntax.Offset
	} else if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset = mistyped.Offset
	}
	err = reword(err, "version, genome, input, classes and layers")
	if offset == 0 {
		return err
	}
	return fmt.Errorf("line %d: %w", 1+bytes.Count(text[:offset], []byte("\n")), err)
}

// reword says, without Go's names for things, what an object with those fields should have held.
func reword(err error, fields string) error {
	if name, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return fmt.Errorf("unknown field %s; the fields are %s", name, fields)
	}
	mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	if mistyped.Field == "" {
		return fmt.Errorf("found a JSON %s in place of an object, whose fields are %s", mistyped.Value, fields)
	}
	want := map[reflect.Kind]string{
		reflect.Int: "a whole number", reflect.Float64: "a number", reflect.Slice: "a list in [ ]",
		reflect.Bool: "true or false",
	}[mistyped.Type.Kind()]
	return fmt.Errorf("%q takes %s, not the JSON %s", strings.ToLower(mistyped.Field),
		cmp.Or(want, "text in quotes"), mistyped.Value)
}
