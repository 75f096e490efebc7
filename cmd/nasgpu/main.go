// Nasgpu searches network architectures for a set of labelled images, on GPUs or
// the CPU, and hands back a trained model. Run "nasgpu --help" for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

// Exit statuses. A signal gives exitSignal plus its number, as in a shell.
const (
	exitFailed = 1
	exitUsage  = 2
	exitSignal = 128
)

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := untilSignal()
	defer stop()
	ui := newConsole(os.Stdout, os.Stderr)
	if ui.terminal { // The terminal echoes ^C, and bars would be redrawn from after it.
		defer context.AfterFunc(ctx, func() { fmt.Fprint(ui.err, "\r") })()
	}
	err := execute(ctx, ui, commands(ui), os.Args[1:])
	ui.closeBars()
	if err == nil {
		return 0
	}
	if sig, ok := errors.AsType[signalled](context.Cause(ctx)); ok {
		if strings.HasSuffix(err.Error(), context.Canceled.Error()) {
			err = sig
		}
		ui.fail(err)
		return exitSignal + int(sig)
	}
	ui.fail(err)
	if errors.As(err, new(usageError)) {
		return exitUsage
	}
	return exitFailed
}

// signalled is the cause of a context that a signal ended.
type signalled syscall.Signal

func (s signalled) Error() string { return "stopped by a signal (" + syscall.Signal(s).String() + ")" }

// untilSignal returns a context that the first SIGINT or SIGTERM ends. A second one ends the process.
func untilSignal() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		defer signal.Stop(signals)
		select {
		case sig := <-signals:
			number, _ := sig.(syscall.Signal)
			cancel(signalled(number))
			// timeout(1) signals both the process and its group. That echo must not cut the saving short.
			time.Sleep(250 * time.Millisecond)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
