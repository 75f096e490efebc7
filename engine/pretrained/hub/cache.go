package hub

import (
	"crypto/sha1" // git's names for small files
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/renameio/v2"
)

var (
	commitHash = regexp.MustCompile(`^[0-9a-f]{40}$`)
	// A checksum is the git object name of a small file, or the SHA-256 of a large one.
	checksum = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
)

// A repository is one model's folder in the cache:
//
//	refs/main               holds the revision
//	blobs/CHECKSUM          is a file's contents
//	snapshots/REVISION/FILE links to its blob
//	.no_exist/REVISION/FILE says that the revision has no such file
type repository struct{ model, dir string }

func (c *Client) repository(model string) repository {
	return repository{model, filepath.Join(c.Cache, "models--"+strings.ReplaceAll(model, "/", "--"))}
}

func (r repository) path(parts ...string) string {
	return filepath.Join(r.dir, filepath.Join(parts...))
}

func (r repository) snapshot(revision, file string) string {
	return r.path("snapshots", revision, file)
}

// revision returns the commit that the cache holds of the main branch, or "".
func (r repository) revision() string {
	text, _ := os.ReadFile(r.path("refs", "main"))
	return commitHash.FindString(strings.TrimSpace(string(text)))
}

// find returns a cached file, after checking it against the name of its blob if it has one.
func (r repository) find(file string) (File, error) {
	revision := r.revision()
	if revision == "" {
		return File{}, fs.ErrNotExist
	}
	f := File{Path: r.snapshot(revision, file), Revision: revision}
	contents, err := os.Open(f.Path)
	if err != nil {
		if _, err := os.Stat(r.path(".no_exist", revision, file)); err == nil {
			return File{}, r.lacks(file)
		}
		return File{}, err
	}
	defer contents.Close()
	blob, _ := os.Readlink(f.Path) // A cache that was copied may have plain files in place of links.
	if sum := filepath.Base(blob); checksum.MatchString(sum) {
		return f, verify(contents, sum)
	}
	return f, nil
}

func (r repository) lacks(file string) error {
	return fmt.Errorf("%s of %s was %w", file, r.model, ErrNotFound)
}

// verify returns ErrChecksum unless the whole file has the checksum.
func verify(file *os.File, want string) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	h := sha256.New()
	if len(want) == 2*sha1.Size {
		h = sha1.New()
		fmt.Fprintf(h, "blob %d\x00", info.Size())
	}
	if _, err := io.Copy(h, io.NewSectionReader(file, 0, info.Size())); err != nil {
		return err
	}
	if got := hex.EncodeToString(h.Sum(nil)); got != want {
		return fmt.Errorf("%w: its %d bytes give %.12s, not %.12s", ErrChecksum, info.Size(), got, want)
	}
	return nil
}

// store puts a file into the cache if its contents have the checksum. It leaves no part of one behind.
func (r repository) store(revision, file, sum string, contents io.Reader) (File, error) {
	f := File{Path: r.snapshot(revision, file), Revision: revision}
	for _, dir := range []string{r.path("blobs"), r.path("refs"), filepath.Dir(f.Path)} {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return File{}, err
		}
	}
	blob, err := renameio.NewPendingFile(r.path("blobs", sum),
		renameio.WithTempDir(r.path("blobs")), renameio.WithPermissions(0o666))
	if err != nil {
		return File{}, err
	}
	defer blob.Cleanup() //nolint:errcheck // nothing more can be done about a stray temporary file
	if _, err := io.Copy(blob, contents); err != nil {
		return File{}, err
	}
	if err := verify(blob.File, sum); err != nil {
		return File{}, err
	}
	if err := blob.CloseAtomicallyReplace(); err != nil {
		return File{}, err
	}
	if err := renameio.Symlink(filepath.Join("..", "..", "blobs", sum), f.Path); err != nil {
		return File{}, err
	}
	return f, renameio.WriteFile(r.path("refs", "main"), []byte(revision), 0o666)
}

// noteAbsent spares later runs the question whether the revision has the file.
func (r repository) noteAbsent(revision, file string) {
	if os.MkdirAll(r.path(".no_exist", revision), 0o777) == nil {
		_ = os.WriteFile(r.path(".no_exist", revision, file), nil, 0o666) // Without it they only ask again.
	}
}
