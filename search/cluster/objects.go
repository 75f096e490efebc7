package cluster

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// The receiver of a file removes it. The server drops the data set, and what killed processes leave, at this age.
	objectAge       = 2 * time.Hour
	longestTransfer = objectAge / 2
	slowest         = 20_000           // bytes a second
	stall           = 30 * time.Second // without a byte moved, after which a transfer is given up
	window          = 4 << 20          // bytes that an upload may be ahead of the server's disk
)

// A bucket is an object store, and the stream beneath it.
type bucket struct {
	jetstream.ObjectStore
	stream jetstream.Stream
	prefix string // of its subjects
}

// bucketNames lists where the data set goes, and where all other files do. They are
// apart because a server frees disk and memory at once only from a stream's old end.
func (l *link) bucketNames() []string {
	return []string{"nasgpu_data-" + l.name, "nasgpu_files-" + l.name}
}

// bucketOf opens a file's bucket once. Its handles go by name, so they outlast its being made anew.
func (l *link) bucketOf(ctx context.Context, f file) (b *bucket, err error) {
	name := l.bucketNames()[1]
	if f.Name == dataFile {
		name = l.bucketNames()[0]
	}
	if b, ok := l.buckets.Load(name); ok {
		return b.(*bucket), nil
	}
	b = &bucket{prefix: "$O." + name}
	if b.ObjectStore, err = l.js.ObjectStore(ctx, name); err != nil {
		return nil, err
	}
	if b.stream, err = l.js.Stream(ctx, "OBJ_"+name); err != nil {
		return nil, err
	}
	l.buckets.Store(name, b)
	return b, nil
}

// purge deletes the messages of a subject, or else leaves them to age out.
func (b *bucket) purge(ctx context.Context, subject string) {
	_ = b.stream.Purge(ctx, jetstream.WithPurgeSubject(subject))
}

// remove is the store's Delete without the marker that it leaves for each name.
func (b *bucket) remove(ctx context.Context, info *jetstream.ObjectInfo) {
	b.purge(ctx, b.prefix+".C."+info.NUID)
	b.purge(ctx, b.prefix+".M."+base64.URLEncoding.EncodeToString([]byte(info.Name)))
}

// transfer runs move with a context that ends if it stops calling moved.
func (l *link) transfer(ctx context.Context, f file, move func(ctx context.Context, b *bucket, moved func()) error) error {
	// The library holds a little memory for each download until its deadline, so small files get near ones.
	ctx, cancel := l.within(ctx, min(stall+time.Duration(f.Size/slowest)*time.Second, longestTransfer))
	defer cancel()
	watchdog := time.AfterFunc(stall, cancel)
	defer watchdog.Stop()
	b, err := l.bucketOf(ctx, f)
	if err == nil {
		err = move(ctx, b, func() { watchdog.Reset(stall) })
	}
	if err != nil && ctx.Err() != nil {
		return errors.New("the transfer was cut off")
	}
	return err
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(p []byte) (int, error) { return f(p) }

// upload stores the content that f describes.
func (l *link) upload(ctx context.Context, f file, content io.Reader) error {
	return l.transfer(ctx, f, func(ctx context.Context, b *bucket, moved func()) error {
		// Put lets 500 MB go unacknowledged, and a server drops what exceeds 128 MB.
		// The acknowledgement of an empty message means that all before it are stored.
		mark, ahead := b.prefix+".C.mark", 0
		if f.Size >= window {
			defer b.purge(ctx, mark)
		}
		_, err := b.Put(ctx, jetstream.ObjectMeta{Name: f.Object}, readFunc(func(p []byte) (int, error) {
			if ahead >= window {
				if _, err := l.js.Publish(ctx, mark, nil); err != nil {
					return 0, err
				}
				ahead = 0
			}
			moved()
			n, err := content.Read(p)
			ahead += n
			return n, err
		}))
		return err
	})
}

// download returns the bytes that f describes. Unless it is the data set, which others need too, it removes the object.
func (l *link) download(ctx context.Context, f file) ([]byte, error) {
	content := make([]byte, f.Size)
	err := l.transfer(ctx, f, func(ctx context.Context, b *bucket, moved func()) error {
		object, err := b.Get(ctx, f.Object)
		if err != nil {
			return err
		}
		if info, err := object.Info(); err == nil && f.Name != dataFile {
			defer b.remove(ctx, info)
		}
		// A blocked read of an object heeds the deadline of its context, but not a cancellation.
		r, w := io.Pipe()
		defer r.Close()
		defer context.AfterFunc(ctx, func() { r.Close() })()
		go func() {
			defer object.Close()
			_, err := io.Copy(w, object)
			w.CloseWithError(err)
		}()
		_, err = io.ReadFull(readFunc(func(p []byte) (int, error) { moved(); return r.Read(p) }), content)
		return err
	})
	if err == nil && describe(f.Name, content).Hash != f.Hash {
		err = fmt.Errorf("%s changed on its way", f.Name)
	}
	return content, err
}
