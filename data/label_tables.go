package data

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/nasgpu/nasgpu/data/internal/store"
	"github.com/nasgpu/nasgpu/data/table"
	"github.com/nasgpu/nasgpu/internal/phrase"
)

// A listing is a table that names image files.
type listing struct {
	name   string
	table  *table.Table
	files  *table.Column
	groups *table.Column      // may be nil
	roleOf func(row int) role // likewise
	labels *labelling         // likewise
	fault  error              // why it has no labels
}

func openListing(files *store.Store, name string, index imageIndex, o Options) (*listing, error) {
	t, err := openTable(files, name)
	if err != nil {
		return nil, err
	}
	l := &listing{name: name, table: t, files: index.fileColumn(t), groups: findGroups(t, o.Group)}
	if l.files == nil {
		return nil, nil
	}
	var splits *table.Column
	l.roleOf, splits = rowRoles(t)
	if o.Label != ByFolder && o.Label != BySubfolder || len(t.Named(o.Label)) > 0 {
		if l.labels, l.fault = findLabels(t, except(t.Columns, l.files, l.groups, splits), o.Label); l.fault != nil {
			l.fault = fmt.Errorf("%s: %w", name, l.fault)
		}
	}
	return l, nil
}

// each gives visit every row that names an image, with its split if the table says one.
// It returns the other rows' names.
func (l *listing) each(
	index imageIndex,
	visit func(row, image int, r role, hasRole bool) error,
) (missing []string, err error) {
	r, hasRole := pathRole(l.name)
	for row := range l.table.Len() {
		if l.roleOf != nil {
			r, hasRole = l.roleOf(row), true
		}
		cell := l.files.Cell(row)
		switch found := index.narrow(index.find(cell), path.Dir(l.name), r, hasRole); len(found) {
		case 0:
			missing = append(missing, cell)
		case 1:
			err = visit(row, found[0], r, hasRole)
		default:
			err = fmt.Errorf("%q could be %s or %s; write its folder too",
				cell, index.paths[found[0]], index.paths[found[1]])
		}
		if err != nil {
			return nil, fmt.Errorf("%s: line %d: %w", l.name, l.table.Line(row), err)
		}
	}
	return missing, nil
}

// agreesWith reports whether some column divides the images just as their folders do.
func (l *listing) agreesWith(index imageIndex, folders map[string]*item) bool {
	for _, c := range except(l.table.Columns, l.files) {
		classOf, valueOf := map[string]string{}, map[string]string{}
		_, err := l.each(index, func(row, image int, _ role, _ bool) error {
			it, value := folders[index.paths[image]], c.Cell(row)
			if it == nil {
				return nil
			}
			if _, seen := classOf[value]; !seen && valueOf[it.class] == "" {
				classOf[value], valueOf[it.class] = it.class, value
			}
			if classOf[value] != it.class {
				return errors.ErrUnsupported
			}
			return nil
		})
		if err == nil && len(classOf) > 0 {
			return true
		}
	}
	return false
}

// labelByTables makes the source's items from tables of file names and labels. It makes none if
// the folders are to give the labels; it then adds any groups to those items. It reports whether a column gave groups.
func (s *source) labelByTables(
	files *store.Store,
	tables []string,
	index imageIndex,
	byFolders []item,
	o Options,
) (grouped bool, err error) {
	folders, classes := map[string]*item{}, map[string]bool{}
	for i := 0; len(tables) > 0 && i < len(byFolders); i++ {
		folders[byFolders[i].path], classes[byFolders[i].class] = &byFolders[i], true
	}
	var listings, labelled []*listing
	var fault error
	for _, name := range tables {
		l, err := openListing(files, name, index, o)
		if err != nil {
			s.note("could not be read for labels: %v", err)
		}
		if l == nil {
			s.idle = append(s.idle, name)
			continue
		}
		listings = append(listings, l)
		unsure := l.fault != nil || l.labels != nil && l.labels.guessed
		switch {
		case len(classes) > 1 && o.Label == "" && l.roleOf == nil && l.agreesWith(index, folders):
		case len(classes) > 1 && o.Label == "" && unsure:
			fault = fmt.Errorf(
				"the classes could be the folders or a column of %s (%s); say --label folder or --label COLUMN", name,
				phrase.Some(columnNames(except(l.table.Columns, l.files))),
			)
		case l.labels != nil:
			labelled = append(labelled, l)
		case l.fault != nil:
			fault = l.fault
		}
	}
	items := folders
	switch {
	case len(labelled) > 0:
		if items, err = s.takeListed(labelled, index); err != nil {
			return false, err
		}
	case fault != nil:
		return false, fault
	case o.Label != "" && o.Label != ByFolder && o.Label != BySubfolder:
		return false, fmt.Errorf("--label %q needs a table that names the images, but there is none", o.Label)
	}
	for _, l := range listings {
		if l.groups == nil {
			continue
		}
		grouped, s.relaid = true, true
		s.note("images that agree in %v of %s stay in one split", l.groups, l.name)
		if _, err := l.each(index, func(row, image int, _ role, _ bool) error {
			if it := items[index.paths[image]]; it != nil {
				it.group = l.groups.Cell(row)
			}
			return nil
		}); err != nil {
			return false, err
		}
	}
	for i := 0; len(labelled) > 0 && i < len(index.paths); i++ {
		if it := items[index.paths[i]]; it != nil {
			s.items = append(s.items, *it)
		}
	}
	return grouped, nil
}

func columnNames(columns []*table.Column) (names []string) {
	for _, c := range columns {
		names = append(names, c.String())
	}
	return names
}

// takeListed returns the items that some tables label, by path.
func (s *source) takeListed(listings []*listing, index imageIndex) (map[string]*item, error) {
	items := map[string]*item{}
	for _, l := range listings {
		missing, err := l.each(index, func(row, image int, r role, hasRole bool) error {
			name, class := index.paths[image], l.labels.of(row)
			if top, _, nested := strings.Cut(name, "/"); !hasRole && nested {
				r, _ = nameRole(top)
			}
			switch it := items[name]; {
			case class == "":
			case it == nil:
				items[name] = &item{path: name, role: r, class: class}
			case it.class != class:
				return fmt.Errorf("%s is labelled both %q and %q, but an image has one class", name, it.class, class)
			default:
				it.role = max(it.role, r)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		s.note("the labels are from %s: %s", l.name, l.labels.name)
		if len(missing) > 0 {
			s.note("%s names images that are not there: %s", l.name, phrase.Some(missing))
		}
	}
	if len(items) == 0 {
		return nil, fmt.Errorf("%s has no label for any of the images", listings[0].name)
	}
	if others := only(index.paths, func(name string) bool { return items[name] == nil }); len(others) > 0 {
		s.note("left out, as no table labels them: %s", phrase.Some(others))
	}
	s.relaid = true
	return items, nil
}
