//go:build unix

package main

import (
	"bytes"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/nasgpu/nasgpu/search/study"
)

// A site is the processes of one search on loopback.
type site struct {
	*testing.T
	home, dir string
	port      int
	children  []*child
}

func newSite(t *testing.T) *site {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return &site{T: t, home: t.TempDir(), dir: t.TempDir(), port: listener.Addr().(*net.TCPAddr).Port}
}

func (s *site) address() string { return "127.0.0.1:" + strconv.Itoa(s.port) }

func (s *site) start(args ...[]string) *child {
	variables := []string{"env", "XDG_CONFIG_HOME=" + s.home, "XDG_CACHE_HOME=" + s.home,
		"HOME=" + s.home, "TMPDIR=" + s.home}
	c := startChild(s.T, append(variables, slices.Concat(args...)...)...)
	s.children = append(s.children, c)
	deadline := time.AfterFunc(3*time.Minute, func() { _ = c.Process.Kill() })
	s.Cleanup(func() { deadline.Stop(); c.status() })
	return c
}

func (s *site) await(c *child, cue string) {
	s.Helper()
	if !c.until(cue) {
		s.Fatalf("no %q in:\n%s", cue, &c.notes)
	}
}

// worker starts one, and returns it with its name.
func (s *site) worker(access []string) (*child, string) {
	c := s.start([]string{"nasgpu", "worker", "--device", "cpu"}, access)
	s.await(c, "is waiting for a search")
	return c, strings.Fields(c.lines.Text())[1]
}

// freeze stops a worker in the middle of a run that started after a time on the study's clock, and
// returns that run's start.
func (s *site) freeze(c *child, name string, after float64) float64 {
	s.Helper()
	started := func() float64 {
		if now, err := study.Read(s.dir); err == nil {
			for _, trial := range now.Trials {
				for _, r := range trial.Runs {
					if r.Outcome == nil && r.Started > after && r.Device == name+"/cpu" {
						return r.Started
					}
				}
			}
		}
		return 0
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if start := started(); start > 0 {
			_ = c.Process.Signal(syscall.SIGSTOP)
			if time.Sleep(200 * time.Millisecond); started() == start {
				return start
			}
			_ = c.Process.Signal(syscall.SIGCONT)
		}
	}
	s.Fatalf("worker %s was never caught at work", name)
	return 0
}

// natsServer starts a server with an empty disk, and returns what stops it.
func (s *site) natsServer(token string) (stop func()) {
	broker, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: s.port,
		Authorization: token, JetStream: true, NoSigs: true, StoreDir: s.TempDir()})
	if err != nil {
		s.Fatal(err)
	}
	if broker.Start(); !broker.ReadyForConnections(time.Minute) {
		s.Fatal("the NATS server did not start")
	}
	stop = func() { broker.Shutdown(); broker.WaitForShutdown() }
	s.Cleanup(stop)
	return stop
}

func (s *site) keepsSecret(token string) {
	for _, c := range s.children {
		if strings.Contains(c.notes.String(), token) {
			s.Errorf("the token is in a log:\n%s", &c.notes)
		}
	}
	_ = filepath.WalkDir(s.dir, func(path string, _ fs.DirEntry, _ error) error {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(token)) {
			s.Errorf("the token is in %s", path)
		}
		return nil
	})
}

// In one search a worker is killed, another is frozen past its lease, and the server and the coordinator are restarted.
func TestClusterOutlivesFailures(t *testing.T) {
	for method, embedded := range map[string]bool{"dna": true, "pbil": false} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			want, _ := unbroken(t, method)
			s := newSite(t)
			token, tokenFile, stopServer := "open-sesame", filepath.Join(s.home, "nasgpu", "token"), func() {}
			lead, access := []string{"--listen", s.address()}, []string{"--nats", s.address(), "--token-file", tokenFile}
			if !embedded {
				stopServer, access = s.natsServer(token), []string{"--nats", "nats://" + token + "@" + s.address()}
				lead = access
			}
			lead = append([]string{"--lease", "2s"}, lead...)
			coordinator := s.start(tinySearch(method, s.dir), lead)
			s.await(coordinator, "waiting for workers")
			if content, _ := os.ReadFile(tokenFile); embedded {
				token = strings.TrimSpace(string(content))
			}

			killed, name := s.worker(access)
			s.freeze(killed, name, 0)
			_ = killed.Process.Kill()
			s.await(coordinator, "lost "+name)

			frozen, name := s.worker(access)
			clock := s.freeze(frozen, name, 0)
			s.await(coordinator, "lost "+name)
			_ = frozen.Process.Signal(syscall.SIGCONT)
			s.await(frozen, "job ") // It abandons the job or, if it was frozen while claiming that, claims it again.

			if !embedded {
				clock = s.freeze(frozen, name, clock)
				stopServer()
				s.natsServer(token)
				_ = frozen.Process.Signal(syscall.SIGCONT)
			}
			s.await(coordinator, "candidate ")
			s.freeze(frozen, name, clock)
			_ = coordinator.Process.Kill()
			coordinator.status()
			finished := finishedRuns(s.dir)
			coordinator = s.start([]string{"nasgpu", "resume", s.dir}, lead)
			_ = frozen.Process.Signal(syscall.SIGCONT)
			late := s.start([]string{"nasgpu", "worker", "--device", "cpu"}, access)
			coordinator.expect(t, 0, "going on")

			want.check(t, s.dir)
			runs, logged := finishedRuns(s.dir), strings.Count(coordinator.notes.String(), " epochs, ")
			if anyLost(finished, runs) || len(finished)+logged != len(runs) {
				t.Errorf("%d runs before the restart and %d after it made %d", len(finished), logged, len(runs))
			}
			s.start(tinySearch(method, s.dir), lead).expect(t, 0, "") // A finished study needs no workers.
			s.await(late, "using cpu")
			for _, c := range []*child{frozen, late} {
				_ = c.Process.Signal(syscall.SIGTERM)
				c.expect(t, 143, "stopped by a signal")
			}
			killed.status()
			s.keepsSecret(token)
		})
	}
}
