package store

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// MaxInflation is the most that deflate can expand its input.
const MaxInflation = 1032

// maxMembers bounds the files in one archive.
const maxMembers = 1 << 25

var archiveName = regexp.MustCompile(`(?i)\.(zip|npz|tar|tgz|tbz2|txz|tar\.(gz|bz2|xz|zst))$`)

// IsArchive reports whether a name is that of a zip, .npz or tar file.
func IsArchive(name string) bool { return archiveName.MatchString(name) }

// A member opens one file of an archive.
type member func() (*File, error)

// Archive lists an archive, which must stay open until the store is closed. Nothing is unpacked beside it.
func Archive(ctx context.Context, name string, f *File) (*Store, error) {
	at, err := f.At()
	if err != nil {
		return nil, err
	}
	var members map[string]member
	spool := new(Spool)
	if kind := strings.ToLower(path.Ext(name)); kind == ".zip" || kind == ".npz" {
		members, err = zipMembers(at, f.Size, kind)
	} else {
		members, err = tarMembers(ctx, io.NewSectionReader(at, 0, f.Size), spool)
	}
	if err != nil {
		return nil, errors.Join(err, spool.Close())
	}
	s, stamp := &Store{Name: name, close: spool.Close}, f.Stamp()
	for _, inside := range slices.Sorted(maps.Keys(members)) {
		if slices.ContainsFunc(strings.Split(inside, "/"), isHidden) {
			s.Hidden = append(s.Hidden, inside)
		} else {
			s.Paths = append(s.Paths, inside)
		}
	}
	s.open = func(inside string) (*File, error) {
		f, err := members[inside]()
		if err == nil {
			f.Stamp = Within(stamp, inside)
		}
		return f, err
	}
	return s, nil
}

// Within returns the Stamp of a part of a file.
func Within(stamp, part string) func() string {
	if stamp == "" {
		return noStamp
	}
	return func() string { return stamp + " " + part }
}

// clean makes a member's name a path inside the archive, however it was written.
func clean(name string) string { return path.Clean("/" + strings.ReplaceAll(name, `\`, "/"))[1:] }

type zipMember struct{ io.Reader }

func zipMembers(at io.ReaderAt, size int64, kind string) (map[string]member, error) {
	archive, err := zip.NewReader(at, size)
	if errors.Is(err, zip.ErrFormat) {
		return nil, fmt.Errorf("not %s file, or one that is cut short",
			map[string]string{".zip": "a zip", ".npz": "an .npz"}[kind])
	} else if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // No member is ever written out.
		return nil, err
	}
	members := map[string]member{}
	for _, f := range archive.File {
		const encrypted = 1
		switch {
		case !f.Mode().IsRegular() || strings.HasSuffix(f.Name, `\`):
			continue
		case f.Flags&encrypted != 0:
			return nil, errors.New("the archive has a password; unpack it and give the folder")
		case f.Method != zip.Store && f.Method != zip.Deflate:
			return nil, fmt.Errorf("zip's compression method %d is not read; unpack the archive and give the folder",
				f.Method)
		case f.UncompressedSize64/MaxInflation > min(f.CompressedSize64, uint64(size)):
			return nil, fmt.Errorf("%s: %w", f.Name, io.ErrUnexpectedEOF)
		}
		members[clean(f.Name)] = func() (*File, error) {
			r, err := f.Open()
			if err != nil {
				return nil, err
			}
			return &File{Reader: zipMember{r}, Size: int64(f.UncompressedSize64), close: r.Close}, nil
		}
	}
	return members, nil
}

// tarMembers reads a plain archive's files in place. Those of a compressed one go into the spool.
func tarMembers(ctx context.Context, file *io.SectionReader, spool *Spool) (map[string]member, error) {
	stream, err := decompress(file)
	if err != nil {
		return nil, err
	}
	members, archive := map[string]member{}, tar.NewReader(stream)
	for {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			_, err = io.CopyN(io.Discard, stream, 1<<24) // A checksum comes last.
			if errors.Is(err, io.EOF) {
				err = nil
			}
			return members, err
		case errors.Is(err, tar.ErrHeader):
			return nil, errors.New("not a tar archive, or a damaged one")
		case err != nil || ctx.Err() != nil:
			return nil, errors.Join(err, ctx.Err())
		case len(members) >= maxMembers:
			return nil, fmt.Errorf("it is over the limit of %d files", maxMembers)
		case header.Typeflag == tar.TypeLink && members[clean(header.Linkname)] != nil:
			members[clean(header.Name)] = members[clean(header.Linkname)]
		case header.Typeflag == tar.TypeReg && stream == io.Reader(file):
			offset, _ := file.Seek(0, io.SeekCurrent)
			members[clean(header.Name)] = section(file, offset, header.Size)
		case header.Typeflag == tar.TypeReg:
			if members[clean(header.Name)], err = spool.Add(archive, header.Size); err != nil {
				return nil, err
			}
		}
	}
}

func section(at io.ReaderAt, offset, size int64) member {
	return func() (*File, error) {
		return &File{Reader: io.NewSectionReader(at, offset, size), Size: size, Stamp: noStamp}, nil
	}
}

// decompress goes by the content, since browsers unzip downloads and keep the name.
func decompress(file *io.SectionReader) (io.Reader, error) {
	magic := make([]byte, 4)
	_, _ = file.ReadAt(magic, 0) // A shorter file is no archive, which tar will say.
	switch buffered := bufio.NewReaderSize(file, 1<<16); {
	case string(magic[:2]) == "\x1f\x8b":
		return gzip.NewReader(buffered)
	case string(magic[:3]) == "BZh":
		return bzip2.NewReader(buffered), nil
	case string(magic) == "\xfd7zX":
		return xz.NewReader(buffered)
	case string(magic) == "\x28\xb5\x2f\xfd":
		return zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
	}
	return file, nil
}
