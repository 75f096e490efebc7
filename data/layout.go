package data

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/nasgpu/nasgpu/data/phrase"
)

// An entry is an image file with its place in the data.
type entry struct {
	path  string // inside the data's folder
	role  role
	class string
}

// words splits a name into its runs of letters and digits, in lower case.
func words(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// folderRole recognises a split's folder: Train, valid, test_set, testset, seg_train.
func folderRole(name string) (role, bool) {
	for _, word := range words(name) {
		for _, suffix := range []string{"dataset", "set", "data", "images"} {
			word = strings.TrimSuffix(word, suffix)
		}
		if r, ok := roleWord(word); ok {
			return r, true
		}
	}
	return trainRole, false
}

// survey lists the images under dir in order of role, and notes what it passes over.
func (s *source) survey(dir string) ([]entry, error) {
	var paths, others []string
	walk(dir, nil, func(path string, err error) bool {
		rel, _ := filepath.Rel(dir, path) // path begins with dir
		switch rel = filepath.ToSlash(rel); {
		case err != nil:
			s.Unreadable = append(s.Unreadable, fmt.Sprintf("%s: %v", path, err))
		case isImage(rel):
			paths = append(paths, rel)
		case strings.Contains(rel, "/"):
			others = append(others, rel)
		}
		return true
	})
	if len(paths) == 0 {
		return nil, errors.New("it holds no JPEG, PNG, WebP, BMP, TIFF or GIF images, and no .npz, .npy, IDX or CIFAR-10 files")
	}
	splits, err := splitFolders(paths)
	if err != nil {
		return nil, err
	}
	var entries []entry
	var loose []string
	for _, path := range paths {
		e, parts := entry{path: path}, strings.Split(path, "/")
		if splits != nil {
			var isSplit bool
			if e.role, isSplit = splits[parts[0]]; !isSplit {
				parts = nil
			} else if len(parts) > 3 && parts[1] == parts[0] { // train/train/CLASS
				parts = parts[2:]
			} else {
				parts = parts[1:]
			}
		}
		if len(parts) < 2 {
			loose = append(loose, path)
			continue
		}
		e.class = parts[0]
		entries = append(entries, e)
	}
	if len(entries) == 0 {
		return nil, fmt.Errorf("its images have no labels; move them into a folder per class, such as %s", filepath.Join(dir, "CLASS", paths[0]))
	}
	if len(loose) > 0 {
		s.note("left out, as they are in no class's folder: %s", phrase.Some(loose))
	}
	if len(others) > 0 {
		s.note("left out, as they are not named like images: %s", phrase.Some(others))
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return int(a.role - b.role) })
	return s.matchClasses(entries), nil
}

// splitFolders returns the top folders that are splits, or nil if the top folders are classes.
// A folder called train is a split if it has subfolders, and otherwise a class, as among vehicles.
func splitFolders(paths []string) (map[string]role, error) {
	var tops []string
	nested := map[string]bool{}
	for _, path := range paths {
		if top, rest, ok := strings.Cut(path, "/"); ok {
			if _, seen := nested[top]; !seen {
				tops = append(tops, top)
			}
			nested[top] = nested[top] || strings.Contains(rest, "/")
		}
	}
	splits := map[string]role{}
	var named [roles]bool
	var filled []string
	for _, top := range tops {
		if r, ok := folderRole(top); ok {
			splits[top], named[r] = r, true
			if nested[top] {
				filled = append(filled, top)
			}
		}
	}
	all, several := len(splits) == len(tops), named[trainRole] && (named[valRole] || named[testRole])
	switch {
	case len(filled) == 0 && all && several:
		return nil, fmt.Errorf("the images in %s have no labels; move them into a folder per class, such as %s/CLASS", phrase.Some(tops), tops[0])
	case len(filled) == 0:
		return nil, nil
	case all || several:
		return splits, nil
	}
	return nil, fmt.Errorf("%s could be a split or a class, beside the other folders (%s); give its own path if it is the data, or rename it if it is a class",
		filled[0], phrase.Some(slices.DeleteFunc(tops, func(top string) bool { return top == filled[0] })))
}

// foldClass hides the differences between spellings of one class: letter case, and macOS's separate accents.
func foldClass(name string) string { return strings.ToLower(norm.NFC.String(name)) }

// matchClasses gives held-out images the spelling of the training classes,
// and leaves out a split that shares no class with training, such as test/unlabelled.
func (s *source) matchClasses(entries []entry) []entry {
	trained, spelling := map[string]bool{}, map[string]string{}
	var shares [roles]bool
	for i, e := range entries {
		folded := foldClass(e.class)
		if e.role == trainRole {
			trained[e.class], spelling[folded] = true, e.class
		} else if known, ok := spelling[folded]; ok && !trained[e.class] {
			entries[i].class = known
		}
		shares[e.role] = shares[e.role] || trained[entries[i].class] || len(trained) == 0
	}
	var unknown []string
	entries = slices.DeleteFunc(entries, func(e entry) bool {
		if !shares[e.role] {
			unknown = append(unknown, e.path)
		}
		return !shares[e.role]
	})
	if len(unknown) > 0 {
		s.note("left out, as their split has none of the training classes: %s", phrase.Some(unknown))
	}
	return entries
}
