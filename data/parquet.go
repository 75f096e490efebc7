package data

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/nasgpu/nasgpu/data/internal/store"
	"github.com/nasgpu/nasgpu/data/table"
	"github.com/nasgpu/nasgpu/internal/phrase"
)

// readParquet reads an image set as Hugging Face stores it: shards with a column of image files and one of labels.
func readParquet(ctx context.Context, files *store.Store, shards []string, o Options) (*source, error) {
	s, spool := new(source), new(store.Spool)
	defer spool.Close()
	var folders [roles]string
	for _, name := range shards {
		r, _ := pathRole(name)
		if folders[r] != "" && folders[r] != path.Dir(name) {
			return nil, fmt.Errorf("%s and %s hold different sets of Parquet files; give the path of one",
				folders[r], path.Dir(name))
		}
		folders[r] = path.Dir(name)
		err := withShard(files, name, func(sh shard) error {
			items, err := sh.items(ctx, spool, name, r, o)
			labelled := slices.DeleteFunc(items, func(it item) bool { return it.class == "" })
			if len(labelled) < len(items) {
				s.note("left out, as they have no labels: %d images of %s", len(items)-len(labelled), name)
			}
			s.items = append(s.items, labelled...)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if len(s.items) == 0 {
		return nil, errors.New("none of its images has a label")
	}
	return s, s.decodeFiles(ctx, files, o)
}

// A shard is an open Parquet file.
type shard struct {
	*parquet.File
	stamp string
}

func withShard(files *store.Store, name string, use func(shard) error) error {
	return files.With(name, func(f *store.File) (err error) {
		defer func() {
			if fault := recover(); fault != nil {
				err = fmt.Errorf("the Parquet file is damaged (%v)", fault)
			}
		}()
		at, err := f.At()
		if err != nil {
			return err
		}
		file, err := parquet.OpenFile(at, f.Size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
		if err != nil {
			return fmt.Errorf("not a Parquet file, or one that is cut short or still a Git LFS pointer (%w)", err)
		}
		return use(shard{file, f.Stamp()})
	})
}

// each gives visit a column's value in each row.
func (sh shard) each(ctx context.Context, column *parquet.Column, visit func(row int, v parquet.Value) error) error {
	row, values := 0, make([]parquet.Value, 64)
	for _, rows := range sh.RowGroups() {
		reader := parquet.NewColumnChunkValueReader(rows.ColumnChunks()[column.Index()])
		var err error
		for err == nil && ctx.Err() == nil {
			n, end := reader.ReadValues(values)
			for i := 0; i < n && err == nil; i, row = i+1, row+1 {
				err = visit(row, values[i])
			}
			err = errors.Join(err, end)
		}
		_ = reader.Close() // Nothing was written.
		if !errors.Is(err, io.EOF) || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
	}
	return nil
}

// images moves the image files to the spool.
func (sh shard) images(ctx context.Context, spool *store.Spool, name string) (items []item, err error) {
	var found []*parquet.Column
	for _, c := range sh.Root().Columns() {
		if content := c.Column("bytes"); content != nil && content.Leaf() && content.MaxRepetitionLevel() == 0 {
			found = append(found, content)
		} else if c.Leaf() && c.Type().Kind() == parquet.ByteArray && c.Type().LogicalType() == nil {
			found = append(found, c)
		}
	}
	if len(found) > 1 {
		found = slices.DeleteFunc(found, func(c *parquet.Column) bool { return !imageName.MatchString(c.Path()[0]) })
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("it needs one column of image files, such as image, but has %s", phrase.Some(sh.names()))
	}
	err = sh.each(ctx, found[0], func(row int, v parquet.Value) error {
		open, err := spool.Add(bytes.NewReader(v.ByteArray()), int64(len(v.ByteArray())))
		items = append(items, item{path: fmt.Sprintf("%s[%d]", name, row), open: func() (*store.File, error) {
			f, _ := open() // A spool's files always open.
			f.Stamp = store.Within(sh.stamp, strconv.Itoa(row))
			return f, nil
		}})
		return err
	})
	return items, err
}

func (sh shard) names() (names []string) {
	for _, c := range sh.Root().Columns() {
		names = append(names, c.Name())
	}
	return names
}

// column returns the plain column with the first of some names that the file has, or nil.
func (sh shard) column(names ...string) *parquet.Column {
	for _, name := range names {
		for _, c := range sh.Root().Columns() {
			if c.Leaf() && !c.Repeated() && table.SameName(c.Name(), name) {
				return c
			}
		}
	}
	return nil
}

// classNames returns the names that Hugging Face gives to the numbers in each column of classes.
func (sh shard) classNames() map[string][]string {
	var described struct {
		Info struct{ Features map[string]json.RawMessage }
	}
	text, _ := sh.Lookup("huggingface")
	_ = json.Unmarshal([]byte(text), &described) // Without it, the numbers are the names.
	names := map[string][]string{}
	for column, feature := range described.Info.Features {
		var class struct{ Names []string }
		if json.Unmarshal(feature, &class) == nil && class.Names != nil {
			names[column] = class.Names
		}
	}
	return names
}

// items returns every row. One without a label has no class.
func (sh shard) items(ctx context.Context, spool *store.Spool, name string, r role, o Options) ([]item, error) {
	named, wanted := sh.classNames(), append(slices.Concat(labelNames...), "fine label")
	if len(named) == 1 {
		for column := range named {
			wanted = append(wanted, column)
		}
	}
	if o.Label != "" {
		wanted = []string{o.Label}
	}
	labels, groups := sh.column(wanted...), sh.column(groupNames...)
	if labels == nil && r != testRole {
		return nil, fmt.Errorf("%w; say --label with one of: %s", table.ErrWhichLabel, strings.Join(sh.names(), ", "))
	}
	if o.Group != "" {
		if groups = sh.column(o.Group); groups == nil {
			return nil, fmt.Errorf("--group %q is not one of its columns: %s", o.Group, strings.Join(sh.names(), ", "))
		}
	}
	items, err := sh.images(ctx, spool, name)
	if err == nil && labels != nil {
		names := named[labels.Name()]
		err = sh.each(ctx, labels, func(row int, v parquet.Value) error {
			n, notWhole := strconv.Atoi(v.String())
			switch it := &items[row]; {
			case v.IsNull() || n == -1 && (names != nil || r == testRole): // as in a competition's test split
			case notWhole == nil && n >= 0 && n < len(names):
				it.role, it.class = r, names[n]
			default:
				it.role, it.class = r, v.String()
			}
			return nil
		})
	}
	if err == nil && groups != nil {
		err = sh.each(ctx, groups, func(row int, v parquet.Value) error {
			if !v.IsNull() {
				items[row].group = v.String()
			}
			return nil
		})
	}
	return items, err
}
