package data

import (
	"path"
	"slices"
	"strings"

	"github.com/nasgpu/nasgpu/data/table"
)

// An imageIndex finds the images that a table's cells name: with or without folders, an extension or leading zeros,
// in any letter case, and by a path from another machine.
type imageIndex struct {
	prefix string // from the tables' top folder to the images'
	paths  []string
	byTail map[string][]int
}

func newImageIndex(prefix string, paths []string, needed bool) imageIndex {
	x := imageIndex{prefix, paths, map[string][]int{}}
	for i := 0; needed && i < len(paths); i++ {
		for _, tail := range tails(prefix + paths[i]) {
			x.byTail[tail] = append(x.byTail[tail], i)
		}
	}
	return x
}

// tails returns the ways to end a path, the longest first, each with and then without its extension.
func tails(name string) (all []string) {
	name = path.Clean(foldClass(strings.ReplaceAll(name, `\`, "/")))
	for more := true; more; _, name, more = strings.Cut(name, "/") {
		bare := name
		if isImage(name) {
			all, bare = append(all, name), stem(name)
		}
		if strings.Trim(bare, "0123456789") == "" && bare != "" {
			bare = "0" + strings.TrimLeft(bare, "0")
		}
		all = append(all, bare)
	}
	return all
}

// find returns the images that end most like a cell.
func (x imageIndex) find(cell string) []int {
	for _, tail := range tails(cell) {
		if found := x.byTail[tail]; cell != "" && found != nil {
			return found
		}
	}
	return nil
}

// narrow prefers, among images of one name, those under a table's folder and then those of a split.
func (x imageIndex) narrow(found []int, folder string, r role, hasRole bool) []int {
	for _, prefer := range []func(image string) bool{
		func(image string) bool { return strings.HasPrefix(image, folder+"/") },
		func(image string) bool {
			own, named := pathRole(path.Dir(image))
			return hasRole && named && own == r
		},
	} {
		if len(found) < 2 {
			break
		}
		if kept := slices.DeleteFunc(slices.Clone(found),
			func(i int) bool { return !prefer(x.prefix + x.paths[i]) }); len(kept) > 0 {
			found = kept
		}
	}
	return found
}

// fileColumn returns the column that names the most images, or nil if none names half of its rows or of the images.
// Where a column of row numbers does as well as another, the other is meant.
func (x imageIndex) fileColumn(t *table.Table) (best *table.Column) {
	most := 0.0
	for _, c := range t.Columns {
		const tried = 1000
		named, rows := map[int]bool{}, 0
		for row := range t.Len() {
			if found := x.find(c.Cell(row)); found != nil {
				named[found[0]] = true
				rows++
			} else if row > tried && rows == 0 && t.Len() < 2*len(x.paths) {
				break
			}
		}
		score := float64(len(named))
		if c.Numeric() {
			score *= 0.9
		}
		if c.Name == "" && t.Header || table.SameName(c.Name, "index") || strings.HasPrefix(c.Name, "Unnamed") {
			score *= 0.5
		}
		// A column of classes such as 0 and 1 also matches files, but only a few.
		enough := 2*len(named) >= min(t.Len(), len(x.paths)) || 2*rows >= t.Len() && !c.Numeric()
		if enough && score > most {
			best, most = c, score
		}
	}
	return best
}
