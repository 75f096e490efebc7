package cluster

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// The receiver of a file removes it. The server drops the data set, and what killed processes leave, at this age.
	objectAge       = 2 * time.Hour
	longestTransfer = objectAge / 2
	stall           = 30 * time.Second // without a byte moved, after which a transfer is given up
	window          = 4 << 20          // bytes that an upload may be ahead of the server's disk
)

// A bucket is the object store, and the stream beneath it.
type bucket struct {
	jetstream.ObjectStore
	stream jetstream.Stream
}

// objects opens the bucket once. Its handles go by name, so they outlast its being made anew.
func (l *link) objects(ctx context.Context) (b *bucket, err error) {
	l.mu.Lock()
	b = l.bucket
	l.mu.Unlock()
	if b != nil {
		return b, nil
	}
	b = &bucket{}
	if b.ObjectStore, err = l.js.ObjectStore(ctx, l.stream()); err != nil {
		return nil, err
	}
	if b.stream, err = l.js.Stream(ctx, "OBJ_"+l.stream()); err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bucket = b
	return b, nil
}

// transfer runs f with a context that ends if f stops calling moved.
func (l *link) transfer(ctx context.Context, f func(ctx context.Context, b *bucket, moved func()) error) error {
	ctx, cancel := l.within(ctx, longestTransfer)
	defer cancel()
	watchdog := time.AfterFunc(stall, cancel)
	defer watchdog.Stop()
	b, err := l.objects(ctx)
	if err == nil {
		err = f(ctx, b, func() { watchdog.Reset(stall) })
	}
	if err != nil && ctx.Err() != nil {
		return errors.New("the transfer was cut off")
	}
	return err
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(p []byte) (int, error) { return f(p) }

func (l *link) upload(ctx context.Context, object string, content io.Reader) error {
	return l.transfer(ctx, func(ctx context.Context, b *bucket, moved func()) error {
		// Put lets 500 MB go unacknowledged, and a server drops what exceeds 128 MB.
		// The acknowledgement of an empty message means that all before it are stored.
		mark := &nats.Msg{Subject: "$O." + l.stream() + ".C.mark", Header: nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}}}
		ahead := 0
		_, err := b.Put(ctx, jetstream.ObjectMeta{Name: object}, readFunc(func(p []byte) (int, error) {
			if ahead >= window {
				if _, err := l.js.PublishMsg(ctx, mark); err != nil {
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
	err := l.transfer(ctx, func(ctx context.Context, b *bucket, moved func()) error {
		object, err := b.Get(ctx, f.Object)
		if err != nil {
			return err
		}
		if info, err := object.Info(); err == nil && f.Name != dataFile {
			defer l.remove(ctx, b, info)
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

// remove is the store's Delete without the marker that it leaves for each name.
func (l *link) remove(ctx context.Context, b *bucket, info *jetstream.ObjectInfo) {
	for _, leaf := range []string{".M." + base64.URLEncoding.EncodeToString([]byte(info.Name)), ".C." + info.NUID} {
		_ = b.stream.Purge(ctx, jetstream.WithPurgeSubject("$O."+l.stream()+leaf)) // else it ages out
	}
}
