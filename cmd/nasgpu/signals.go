package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// signalError is the cause of a context that a signal ended.
type signalError syscall.Signal

func (s signalError) Error() string {
	return "stopped by a signal (" + syscall.Signal(s).String() + ")"
}

// untilSignal returns a context that the first SIGINT, SIGTERM or SIGHUP ends.
// A later SIGINT or SIGTERM ends the process.
func untilSignal() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	stopping := make(chan os.Signal, 1)
	signal.Notify(stopping, os.Interrupt, syscall.SIGTERM)

	// A write to a pipe that nobody reads then fails, and does not kill the process before it has saved.
	survived := make(chan os.Signal, 1)
	signal.Notify(survived, syscall.SIGPIPE)

	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(stopping, syscall.SIGHUP)
		signal.Notify(survived, syscall.SIGHUP) // One hang-up comes from the shell, and again when that exits.
	}
	go func() {
		defer signal.Stop(stopping)
		select {
		case sig := <-stopping:
			number, _ := sig.(syscall.Signal)
			cancel(signalError(number))
			// timeout(1) signals both the process and its group. That echo must not cut the saving short.
			time.Sleep(250 * time.Millisecond)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
