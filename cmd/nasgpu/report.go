package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/search/report"
	"github.com/nasgpu/nasgpu/search/study"
)

func reportCommand(ui *console) *cli.Command {
	return &cli.Command{
		Name: "report", Usage: "show a search, or compare several, as one self-contained HTML page",
		ArgsUsage: "DIR...",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "out", DefaultText: "DIR/" + study.ReportFile, Usage: "write the page to `FILE`"},
			&cli.StringFlag{Name: "serve", Usage: "follow the search at `ADDR`: a port on this machine only, or HOST:PORT"},
			forceFlag(), jsonFlag(),
		},
		Action: func(c *cli.Context) error { return runReport(c, ui) },
	}
}

func runReport(c *cli.Context, ui *console) error {
	if c.IsSet("serve") {
		if c.IsSet("out") || c.NArg() > 1 {
			return usagef("--serve follows one study, and goes without --out")
		}
		return serveReport(c.Context, ui, c.Args().First(), c.String("serve"))
	}
	var studies []*study.Study
	for _, dir := range c.Args().Slice() {
		s, err := study.Read(dir)
		if err != nil {
			return err
		}
		studies = append(studies, s)
	}
	path := c.String("out")
	if path == "" {
		dir := studies[0].Dir
		if len(studies) > 1 {
			var err error
			if dir, err = newRunDir("comparison"); err != nil {
				return err
			}
		}
		path = filepath.Join(dir, study.ReportFile)
	}
	if !isReport(path) {
		if err := outputFile(c, path); err != nil {
			return err
		}
	}
	if err := saveReport(path, studies...); err != nil {
		return err
	}
	return ui.result(map[string]string{"report": path}, func(w io.Writer) { fmt.Fprintln(w, printable(path)) })
}

// saveReport replaces path in one step.
func saveReport(path string, studies ...*study.Study) (err error) {
	var page bytes.Buffer
	if len(studies) == 1 {
		err = report.Write(&page, studies[0])
	} else {
		err = report.Compare(&page, studies...)
	}
	if err != nil {
		return err
	}
	return writeFile(path, page.Bytes())
}

// isReport reports whether path is an earlier report, which may be replaced unasked.
func isReport(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	start := make([]byte, len(report.Signature))
	_, err = io.ReadFull(f, start)
	return err == nil && string(start) == report.Signature
}

// listenAddress puts a bare port on the loopback interface.
func listenAddress(address string) (string, error) {
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	if _, notPort := strconv.ParseUint(port, 10, 16); err != nil || notPort != nil {
		return "", usagef("--serve takes a port such as 8080, or HOST:PORT")
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), nil
}

// serveReport serves until ctx ends.
func serveReport(ctx context.Context, ui *console, dir, address string) error {
	address, err := listenAddress(address)
	if err != nil {
		return err
	}
	if _, err := study.Read(dir); errors.Is(err, study.ErrNotFound) {
		ui.note("there is no study in %s yet; the page waits for one", dir)
	} else if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another address, or port 0 for any free one", err)
	}
	defer listener.Close()
	if at, ok := listener.Addr().(*net.TCPAddr); ok && !at.IP.IsLoopback() {
		ui.note("anyone who can reach %v can see the report, with its pictures of your data", at)
	}
	url := fmt.Sprintf("http://%v/", listener.Addr())
	if err := ui.result(map[string]string{"url": url}, func(w io.Writer) { fmt.Fprintln(w, url) }); err != nil {
		return err
	}
	ui.note("serving the report; press Ctrl-C to stop")
	server := &http.Server{Handler: report.Handler(dir), ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
