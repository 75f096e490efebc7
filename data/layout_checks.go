package data

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/nasgpu/nasgpu/internal/phrase"
)

// This file recognises folders that look like classes and are not.

// stem returns a path without its extension.
func stem(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }

// subfolders returns the folders inside each top folder that hold images.
func subfolders(images []placed) map[string]map[string]bool {
	inside := map[string]map[string]bool{}
	for _, p := range images {
		if len(p.rest) > 1 && inside[p.rest[0]] == nil {
			inside[p.rest[0]] = map[string]bool{}
		}
		if len(p.rest) > 2 {
			inside[p.rest[0]][p.rest[1]] = true
		}
	}
	return inside
}

// dropNestedCopy leaves out a top folder that holds the others over again, as an archive unpacked inside itself does.
func (s *source) dropNestedCopy(images []placed) ([]placed, error) {
	inside := subfolders(images)
	for _, top := range slices.Sorted(maps.Keys(inside)) {
		repeated := 0
		for name := range inside[top] {
			if name != top && inside[name] != nil && !inside[name][top] {
				repeated++
			}
		}
		if repeated < 2 || 2*repeated <= len(inside[top]) {
			continue
		}
		outside := map[string]bool{}
		for _, p := range images {
			outside[fmt.Sprint(p.role, p.rest)] = true
		}
		within := func(p placed) bool { return len(p.rest) > 1 && p.rest[0] == top }
		isNew := func(p placed) bool { return within(p) && !outside[fmt.Sprint(p.role, p.rest[1:])] }
		if _, isSplit := nameRole(top); isSplit {
			continue // splitFolders says what is wrong with it.
		} else if i := slices.IndexFunc(images, isNew); i >= 0 {
			return nil, fmt.Errorf("%s holds the folders beside it over again, but with other files, such as %s; "+
				"merge the two or move one away, or give --label folder if it is a class", top, images[i].path)
		}
		s.relaid = true
		images = s.leaveOut(images, top+" is a second copy of the folders beside it", within)
	}
	return images, nil
}

var (
	// storageName matches folders that only hold files, such as images_001, part2 and 100CANON.
	storageName = regexp.MustCompile(
		`(?i)(^|[ ._-])(images?|imgs?|photos|part|batch|shard|chunk|folder|fold)[ ._-]*\d+$|^1\d\d[a-z_]{5}$`,
	)
	// datedName matches folders that divide a class by time or by storage.
	datedName = regexp.MustCompile(`^(19|20)\d\d([ ._-]?\d\d){0,2}$`)
	// maskWord matches the names of annotations.
	maskWord = `(masks?|labels?|gt|ground[ _-]?truths?|seg|segs|segmentations?|annotations?)`
	maskName = regexp.MustCompile(`(?i)(^|[ ._-])` + maskWord + `$`)
	// maskFile matches NAME_mask and NAME_mask_1, without an extension.
	maskFile  = regexp.MustCompile(`(?i)^(.+?)[ ._-]` + maskWord + `([ ._-]?\d+)?$`)
	imageName = regexp.MustCompile(`(?i)^(images?|imgs?)$`)
)

// checkClassFolders refuses top folders that are more likely something else than classes.
func checkClassFolders(images []placed) error {
	inside := subfolders(images)
	tops := slices.Sorted(maps.Keys(inside))
	if len(tops) < 2 {
		return nil
	}
	var shared []string
	for name := range inside[tops[0]] {
		everywhere := !slices.ContainsFunc(tops, func(top string) bool { return !inside[top][name] })
		if everywhere && !datedName.MatchString(name) && !maskName.MatchString(name) && !storageName.MatchString(name) {
			shared = append(shared, name)
		}
	}
	slices.Sort(shared)
	switch {
	case slices.ContainsFunc(tops, imageName.MatchString) && slices.ContainsFunc(tops, maskName.MatchString):
		return fmt.Errorf("its folders (%s) are images and their masks, not classes; give the images' own folder, "+
			"or --label folder if they are classes", phrase.Some(tops))
	case len(shared) > 1:
		return fmt.Errorf("each of its folders (%s) holds the same subfolders (%s), so either could be the classes; "+
			"give one folder's own path if they are versions of one set, or say --label subfolder or --label folder",
			phrase.Some(tops), phrase.Some(shared))
	case !slices.ContainsFunc(tops, func(top string) bool { return !storageName.MatchString(top) }):
		return fmt.Errorf("its folders (%s) are named like storage, not classes; put a table of file names and labels "+
			"beside them, or give --label folder if they are classes", phrase.Some(tops))
	}
	return nil
}

// dropMasks leaves out annotations that lie inside a class:
// CLASS/masks/1.png beside other images, or 1_mask.png beside 1.png.
func (s *source) dropMasks(images []placed) []placed {
	inMasks := func(p placed) bool { return slices.ContainsFunc(p.rest[:len(p.rest)-1], maskName.MatchString) }
	suffixed := func(p placed) []string {
		if name := stem(p.rest[len(p.rest)-1]); strings.ContainsAny(name, "mMlLgGsSaA") { // which spares most names
			return maskFile.FindStringSubmatch(name)
		}
		return nil
	}
	if !slices.ContainsFunc(images, func(p placed) bool { return inMasks(p) || suffixed(p) != nil }) {
		return images
	}
	pictures := map[string]bool{}
	key := func(p placed, name string) string { return fmt.Sprint(p.role, "/", p.class, "/", name) }
	for _, p := range images {
		if !inMasks(p) {
			pictures[key(p, stem(path.Base(p.path)))], pictures[key(p, "")] = true, true
		}
	}
	kept := s.leaveOut(images, "they are masks of other images", func(p placed) bool {
		match := suffixed(p)
		return inMasks(p) && pictures[key(p, "")] || match != nil && pictures[key(p, match[1])]
	})
	s.relaid = s.relaid || len(kept) < len(images)
	return kept
}
