package data

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nasgpu/nasgpu/data/internal/raster"
	"github.com/nasgpu/nasgpu/data/internal/store"
	"github.com/nasgpu/nasgpu/internal/parallel"
	"github.com/nasgpu/nasgpu/internal/phrase"
)

// Sample names the built-in data set: 6,000 + 1,000 digits of MNIST, by Yann LeCun,
// Corinna Cortes and Christopher Burges (CC BY-SA 3.0).
const Sample = "mnist-sample"

//go:embed sample/*.gz
var sample embed.FS

// BuiltIn, before the name of a built-in or published data set, means that set even where a folder has its name.
const BuiltIn = "builtin:"

// Name returns the name of the built-in or published data set that text means, or "" if it is a path.
// Other spellings, such as CIFAR-10 or fashion_mnist, count unless a file or folder is called that.
func Name(text string) string {
	text, forced := strings.CutPrefix(text, BuiltIn)
	for _, name := range append(Downloads(), Sample) {
		if text == name {
			return name
		}
		if strings.EqualFold(nameMarks.Replace(text), nameMarks.Replace(name)) {
			if _, err := os.Lstat(text); forced || errors.Is(err, fs.ErrNotExist) {
				return name
			}
		}
	}
	return ""
}

// checkName refuses the bare name of a data set if a folder has it too, unless that is the set's own in the cache.
func checkName(text string, o Options) error {
	folder, err := os.Stat(text)
	if isFolder := err == nil && folder.IsDir(); !isFolder || Name(text) != text {
		return nil
	}
	if cache, err := cacheFolder(o.Cache); err == nil && text != Sample {
		if cached, err := os.Stat(filepath.Join(cache, text)); err == nil && os.SameFile(folder, cached) {
			return nil
		}
	}
	return fmt.Errorf("this names both a folder here and a data set that nasgpu knows; "+
		"write ./%s for the folder, or %s%[1]s for the known set", text, BuiltIn)
}

var nameMarks = strings.NewReplacer("-", "", "_", "")

func hasExtension(extensions ...string) func(name string) bool {
	return func(name string) bool { return slices.Contains(extensions, strings.ToLower(path.Ext(name))) }
}

var isNPY, isNPZ, isParquet = hasExtension(".npy"), hasExtension(".npz"), hasExtension(".parquet")

// IsCollection reports whether a file is named like an archive or a NumPy or Parquet file.
func IsCollection(name string) bool { return store.IsArchive(name) || isNPY(name) || isParquet(name) }

func only(names []string, keep func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !keep(name) })
}

// read chooses the reader for a name or path.
func read(ctx context.Context, nameOrPath string, o Options) (*source, error) {
	if err := checkName(nameOrPath, o); err != nil {
		return nil, err
	}
	if name := Name(nameOrPath); name == Sample {
		return readIDX(ctx, store.Embedded(sample, "sample"), o)
	} else if name != "" {
		return published()[name].read(ctx, name, o)
	}
	info, err := os.Stat(nameOrPath)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("no such file or folder, and not one of the image sets %s, %s",
			Sample, phrase.Some(Downloads()))
	case err != nil:
		return nil, store.WithoutPath(err)
	case info.IsDir():
		return readFolder(ctx, nameOrPath, o)
	}
	dir, name := filepath.Dir(nameOrPath), filepath.Base(nameOrPath)
	switch alone := store.Files(dir, name); {
	case store.IsArchive(name):
		return readArchive(ctx, alone, name, o)
	case isParquet(name):
		return readParquet(ctx, alone, alone.Paths, o)
	case isTable(name):
		return readTableFile(ctx, alone, name, o)
	case isNPY(name) || isIDX(name) || isBatch(name):
		return nil, fmt.Errorf("this is only one part of a data set; give its folder, %s", dir)
	}
	return nil, errors.New(
		"not a kind of image data that nasgpu reads; give a folder of images, a zip or tar archive, " +
			"a table, an .npz or Parquet file, or a folder of .npy, IDX or CIFAR files",
	)
}

func readFolder(ctx context.Context, dir string, o Options) (*source, error) {
	files, err := store.Folder(dir)
	if err != nil {
		return nil, err
	}
	return readStore(ctx, files, files, o)
}

// withArchive gives use the files in an archive that lies among others.
func withArchive(ctx context.Context, outer *store.Store, name string, use func(*store.Store) error) error {
	f, err := outer.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	files, err := store.Archive(ctx, outer.Locate(name), f)
	if err != nil {
		return raster.CutShort(err)
	}
	defer files.Close()
	return use(files)
}

