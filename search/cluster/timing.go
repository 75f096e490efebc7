package cluster

import (
	"context"
	"time"
)

const (
	requestTimeout = 5 * time.Second        // for a request that moves no file
	retryInterval  = 250 * time.Millisecond // between tries to reach a server or a coordinator
	gracePeriod    = 7 * time.Second        // for jobs to save their state after a signal
)

// heartbeatOf returns how often a lease is renewed.
func heartbeatOf(lease time.Duration) time.Duration { return min(lease/5, time.Second) }

// sleep waits for a while, and reports whether ctx has outlasted that.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// notify wakes the reader of a channel of capacity 1.
func notify(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
