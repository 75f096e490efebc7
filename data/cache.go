package data

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/nasgpu/nasgpu/data/internal/raster"
	"github.com/nasgpu/nasgpu/data/internal/store"
)

const (
	cacheBytes = 4 << 30
	// cacheFormat is part of every key. Raise it when decoding or reducing changes.
	cacheFormat = 1
	// A smaller file holds no large photograph, so it is not worth a look.
	leastCachedFile = 32 << 10
)

// A pictureCache keeps the reduced copies of large pictures, so that each is decoded once.
// It only saves time: whatever fails in it is done without it.
type pictureCache struct {
	dir    string // "" for no cache
	limit  int64
	opened time.Time

	mu     sync.Mutex
	listed bool
	bytes  int64
	stale  []fs.FileInfo // entries from before it was opened, the oldest first
}

func openPictureCache(folder string) *pictureCache {
	const coarseClock = time.Second // that of files may lag
	c := &pictureCache{limit: cacheBytes, opened: time.Now().Add(-coarseClock)}
	if folder, err := cacheFolder(folder); err == nil {
		c.dir = filepath.Join(folder, "reduced")
	}
	return c
}

// cacheKey returns "" for a file that is not to be cached.
func cacheKey(f *store.File, side int) string {
	if f.Size < leastCachedFile {
		return ""
	}
	stamp := f.Stamp()
	if stamp == "" {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, cacheFormat, side, stamp)))
}

// An entry is a line of JSON, the values as bytes or float32, and a CRC-32 of both.
type cacheHeader struct {
	Raster raster.Raster // without its values
	Digest digest
}

func cachedNumber(depth raster.Depth) raster.Number {
	if depth == raster.Bits8 {
		return raster.Number{Kind: 'u', Width: 1}
	}
	return raster.Number{Kind: 'f', Width: 4}
}

func (c *pictureCache) get(key string) (picture, bool) {
	if c.dir == "" || key == "" {
		return picture{}, false
	}
	path := filepath.Join(c.dir, key)
	entry, err := os.ReadFile(path)
	end := len(entry) - crc32.Size
	if err != nil || end < 0 || crc32.ChecksumIEEE(entry[:end]) != binary.LittleEndian.Uint32(entry[end:]) {
		return picture{}, false
	}
	var header cacheHeader
	line, values, _ := bytes.Cut(entry[:end], []byte("\n"))
	err = json.Unmarshal(line, &header)
	r, number := &header.Raster, cachedNumber(header.Raster.Depth)
	if err != nil || len(values) != r.H*r.W*r.C*number.Width {
		return picture{}, false
	}
	r.Values = make([]float32, len(values)/number.Width)
	number.Decode(r.Values, values)
	_ = os.Chtimes(path, time.Time{}, time.Now()) // marks it as used
	return picture{r, header.Digest}, true
}

func (c *pictureCache) put(key string, p picture) {
	if c.dir == "" || key == "" {
		return
	}
	header := cacheHeader{*p.Raster, p.digest}
	header.Raster.Values = nil
	entry, _ := json.Marshal(header) // It holds only whole numbers and text.
	entry = append(entry, '\n')
	if p.Depth == raster.Bits8 {
		entry = append(entry, make([]byte, len(p.Values))...)
		raster.ToBytes(entry[len(entry)-len(p.Values):], p.Values)
	} else {
		for _, v := range p.Values {
			entry = binary.LittleEndian.AppendUint32(entry, math.Float32bits(v))
		}
	}
	entry = binary.LittleEndian.AppendUint32(entry, crc32.ChecksumIEEE(entry))
	path := filepath.Join(c.dir, key)
	// A reader that meets half an entry finds its checksum wrong. Photographs are private.
	if c.makeRoom(int64(len(entry))) && os.WriteFile(path, entry, 0o600) != nil {
		_ = os.Remove(path)
	}
}

// makeRoom drops the entries that were used longest ago. It drops none of this
// run's, or a collection larger than the cache would never find anything in it.
func (c *pictureCache) makeRoom(size int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.listed {
		c.list()
	}
	for ; c.bytes+size > c.limit && len(c.stale) > 0; c.stale = c.stale[1:] {
		path := filepath.Join(c.dir, c.stale[0].Name())
		if info, err := os.Stat(path); err == nil && info.ModTime().Before(c.opened) && os.Remove(path) == nil {
			c.bytes -= info.Size()
		}
	}
	if c.bytes+size > c.limit {
		return false
	}
	c.bytes += size
	return true
}

func (c *pictureCache) list() {
	c.listed = true
	_ = os.MkdirAll(filepath.Dir(c.dir), 0o777)
	_ = os.Mkdir(c.dir, 0o700)
	entries, _ := os.ReadDir(c.dir)
	for _, e := range entries {
		// --cache may name a folder with pictures of the user's own, so only entries count.
		if info, err := e.Info(); err == nil && info.Mode().IsRegular() && isCacheKey(e.Name()) {
			c.bytes, c.stale = c.bytes+info.Size(), append(c.stale, info)
		}
	}
	slices.SortFunc(c.stale, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
}

func isCacheKey(name string) bool {
	return len(name) == 2*sha256.Size && len(bytes.Trim([]byte(name), "0123456789abcdef")) == 0
}
