package cluster

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/nasgpu/nasgpu/internal/filelock"
)

const storePattern = "nasgpu-nats-*"

// An embeddedServer keeps the queue in a temporary folder, which it holds locked.
type embeddedServer struct {
	*server.Server
	url  string
	dir  string
	lock *flock.Flock
}

// listenAddress returns the host and port of an address on which a server with this access may listen.
func (a Access) listenAddress(address string) (host string, port uint64, err error) {
	host, digits, err := net.SplitHostPort(address)
	if err == nil {
		port, err = strconv.ParseUint(digits, 10, 16)
	}
	switch {
	case err != nil || strings.Contains(host, "@"):
		return "", 0, errors.New("--listen takes HOST:PORT, such as 127.0.0.1:4222")
	case a.URL != "":
		return "", 0, errors.New("give --nats or --listen, not both")
	case a.CredsFile != "" || a.NKeyFile != "" || a.Plaintext:
		return "", 0, errors.New("--creds, --nkey and --plaintext are for --nats; " +
			"--listen takes a token, and TLS off loopback")
	case !isLoopback(host) && a.CertFile == "":
		return "", 0, fmt.Errorf("other machines can reach %s, so it needs TLS: "+
			"add --tls-cert and --tls-key, or listen on 127.0.0.1:%d", address, port)
	}
	return host, port, a.checkFields()
}

// listen starts a server that admits only the holders of token.
func listen(address, token string, a Access) (*embeddedServer, error) {
	host, port, err := a.listenAddress(address)
	if err != nil {
		return nil, err
	}
	options := &server.Options{
		Host: host, Port: int(port), Authorization: token, AuthTimeout: 20, JetStream: true, NoSigs: true,
	}
	if port == 0 {
		options.Port = server.RANDOM_PORT
	}
	scheme := "nats://"
	if a.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(a.CertFile, a.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("reading the server's certificate: %w", err)
		}
		scheme = "tls://"
		options.TLSTimeout = 10
		options.TLSConfig = &tls.Config{Certificates: []tls.Certificate{certificate}}
	}
	e := &embeddedServer{}
	if err = e.makeStore(); err == nil {
		options.StoreDir = e.dir
		err = e.start(options)
	}
	if err != nil {
		e.close()
		return nil, fmt.Errorf("starting the NATS server: %w", err)
	}
	e.url = scheme + e.Addr().String()
	return e, nil
}

// makeStore makes the server's folder, and removes those that killed processes have left.
func (e *embeddedServer) makeStore() (err error) {
	lockOf := func(dir string) *flock.Flock { return filelock.New(filepath.Join(dir, "lock")) }
	// A server makes this subfolder only once it has the lock.
	used, _ := filepath.Glob(filepath.Join(os.TempDir(), storePattern, server.JetStreamStoreDir))
	for _, path := range used {
		lock := lockOf(filepath.Dir(path))
		if free, _ := lock.TryLock(); free {
			lock.Close()
			os.RemoveAll(filepath.Dir(path))
		}
	}
	if e.dir, err = os.MkdirTemp("", storePattern); err != nil {
		return fmt.Errorf("%w; set TMPDIR to a folder that can be written", err)
	}
	e.lock = lockOf(e.dir)
	return e.lock.Lock()
}

func (e *embeddedServer) start(options *server.Options) (err error) {
	if e.Server, err = server.NewServer(options); err != nil {
		return err
	}
	logger := serverLog{fatal: make(chan error, 1)}
	e.SetLogger(logger, false, false)
	e.Start()
	for !e.ReadyForConnections(50 * time.Millisecond) {
		select {
		case err := <-logger.fatal:
			return err
		default:
		}
	}
	return nil
}

func (e *embeddedServer) close() {
	if e.Server != nil {
		e.Shutdown()
		e.WaitForShutdown()
	}
	if e.lock != nil {
		e.lock.Close() // first, because NFS keeps a folder while a file in it is open
		os.RemoveAll(e.dir)
	}
}

// A serverLog keeps the error that stops a server from starting. The server's
// other lines are dropped, since some quote what a client has sent.
type serverLog struct{ fatal chan error }

func (serverLog) Noticef(string, ...any) {}
func (serverLog) Warnf(string, ...any)   {}
func (serverLog) Errorf(string, ...any)  {}
func (serverLog) Debugf(string, ...any)  {}
func (serverLog) Tracef(string, ...any)  {}

func (l serverLog) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}
