package data

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nasgpu/nasgpu/data/phrase"
)

// Sample names the built-in data set: 6,000 + 1,000 digits of MNIST, by Yann LeCun,
// Corinna Cortes and Christopher Burges (CC BY-SA 3.0).
const Sample = "mnist-sample"

//go:embed sample/*.gz
var sample embed.FS

// Name returns the name of the built-in or published data set that text means, or "" if it is a path.
// Other spellings, such as CIFAR-10 or fashion_mnist, count unless a file or folder is called that.
func Name(text string) string {
	for _, name := range append(Downloads(), Sample) {
		if text == name {
			return name
		}
		if strings.EqualFold(nameMarks.Replace(text), nameMarks.Replace(name)) {
			if _, err := os.Lstat(text); errors.Is(err, fs.ErrNotExist) {
				return name
			}
		}
	}
	return ""
}

var nameMarks = strings.NewReplacer("-", "", "_", "")

// read chooses the reader for a name or path.
func read(ctx context.Context, nameOrPath string, o Options) (*source, error) {
	if name := Name(nameOrPath); name == Sample {
		dir, _ := fs.Sub(sample, "sample") // fails only on an invalid name
		return readIDX(ctx, dir, o)
	} else if name != "" {
		return published()[name].read(ctx, name, o)
	}
	info, err := os.Stat(nameOrPath)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("no such file or folder, and not one of the image sets %s, %s", Sample, phrase.Some(Downloads()))
	case err != nil:
		return nil, withoutPath(err)
	case info.IsDir():
		return readFolder(ctx, nameOrPath, o)
	}
	switch name := strings.ToLower(filepath.Base(nameOrPath)); {
	case isNPZ(name):
		return readNPZ(ctx, nameOrPath, o)
	case isTarball(name):
		return readCIFARArchive(ctx, nameOrPath, o)
	case strings.HasSuffix(name, ".npy") || idxName.MatchString(name) || isBatch(name):
		return nil, fmt.Errorf("this is only one part of a data set; give its folder, %s", filepath.Dir(nameOrPath))
	}
	return nil, errors.New("not a kind of image data that nasgpu reads; give a folder with a subfolder per class, " +
		"an .npz file, or a folder of .npy, IDX or CIFAR-10 files; unpack any other archive first")
}

// readFolder recognises what a folder holds.
func readFolder(ctx context.Context, dir string, o Options) (*source, error) {
	files, folders, err := list(dir)
	if err != nil {
		return nil, err
	}
	holds := func(match func(string) bool) bool {
		return slices.ContainsFunc(files, func(name string) bool { return match(strings.ToLower(name)) })
	}
	archives := slices.DeleteFunc(slices.Clone(files), func(name string) bool { return !isTarball(name) && !isNPZ(name) })
	switch {
	case holds(idxName.MatchString):
		return readIDX(ctx, os.DirFS(dir), o)
	case holds(isBatch):
		return readCIFARFolder(ctx, dir, files, o)
	case len(folders) < 2 && holds(func(name string) bool { return strings.HasSuffix(name, ".npy") }):
		return readNumPy(ctx, os.DirFS(dir), files, o)
	case len(folders) == 0 && len(archives) == 1:
		return read(ctx, filepath.Join(dir, archives[0]), o)
	case len(folders) == 0 && len(archives) > 1:
		return nil, fmt.Errorf("it holds several archives; name one of %s", phrase.Some(archives))
	case len(folders) == 1 && isWrapper(dir, folders[0]):
		if holds(isNPZ) { // A tarball beside the folder is taken for what it was unpacked from.
			return nil, fmt.Errorf("it holds several data sets; name one of %s", phrase.Some(append(archives, folders...)))
		}
		return readFolder(ctx, filepath.Join(dir, folders[0]), o)
	}
	return readImageFolder(ctx, dir, o)
}

func isNPZ(name string) bool { return strings.EqualFold(filepath.Ext(name), ".npz") }

// isWrapper reports whether a folder's only subfolder is just the way to the data, as unpacking often leaves it.
func isWrapper(dir, name string) bool {
	path := filepath.Join(dir, name)
	info, err := os.Lstat(path)
	if _, isSplit := folderRole(name); isSplit || err != nil || !info.IsDir() {
		return false
	}
	files, folders, _ := list(path)
	return len(folders) > 1 || !slices.ContainsFunc(files, isImage)
}
