package data

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/nasgpu/nasgpu/internal/phrase"
)

// A placed is an image whose path is being read, from the top down.
type placed struct {
	item
	rest []string // the folders that have not been given a meaning yet, and the file's name
}

func place(paths []string) []placed {
	images := make([]placed, len(paths))
	for i, path := range paths {
		images[i] = placed{item{path: path}, strings.Split(path, "/")}
	}
	return images
}

// leaveOut drops some images, with a note that says why.
func (s *source) leaveOut(images []placed, why string, drop func(placed) bool) []placed {
	var dropped []string
	images = slices.DeleteFunc(images, func(p placed) bool {
		if drop(p) {
			dropped = append(dropped, p.path)
			return true
		}
		return false
	})
	if len(dropped) > 0 {
		s.note("left out, as %s: %s", why, phrase.Some(dropped))
	}
	return images
}

// labelByFolders finds the images' splits and classes in their paths, inside a folder called dir.
func (s *source) labelByFolders(dir string, paths []string, o Options) (err error) {
	images, checked := place(paths), !o.oldLayout && o.Label != ByFolder
	if checked {
		if images, err = s.dropNestedCopy(images); err != nil {
			return err
		}
	}
	if !o.oldLayout && s.splitsInsideClasses(images) {
		images = s.leaveOut(images, "they are in no split's folder", func(p placed) bool { return p.class == "" })
	} else {
		if err := takeSplits(images); err != nil {
			return err
		}
		classDepth := map[bool]int{true: 1}[o.Label == BySubfolder]
		images = s.leaveOut(images, "they are in no class's folder",
			func(p placed) bool { return len(p.rest) < classDepth+2 })
		if len(images) == 0 {
			return fmt.Errorf("its images have no labels; move them into a folder per class, such as %s/CLASS/%s, "+
				"or put a table of file names and labels beside them", dir, paths[0])
		}
		if images, err = s.takeClasses(images, classDepth, checked); err != nil {
			return err
		}
	}
	if checked {
		images = s.dropMasks(images)
	}
	for _, p := range images {
		s.items = append(s.items, p.item)
	}
	return nil
}

// takeSplits gives the images their roles, if the top folders are splits. One outside them gets no rest.
func takeSplits(images []placed) error {
	splits, err := splitFolders(images)
	for i := 0; splits != nil && i < len(images); i++ {
		p := &images[i]
		var isSplit bool
		if p.role, isSplit = splits[p.rest[0]]; !isSplit {
			p.rest = nil
		} else if len(p.rest) > 3 && p.rest[1] == p.rest[0] { // train/train/CLASS
			p.rest = p.rest[2:]
		} else {
			p.rest = p.rest[1:]
		}
	}
	return err
}

// splitFolders returns the top folders that are splits, or nil if the top folders are classes.
// A folder called train is a split if it has subfolders, and otherwise a class, as among vehicles.
func splitFolders(images []placed) (map[string]role, error) {
	var tops []string
	nested := map[string]bool{}
	for _, p := range images {
		if len(p.rest) > 1 {
			top := p.rest[0]
			if _, seen := nested[top]; !seen {
				tops = append(tops, top)
			}
			nested[top] = nested[top] || len(p.rest) > 2
		}
	}
	splits := map[string]role{}
	var named [roles]bool
	var filled []string
	for _, top := range tops {
		if r, ok := nameRole(top); ok {
			splits[top], named[r] = r, true
			if nested[top] {
				filled = append(filled, top)
			}
		}
	}
	all, several := len(splits) == len(tops), named[trainRole] && (named[valRole] || named[testRole])
	switch {
	case len(filled) == 0 && all && several:
		return nil, fmt.Errorf("the images in %s have no labels; move them into a folder per class, such as %s/CLASS, "+
			"or put a table of file names and labels beside them", phrase.Some(tops), tops[0])
	case len(filled) == 0:
		return nil, nil
	case all || several:
		return splits, nil
	}
	others := slices.DeleteFunc(tops, func(top string) bool { return top == filled[0] })
	return nil, fmt.Errorf("%s could be a split or a class, beside the other folders (%s); "+
		"give its own path if it is the data, or rename it if it is a class", filled[0], phrase.Some(others))
}

// splitsInsideClasses recognises CLASS/train and CLASS/test.
// If so, it gives the images in those their roles and classes.
func (s *source) splitsInsideClasses(images []placed) bool {
	trained, held := map[string]bool{}, false // by top folder
	for _, p := range images {
		if len(p.rest) > 1 {
			r, isSplit := nameRole(p.rest[1])
			isSplit = isSplit && len(p.rest) > 2
			trained[p.rest[0]] = trained[p.rest[0]] || isSplit && r == trainRole
			held = held || isSplit && r != trainRole
		}
	}
	for top, hasTrain := range trained { // In train/train and test/train, the second is a vehicle.
		_, isSplit := nameRole(top)
		held = held && hasTrain && !isSplit
	}
	if !held || len(trained) < 2 {
		return false
	}
	for i := range images {
		if p := &images[i]; len(p.rest) > 2 {
			if r, isSplit := nameRole(p.rest[1]); isSplit {
				p.role, p.class, p.rest = r, p.rest[0], p.rest[2:]
			}
		}
	}
	s.relaid = true
	return true
}

// takeClasses names each image's class after its folder at a depth.
func (s *source) takeClasses(images []placed, depth int, checked bool) (_ []placed, err error) {
	if checked && depth == 0 {
		if images, err = s.dropNestedCopy(images); err != nil {
			return nil, err
		}
		if err := checkClassFolders(images); err != nil {
			return nil, err
		}
	}
	for i := range images {
		p := &images[i]
		if depth > 0 { // Versions of one picture have one name.
			p.group = stem(strings.Join(p.rest[depth:], "/"))
		}
		p.class, p.rest = p.rest[depth], p.rest[depth+1:]
	}
	return images, nil
}

// foldClass hides the differences between spellings of one class: letter case, and macOS's separate accents.
func foldClass(name string) string { return strings.ToLower(norm.NFC.String(name)) }

// matchClasses gives held-out images the spelling of the training classes,
// and leaves out a split that shares no class with training, such as test/unlabelled.
func (s *source) matchClasses() {
	trained, spelling := map[string]bool{}, map[string]string{}
	var shares [roles]bool
	for i := range s.items {
		it := &s.items[i]
		if it.role == trainRole && !trained[it.class] {
			trained[it.class], spelling[foldClass(it.class)] = true, it.class
		} else if !trained[it.class] {
			if known, ok := spelling[foldClass(it.class)]; ok {
				it.class = known
			}
		}
		shares[it.role] = shares[it.role] || trained[it.class] || len(trained) == 0
	}
	var unknown []string
	s.items = slices.DeleteFunc(s.items, func(it item) bool {
		if !shares[it.role] {
			unknown = append(unknown, it.path)
		}
		return !shares[it.role]
	})
	if len(unknown) > 0 {
		s.note("left out, as their split has none of the training classes: %s", phrase.Some(unknown))
	}
}

var errNoImages = errors.New("it holds no JPEG, PNG, WebP, BMP, TIFF or GIF images, " +
	"and no .npz, .npy, Parquet, IDX or CIFAR files or table of pixels")
