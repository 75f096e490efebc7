package container

import (
	"fmt"
	"os"
	"path/filepath"
)

// FileName is what a run's folder calls its model.
const FileName = "model.safetensors"

// Locate returns the model in the folder at path, if there is one, and otherwise path.
func Locate(path string) string {
	inside := filepath.Join(path, FileName)
	if _, err := os.Stat(inside); err == nil && path != "" {
		return inside
	}
	return path
}

// Load is Decode for the file at path.
func (f *File) Load(path string) error {
	b, err := Read(path)
	if err != nil {
		return err
	}
	if err := f.Decode(b); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Read returns the bytes of the file at path. It refuses a foreign file without reading all of it.
func Read(path string) ([]byte, error) {
	if _, err := KindOf(path); err != nil {
		return nil, err
	}
	return os.ReadFile(Locate(path))
}

// KindOf returns the kind of the file at path, reading only its head. The error wraps ErrForeign if it has none.
func KindOf(path string) (Kind, error) {
	path = Locate(path)
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return "", NoModelError{path}
	}
	meta, err := readMetadata(file)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return Kind(meta[kindKey]), nil
}

// A NoModelError is the ErrForeign of a folder that holds no FileName.
type NoModelError struct{ Dir string }

func (e NoModelError) Unwrap() error { return ErrForeign }

func (e NoModelError) Error() string {
	return fmt.Sprintf("%s is a folder without a %s", e.Dir, FileName)
}
