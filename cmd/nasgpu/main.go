// Nasgpu searches network architectures for a set of labelled images, on GPUs or
// the CPU, and hands back a trained model. Run "nasgpu --help" for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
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
	if sig, ok := errors.AsType[signalError](context.Cause(ctx)); ok {
		if strings.HasSuffix(err.Error(), context.Canceled.Error()) {
			err = sig
		}
		ui.fail(err)
		return exitSignal + int(sig)
	}
	if readerGone(err) {
		return exitSignal + int(syscall.SIGPIPE)
	}
	ui.fail(explainMissingModel(err))
	if errors.As(err, new(usageError)) {
		return exitUsage
	}
	return exitFailed
}
