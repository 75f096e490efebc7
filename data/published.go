package data

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nasgpu/nasgpu/internal/phrase"
)

// A publication is a data set that is known by name.
type publication struct {
	folders []string // addresses that each hold all the files
	files   []remoteFile
	classes []string // of the labels 0, 1, ..., where the files do not name them
}

func published() map[string]publication {
	return map[string]publication{
		"mnist": {
			folders: []string{
				"https://storage.googleapis.com/cvdf-datasets/mnist",
				"https://ossci-datasets.s3.amazonaws.com/mnist",
			},
			files: []remoteFile{
				{"train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873", 9912422},
				{"train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432", 28881},
				{"t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3", 1648877},
				{"t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c", 4542},
			},
		},
		"fashion-mnist": {
			folders: []string{
				"https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion",
				"http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
			},
			files: []remoteFile{
				{"train-images-idx3-ubyte.gz", "8d4fb7e6c68d591d4c3dfef9ec88bf0d", 26421880},
				{"train-labels-idx1-ubyte.gz", "25c81989df183df01b3e8a0aad5dffbe", 29515},
				{"t10k-images-idx3-ubyte.gz", "bef4ecab320f06d8554ea6380940ec79", 4422102},
				{"t10k-labels-idx1-ubyte.gz", "bb300cfdad3c16e7a12a480ee83cd310", 5148},
			},
			classes: []string{
				"T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot",
			},
		},
		"cifar10": {
			folders: []string{"https://www.cs.toronto.edu/~kriz"},
			files:   []remoteFile{{"cifar-10-binary.tar.gz", "c32a1d4ab5d03f1284b67883e8d87530", 170052171}},
		},
	}
}

// Downloads lists the names of the data sets that Open and Pull download.
func Downloads() []string { return slices.Sorted(maps.Keys(published())) }

// Pull makes sure that the cache holds a named data set's files with their published checksums, and returns their
// folder.
func Pull(ctx context.Context, name string, o Options) (string, error) {
	p, ok := published()[name]
	if !ok {
		return "", fmt.Errorf("cannot download %q; the names are %s", name, phrase.Some(Downloads()))
	}
	return p.pull(ctx, name, o, remoteFile.intact)
}

// pull downloads each file that the cache does not have.
func (p publication) pull(
	ctx context.Context, name string, o Options, have func(f remoteFile, dir string) bool,
) (string, error) {
	cache, err := cacheFolder(o.Cache)
	if err != nil {
		return "", fmt.Errorf("no folder for downloads (%w); set --cache or NASGPU_CACHE", err)
	}
	dir, folders := filepath.Join(cache, name), p.folders
	if o.Mirror != "" {
		folders = []string{strings.TrimRight(o.Mirror, "/") + "/" + name, o.Mirror}
	}
	missing := slices.DeleteFunc(slices.Clone(p.files), func(f remoteFile) bool { return have(f, dir) })
	if len(missing) > 0 && o.Downloaded != nil {
		began := time.Now()
		defer func() { o.Downloaded(time.Since(began)) }()
	}
	for i, f := range missing {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return "", fmt.Errorf("%w; set --cache or NASGPU_CACHE to another folder", err)
		}
		err := f.download(ctx, folders, dir, o)
		if ctx.Err() != nil {
			return "", ctx.Err()
		} else if err != nil {
			var names []string
			for _, f := range missing[i:] {
				names = append(names, f.name)
			}
			return "", fmt.Errorf("the download failed (%w). To work offline, copy %s from %s/ into %s, or set --mirror",
				err, phrase.Some(names), p.folders[0], dir)
		}
	}
	return dir, nil
}

// read loads the set from the cache. Files that a user put there may have been recompressed, so it asks for no
// checksum.
func (p publication) read(ctx context.Context, name string, o Options) (*source, error) {
	exists := func(f remoteFile, dir string) bool {
		_, err := os.Stat(filepath.Join(dir, f.name))
		return err == nil
	}
	dir, err := p.pull(ctx, name, o, exists)
	if err != nil {
		return nil, err
	}
	s, err := readFolder(ctx, dir, o)
	if err != nil {
		return nil, fmt.Errorf("in %s: %w; nasgpu data pull %s repairs the cache", dir, err, name)
	}
	for i, it := range s.items {
		if n, err := strconv.Atoi(it.class); err == nil && n >= 0 && n < len(p.classes) {
			s.items[i].class = p.classes[n]
		}
	}
	return s, nil
}