func readArchive(ctx context.Context, outer *store.Store, name string, o Options) (s *source, err error) {
	const deepest = 3 // An archive can hold itself.
	o.nesting++
	if o.nesting > deepest {
		return nil, errors.New("it is archives inside archives; unpack it and give the folder")
	}
	err = withArchive(ctx, outer, name, func(files *store.Store) error {
		if isNPZ(name) {
			s, err = readNumPy(ctx, files, files.Paths, o)
		} else {
			s, err = readStore(ctx, files, files, o)
		}
		return err
	})
	return s, err
}

// readStore recognises what a folder or archive holds.
// It is the whole, or lies inside that with nothing but files beside it.
func readStore(ctx context.Context, whole, inner *store.Store, o Options) (*source, error) {
	files, folders := inner.Top()
	archives := only(files, store.IsArchive)
	switch {
	case slices.ContainsFunc(files, isIDX):
		return readIDX(ctx, inner, o)
	case holdsCIFAR(files):
		return readCIFAR(ctx, inner, files, o)
	case len(folders) < 2 && slices.ContainsFunc(files, isNPY):
		return readNumPy(ctx, inner, files, o)
	case len(folders) == 0 && len(archives) == 1 && !slices.ContainsFunc(files, isImage):
		return readArchive(ctx, inner, archives[0], o)
	case len(folders) == 0 && len(archives) > 1:
		return nil, fmt.Errorf("it holds several archives; name one of %s, or unpack them side by side",
			phrase.Some(archives))
	case len(folders) == 1 && isWrapper(inner, folders[0]):
		if slices.ContainsFunc(files, isNPZ) { // Any other archive is taken for what the folder was unpacked from.
			return nil, fmt.Errorf("it holds several data sets; name one of %s",
				phrase.Some(append(archives, folders...)))
		}
		return readStore(ctx, whole, inner.Sub(folders[0]), o)
	}
	if shards := only(inner.Paths, isParquet); len(shards) > 0 && !slices.ContainsFunc(inner.Paths, isImage) {
		return readParquet(ctx, inner, shards, o)
	}
	return readImages(ctx, whole, inner, findTables(whole.Paths), o)
}

// isWrapper reports whether a folder's only subfolder is just the way to the data, as unpacking often leaves it.
func isWrapper(outer *store.Store, name string) bool {
	if _, isSplit := nameRole(name); isSplit {
		return false
	}
	files, folders := outer.Sub(name).Top()
	return len(folders) > 1 || !slices.ContainsFunc(files, isImage)
}

// readImages reads image files. One of the whole's tables labels them, or else the inner store's folders do.
func readImages(ctx context.Context, whole, inner *store.Store, tables []string, o Options) (*source, error) {
	s := &source{Findings: Findings{Unreadable: whole.Faults}}
	prefix, _ := filepath.Rel(whole.Name, inner.Name) // One lies in the other.
	prefix = strings.TrimPrefix(filepath.ToSlash(prefix)+"/", "./")
	images, err := s.findImages(ctx, inner, o)
	if err != nil {
		return nil, err
	}
	if o.oldLayout {
		tables = nil
	}
	if len(images) == 0 {
		return readPixelTables(ctx, whole, tables, o)
	}
	byFolders := new(source)
	foldersErr := byFolders.labelByFolders(inner.Name, images, o)
	grouped, err := s.labelByTables(whole, tables, newImageIndex(prefix, images, len(tables) > 0), byFolders.items, o)
	if err != nil {
		return nil, err
	}
	if s.items == nil {
		if foldersErr != nil {
			return nil, foldersErr
		}
		s.items, s.Notes, s.relaid = byFolders.items, append(s.Notes, byFolders.Notes...), s.relaid || byFolders.relaid
	}
	if !grouped && !o.oldLayout {
		if err := s.groupByNames(o.Group); err != nil {
			return nil, err
		}
	}
	return s, s.decodeFiles(ctx, inner, o)
}

// findImages returns the paths of the files that are named like images or start like them.
func (s *source) findImages(ctx context.Context, files *store.Store, o Options) (images []string, err error) {
	found := make([]bool, len(files.Paths))
	err = parallel.Until(ctx, len(found), func(i int) {
		open := func() (*store.File, error) { return files.Open(files.Paths[i]) }
		found[i] = isImage(files.Paths[i]) || !o.oldLayout && startsLikeImage(open)
	})
	var others []string
	for i, name := range files.Paths {
		if found[i] {
			images, s.relaid = append(images, name), s.relaid || !isImage(name)
		} else if strings.Contains(name, "/") && !isTable(name) {
			others = append(others, name)
		}
	}
	if len(others) > 0 {
		s.note("left out, as they are not images: %s", phrase.Some(others))
	}
	return images, err
}
