package data

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A CIFAR-10 record is a label and then the red, green and blue planes of a 32x32 image.
const (
	cifarPlane  = 32 * 32
	cifarRecord = 1 + 3*cifarPlane
	cifarNames  = "batches.meta.txt"
	// cifarMaxBytes bounds what is read of one archive or folder: over twenty times CIFAR-10.
	cifarMaxBytes = 4 << 30
)

// batchName also matches the Python version's files, so that they get their own message.
var batchName = regexp.MustCompile(`^(data_batch_\d+|test_batch)(\.bin)?$`)

func isBatch(name string) bool { return batchName.MatchString(name) }

func isTarball(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, ".tar.gz") || strings.HasSuffix(name, ".tgz")
}

// cifarFiles are the contents of the batches and the list of classes, by name.
type cifarFiles struct {
	contents map[string][]byte
	size     int64
}

func (c *cifarFiles) add(name string, r io.Reader, size int64) error {
	if name = strings.ToLower(name); !isBatch(name) && name != cifarNames {
		return nil
	}
	if isBatch(name) && !strings.HasSuffix(name, ".bin") {
		return errors.New("this is CIFAR-10's Python version; use its binary version, or the name cifar10")
	}
	if size > cifarMaxBytes-c.size {
		return fmt.Errorf("the batches are over the limit of %d GiB", cifarMaxBytes>>30)
	}
	c.size += size
	c.contents[name] = make([]byte, size)
	return readAll(r, c.contents[name])
}

func readCIFARFolder(ctx context.Context, dir string, files []string, o Options) (*source, error) {
	c := cifarFiles{contents: map[string][]byte{}}
	for _, name := range files {
		if err := withFile(os.DirFS(dir), name, func(r *bufio.Reader, size int64) error { return c.add(name, r, size) }); err != nil {
			return nil, err
		}
	}
	return c.source(ctx, o)
}

func readCIFARArchive(ctx context.Context, file string, o Options) (*source, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer f.Close()
	unzipped, err := gzip.NewReader(bufio.NewReaderSize(f, 1<<16))
	if err != nil {
		return nil, cutShort(err)
	}
	c, archive := cifarFiles{contents: map[string][]byte{}}, tar.NewReader(unzipped)
	for {
		member, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err = errors.Join(ctx.Err(), cutShort(err)); err != nil {
			return nil, err
		}
		if err := c.add(path.Base(member.Name), archive, member.Size); err != nil {
			return nil, fmt.Errorf("%s: %w", member.Name, err)
		}
	}
	if _, err := io.Copy(io.Discard, unzipped); err != nil { // gzip's checksum comes last
		return nil, cutShort(err)
	}
	if len(c.contents) == 0 {
		return nil, errors.New("the archive holds no CIFAR-10 batches; unpack it and give the folder")
	}
	return c.source(ctx, o)
}

func (c *cifarFiles) source(ctx context.Context, o Options) (*source, error) {
	classes := strings.Fields(string(c.contents[cifarNames]))
	if len(classes) == 0 {
		classes = []string{"airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"}
	}
	delete(c.contents, cifarNames)
	var arrays [roles]array
	var records [roles][][]byte
	for _, name := range slices.Sorted(maps.Keys(c.contents)) {
		r, batch := trainRole, c.contents[name]
		if strings.HasPrefix(name, "test") {
			r = testRole
		}
		if len(batch) == 0 || len(batch)%cifarRecord != 0 {
			return nil, fmt.Errorf("%s: %d bytes are not whole records of %d; copy or download it again", name, len(batch), cifarRecord)
		}
		for at := 0; at < len(batch); at += cifarRecord {
			if int(batch[at]) >= len(classes) {
				return nil, fmt.Errorf("%s: record %d has label %d, but there are %d classes", name, at/cifarRecord, batch[at], len(classes))
			}
			arrays[r].names = append(arrays[r].names, classes[batch[at]])
			records[r] = append(records[r], batch[at+1:at+cifarRecord])
		}
	}
	for r := range arrays {
		arrays[r].shape = Shape{32, 32, 3}
		arrays[r].fill = func(dst []byte) error {
			for i, record := range records[r] {
				transpose(dst[i*len(record):], record, 3)
			}
			return nil
		}
	}
	return fromArrays(ctx, arrays, o)
}

// transpose writes to dst the columns of src, a matrix with the given number of rows.
func transpose(dst, src []byte, rows int) {
	columns := len(src) / rows
	for row := range rows {
		for column, v := range src[row*columns:][:columns] {
			dst[column*rows+row] = v
		}
	}
}
