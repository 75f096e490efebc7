package data

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/nlpodyssey/gopickle/pickle"
	"github.com/nlpodyssey/gopickle/types"
	"golang.org/x/text/encoding/charmap"

	"github.com/nasgpu/nasgpu/data/internal/raster"
)

// A pickle is a program. Here it can call nothing but these stand-ins, which only hold what they are given.

type pickleStub func(args []any) (any, error)

func (f pickleStub) Call(args ...any) (any, error) { return f(args) }

// A pickledArray is the bytes of a NumPy array. It also stands for an array's type.
type pickledArray struct{ content []byte }

// PySetState takes an array's version, shape, type, order and content.
func (a *pickledArray) PySetState(state any) error {
	if fields, ok := state.(*types.Tuple); ok && fields.Len() == 5 {
		if fortran, _ := fields.Get(3).(bool); fortran {
			return errors.New("its array is in Fortran order")
		}
		a.content = bytesOf(fields.Get(4))
	}
	return nil
}

func findPickleStub(module, name string) (any, error) {
	switch module + "." + name {
	case "numpy.ndarray", "numpy.dtype", "numpy.core.multiarray._reconstruct", "numpy._core.multiarray._reconstruct":
		return pickleStub(func([]any) (any, error) { return new(pickledArray), nil }), nil
	case "numpy.core.numeric._frombuffer", "numpy._core.numeric._frombuffer":
		return pickleStub(func(args []any) (any, error) { return &pickledArray{bytesOf(args[0])}, nil }), nil
	case "_codecs.encode": // how Python 3 writes bytes for Python 2
		return pickleStub(
			func(args []any) (any, error) { return charmap.ISO8859_1.NewEncoder().Bytes(bytesOf(args[0])) },
		), nil
	}
	return nil, fmt.Errorf("it asks to run %s.%s, which is no part of a CIFAR file; nothing was run", module, name)
}

func bytesOf(value any) []byte {
	switch v := value.(type) {
	case string:
		return []byte(v)
	case []byte:
		return v
	case *types.ByteArray:
		return *v
	}
	return nil
}

// unpickle returns the fields of a pickled dictionary.
func unpickle(content []byte) (fields map[string]any, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("the pickle is damaged (%v)", fault)
		}
	}()
	reader := pickle.NewUnpickler(bytes.NewReader(content))
	reader.FindClass = findPickleStub
	value, err := reader.Load()
	if err != nil {
		return nil, raster.CutShort(err)
	}
	dict, ok := value.(*types.Dict)
	if !ok {
		return nil, errors.New("not a pickled dictionary")
	}
	fields = map[string]any{}
	for _, entry := range *dict {
		fields[string(bytesOf(entry.Key))] = entry.Value
	}
	return fields, nil
}

// listOf returns a pickled list whose elements all have a type, or else nil. Bytes count as text.
func listOf[T any](value any) (elements []T) {
	list, ok := value.(*types.List)
	if !ok {
		return nil
	}
	for _, element := range *list {
		if text, isBytes := element.([]byte); isBytes {
			element = string(text)
		}
		typed, ok := element.(T)
		if !ok {
			return nil
		}
		elements = append(elements, typed)
	}
	return elements
}
