package cluster

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/search/pool"
)

// sharedData is the data set as workers get it. It enters the object store only if one lacks it.
type sharedData struct {
	set    data.Set
	file   file
	builds atomic.Int64 // of the object store

	mu       sync.Mutex
	build    int64 // that has the data
	stored   file
	uploaded time.Time
}

func share(set *data.Set) (*sharedData, error) {
	d := &sharedData{set: *set}
	d.set.Name, d.set.Findings = "", data.Findings{} // so that the hash is of the content, wherever it lay
	hash, content := sha256.New(), d.open()
	size, err := io.Copy(hash, content)
	d.file = file{Name: dataFile, Hash: hex.EncodeToString(hash.Sum(nil)), Size: size}
	return d, err
}

func (d *sharedData) open() io.ReadCloser {
	r, w := io.Pipe()
	go func() { w.CloseWithError(d.set.Encode(w)) }()
	return r
}

func (c *Coordinator) sendData() reply {
	d := c.data
	d.mu.Lock()
	defer d.mu.Unlock()
	if build := d.builds.Load(); build != d.build || time.Since(d.uploaded) > objectAge-longestTransfer {
		content, f, start := d.open(), d.file, time.Now()
		defer content.Close()
		f.Object = rand.Text()
		if err := c.upload(c.life, f, content); err != nil {
			text := fmt.Sprintf("cannot put the data set, of %d MB, in the NATS server's object store: %v", d.file.Size/1e6+1, err)
			c.log(text)
			return reply{Failed: text}
		}
		d.build, d.stored, d.uploaded = build, f, start
	}
	return reply{File: d.stored}
}

// moveFile answers a message about a file of the study. It is called without c.mu.
func (c *Coordinator) moveFile(b *batch, t *task, m message) reply {
	select {
	case c.transfers <- struct{}{}:
		defer func() { <-c.transfers }()
	case <-b.ctx.Done():
		return reply{Gone: true}
	}
	if m.Kind == kindStore {
		return c.receiveFile(b, t, m)
	}
	name := m.File.Name
	if name != pool.CheckpointFile(t.Name) && (t.From == "" || name != pool.ModelFile(t.From)) {
		return c.locked(func() reply { return c.refuse(m, fmt.Errorf("job %s does not read %q", t.Name, name)) })
	}
	content, err := b.store.Get(name)
	if errors.Is(err, fs.ErrNotExist) && name == pool.CheckpointFile(t.Name) {
		return reply{}
	} else if err != nil {
		return c.locked(func() reply { c.abort(b, err); return reply{Gone: true} })
	}
	f := describe(name, content)
	if m.Kind == kindFetch {
		f.Object = rand.Text()
		if err := c.upload(b.ctx, f, bytes.NewReader(content)); err != nil {
			return reply{Failed: err.Error()}
		}
	}
	return reply{File: f}
}

func (c *Coordinator) locked(f func() reply) reply {
	c.mu.Lock()
	defer c.mu.Unlock()
	return f()
}

// receiveFile checks a worker's file, and stores it if its attempt still counts.
func (c *Coordinator) receiveFile(b *batch, t *task, m message) reply {
	var content []byte
	largest, check := t.expect(m.File.Name, &c.data.set)
	fault := fmt.Errorf("job %s does not write %q of %d bytes", t.Name, m.File.Name, m.File.Size)
	if m.File.Size > 0 && m.File.Size <= largest {
		var err error
		if content, err = c.download(b.ctx, m.File); err != nil {
			return reply{Failed: err.Error()}
		}
		if fault = check(content); fault != nil {
			fault = fmt.Errorf("%s: %w", m.File.Name, fault)
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if fault != nil {
		return c.refuse(m, fault)
	}
	if c.leased(m) != t {
		return reply{Gone: true}
	}
	t.lease.writing++
	c.mu.Unlock()
	err := b.store.Put(m.File.Name, content)
	c.mu.Lock()
	t.lease.writing--
	if c.abort(b, err); err != nil {
		return reply{Gone: true}
	}
	t.lease.stored[m.File.Name] = true
	t.saved = t.saved || m.File.Name == pool.CheckpointFile(t.Name)
	return reply{}
}
