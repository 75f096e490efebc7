package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	minPartSize      = 16 << 10
	maxPartSize      = 512 << 10
	partTimeout      = 15 * time.Second
	progressInterval = 30 * time.Second // between log lines on a long transfer
)

// partLimit returns the size of the largest part that the server carries, with room to spare for its header.
func (c *connection) partLimit() int64 { return min(maxPartSize, c.nc.MaxPayload()/2) }

// diskTimeout is how long the coordinator may take to read or store a whole file: it allows a megabyte a second.
func diskTimeout(size int64) time.Duration {
	return time.Minute + time.Duration(size)*time.Second/1e6
}

// nextPartSize keeps the time of a part below a heartbeat, since renewals wait behind it on the same connection.
func nextPartSize(size int64, elapsed, heartbeat time.Duration) int64 {
	switch {
	case elapsed < heartbeat/2:
		return min(2*size, maxPartSize)
	case elapsed > heartbeat:
		return max(size/2, minPartSize)
	}
	return size
}

// A partFunc moves at most length bytes of a file, from offset on, and returns their number.
type partFunc func(offset, length int64) (int, error)

// transfer moves the bytes from offset to size, a part at a time. A part that gets no reply is sent
// again for as long as ctx lasts. action names the transfer in the log.
func (s *session) transfer(ctx context.Context, action string, offset, size int64, move partFunc) error {
	position := func() string { return fmt.Sprintf("%.1f of %.1f MB", float64(offset)/1e6, float64(size)/1e6) }
	partSize, stalled, logged := int64(minPartSize), false, time.Now()
	for offset < size {
		start := time.Now()
		n, err := move(offset, min(partSize, s.partLimit(), size-offset))
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errNoReply):
			if !stalled {
				s.log(fmt.Sprintf("%s stopped at %s (%v); it will resume there", action, position(), err))
			}
			partSize, stalled = minPartSize, true
			sleep(ctx, retryInterval)
			continue
		case err != nil:
			return err
		}
		offset += int64(n)
		partSize, stalled = nextPartSize(partSize, time.Since(start), s.heartbeat), false
		if time.Since(logged) > progressInterval {
			s.log(fmt.Sprintf("%s: %s", action, position()))
			logged = time.Now()
		}
	}
	return nil
}

// A readFunc asks the coordinator for a part of a file.
type readFunc func(offset, length int64) (reply, error)

// download returns the bytes that f describes. It starts from what a cache has of them, and
// adds each part there, so that a download also outlasts a restart of either end.
func (s *session) download(ctx context.Context, action string, f file, c cache, read readFunc) ([]byte, error) {
	content := c.prefix(f)
	if len(content) > 0 {
		s.log(fmt.Sprintf("%s: the first %.1f MB are in the cache", action, float64(len(content))/1e6))
	}
	content = slices.Grow(content, int(f.Size)-len(content))
	cacheErr := c.reserve(f)
	err := s.transfer(ctx, action, int64(len(content)), f.Size, func(offset, length int64) (int, error) {
		r, err := read(offset, length)
		if err != nil {
			return 0, err
		}
		content = append(content, r.Part...)
		if cacheErr == nil {
			cacheErr = c.writeAt(f, r.Part, offset)
		}
		return len(r.Part), nil
	})
	if cacheErr != nil {
		s.log(fmt.Sprintf("%s: it is not cached: %v", action, cacheErr))
	}
	if err != nil {
		return nil, err
	}
	if !f.matches(content) {
		c.remove(f)
		return nil, fmt.Errorf("%s does not match its checksum", f.Name)
	}
	return content, nil
}
