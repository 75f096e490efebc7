package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

func TestEverySlotIsFilled(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Lease: 5 * time.Second})
	var mu sync.Mutex
	open, most, all := map[string]int{}, map[string]int{}, make(chan struct{})
	full := sync.OnceFunc(func() { close(all) })
	r.hire(WorkerOptions{execute: pretend(func(job trial) (study.Outcome, error) {
		name := job.device.Info().Name
		mu.Lock()
		open[name]++
		if most[name] = max(most[name], open[name]); open["cuda:0"]+open["cuda:1"] == 5 {
			time.AfterFunc(50*time.Millisecond, full)
		}
		mu.Unlock()
		<-all
		mu.Lock()
		defer mu.Unlock()
		open[name]--
		return succeed(job)
	})}, &card{name: "cuda:0", slots: 3}, &card{name: "cuda:1", slots: 2})
	must(t, r.Ready(t.Context()))
	if d := r.Devices(); pool.Slots(d) != 5 || !strings.HasSuffix(d[1].Name, "/cuda:1") {
		t.Errorf("the devices are %+v", d)
	}
	must(t, r.start(t.Context(), jobs(40))())
	mu.Lock()
	defer mu.Unlock()
	if want := map[string]int{"cuda:0": 3, "cuda:1": 2}; !reflect.DeepEqual(most, want) {
		t.Errorf("jobs at once: %v, want %v", most, want)
	}
}

func TestCurveArrivesWholeAndInOrder(t *testing.T) {
	t.Parallel()
	const epochs = 2*mostPoints + 7
	r := newRig(t, Options{Lease: time.Minute})
	r.hire(WorkerOptions{execute: func(_ context.Context, _ engine.Device, _ *train.Data, _ pool.Job, _ pool.Store, report func(pool.Event) error) (study.Outcome, error) {
		for i := range epochs {
			_ = report(pool.Event{Point: &study.Point{Epoch: float64(i + 1)}})
		}
		return succeed(trial{})
	}})
	last := 0.0
	must(t, r.Run(t.Context(), jobs(1), &r.store, func(e pool.Event) error {
		if e.Point != nil && e.Point.Epoch == last+1 {
			last++
		} else if e.Point != nil || e.Outcome != nil && last != epochs {
			return fmt.Errorf("%+v after epoch %v", e, last)
		}
		return nil
	}))
}

func TestFilesTravelAndLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Lease: 5 * time.Second})
	large, cache := checkpoint(window/2), t.TempDir()
	o := WorkerOptions{Cache: cache, execute: pretend(func(job trial) (study.Outcome, error) {
		_, missing := job.Get(pool.CheckpointFile(job.Name))
		err := job.Put(pool.CheckpointFile(job.Name), large)
		back, getErr := job.Get(pool.CheckpointFile(job.Name))
		if !errors.Is(missing, fs.ErrNotExist) || !bytes.Equal(back, large) || !bytes.Equal(job.data.Images.Pixels, r.data.set.All().Pixels) {
			t.Errorf("job %s: at first %v, then %d of %d bytes", job.Name, missing, len(back), len(large))
		}
		return study.Outcome{State: study.Done}, errors.Join(err, getErr, job.Put(pool.ModelFile(job.Name), zeroModel(job.Network, job.data)))
	})}
	all := jobs(2)
	all[0].Keep, all[1].Keep = true, true
	for i := range all {
		wait, stop := r.hire(o)
		must(t, r.start(t.Context(), all[i:i+1])())
		stop()
		_ = wait()
		_, err := pool.Model(&r.store, all[i].Name)
		must(t, err)
	}
	b, err := r.bucketOf(t.Context(), file{})
	must(t, err)
	info, err := b.stream.Info(t.Context())
	must(t, err)
	// The checkpoint, in chunks of 128 KiB, goes to the coordinator twice and comes back once.
	if info.State.Msgs > 0 || info.State.LastSeq > uint64(4*len(large)>>17) || r.notes.count("fetching the data set") != 1 {
		t.Errorf("the store must be empty, and the second worker must fetch nothing: %+v", info.State)
	}
}

func TestCacheIsBoundedAndChecked(t *testing.T) {
	c := cache{dir: t.TempDir(), files: 3, bytes: 100}
	put := func(letter string, n int, age time.Duration) file {
		content := []byte(strings.Repeat(letter, n))
		f := describe(letter, content)
		must(t, c.put(f, content))
		_ = os.Chtimes(filepath.Join(c.dir, f.Hash), time.Time{}, time.Now().Add(-age*time.Hour))
		return f
	}
	files := []file{put("a", 10, 9), put("b", 10, 8), put("c", 10, 7)}
	expect := func(want string) {
		t.Helper()
		got := ""
		for _, f := range files {
			if _, err := os.Stat(filepath.Join(c.dir, f.Hash)); err == nil {
				got += f.Name
			}
		}
		if got != want {
			t.Errorf("the cache holds %q, want %q", got, want)
		}
	}
	c.get(files[0])
	files = append(files, put("d", 10, 6))
	expect("acd")
	files = append(files, put("e", 85, 5), put("f", 101, 4))
	expect("ae")
	must(t, os.WriteFile(filepath.Join(c.dir, files[0].Hash), []byte("aaaaaaaaab"), 0o600))
	if _, ok := c.get(files[0]); ok {
		t.Error("a damaged file was used")
	}
}

func TestLateResultDoesNotCount(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{})
	line, frozen, woken := r.relay(), make(chan struct{}), make(chan struct{})
	r.hire(WorkerOptions{Access: line.Access, execute: pretend(func(job trial) (study.Outcome, error) {
		line.frozen.Lock()
		close(frozen)
		<-woken
		_ = job.Put(pool.CheckpointFile(job.Name), checkpoint(1))
		return study.Outcome{State: study.Done, Images: 1}, nil
	})})
	wait := r.start(t.Context(), jobs(1))
	<-frozen
	r.hire(WorkerOptions{execute: pretend(func(trial) (study.Outcome, error) {
		close(woken)
		line.frozen.Unlock()
		eventually(t, "the late result", func() bool { return r.notes.count("abandoned") == 1 })
		return study.Outcome{State: study.Done, Images: 2}, nil
	})})
	must(t, wait())
	if _, err := r.store.Get(pool.CheckpointFile("0")); err == nil || r.ends["0"].Outcome.Images != 2 || r.lost["0"] != 1 {
		t.Errorf("the first attempt left its mark: %v, %+v, %v", err, r.ends["0"].Outcome, r.lost)
	}
}

func TestRepeatedMessagesCountOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Lease: time.Minute})
	wait := r.start(t.Context(), jobs(2))
	send := func(k kind, job, attempt string) reply {
		m := message{Kind: k, Worker: "w", ticket: ticket{Session: r.session, Job: job}, Attempt: attempt, Outcome: &study.Outcome{State: study.Done}}
		answer, err := r.request(t.Context(), m, time.Minute)
		must(t, err)
		return answer
	}
	eventually(t, "the claim", func() bool { return send(kindClaim, "0", "a").Job != nil })
	if send(kindClaim, "0", "a").Job == nil || !send(kindClaim, "0", "b").Gone || !send(kindEnd, "0", "b").Gone {
		t.Error("a claim must hold for its attempt, and for no other")
	}
	if send(kindEnd, "0", "a").Gone || !send(kindEnd, "0", "a").Gone || !send(kindClaim, "0", "a").Gone {
		t.Error("the first outcome must end the job")
	}
	send(kindClaim, "1", "c")
	send(kindEnd, "1", "c")
	must(t, wait())
}

// The killer takes down each worker that it meets, with all that runs beside it.
func TestJobThatKillsWorkersIsGivenUpAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{})
	wait := r.start(t.Context(), jobs(3))
	for try := range tries + 1 {
		line := r.relay()
		var started atomic.Int64
		var dead atomic.Bool
		r.hire(WorkerOptions{Access: line.Access, execute: pretend(func(job trial) (study.Outcome, error) {
			if started.Add(1); try < tries-1 {
				eventually(t, "company", func() bool { return started.Load() == 3 })
			}
			if job.Name == "0" {
				line.frozen.Lock()
				context.AfterFunc(t.Context(), line.frozen.Unlock)
				dead.Store(true)
			}
			if try < tries-1 || job.Name == "0" {
				<-t.Context().Done()
			}
			pause(job.ctx, 100*time.Millisecond)
			return succeed(job)
		})}, &card{name: "cuda:0", slots: 3})
		eventually(t, "the worker's death", func() bool { return try == tries || dead.Load() })
	}
	must(t, wait())
	killer := r.ends["0"].Outcome
	if killer.State != study.Failed || !strings.Contains(killer.Error, "given up after 3") || r.ends["1"].Outcome.State != study.Done || r.ends["2"].Outcome.State != study.Done {
		t.Errorf("the outcomes are %+v, %+v and %+v", killer, r.ends["1"].Outcome, r.ends["2"].Outcome)
	}
}

func TestJobThatAdvancesOutlastsAnyNumberOfLosses(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Lease: 5 * time.Second})
	all := jobs(1)
	all[0].Limit = 100
	wait, limit := r.start(t.Context(), all), 101.0
	for range tries + 1 {
		lost, _ := r.hire(WorkerOptions{execute: pretend(func(job trial) (study.Outcome, error) {
			if job.Limit >= limit || job.Limit < 40 {
				t.Errorf("a limit of %v s follows one of %v s", job.Limit, limit)
			}
			limit = job.Limit
			return study.Outcome{}, errors.Join(job.Put(pool.CheckpointFile(job.Name), checkpoint(1)), engine.ErrDeviceLost)
		})})
		if err := lost(); !errors.Is(err, pool.ErrNoDevice) {
			t.Fatalf("a worker without devices ended with %v", err)
		}
	}
	r.hire(WorkerOptions{execute: pretend(succeed)})
	if must(t, wait()); r.ends["0"].Outcome.State != study.Done || len(r.lost) > 0 {
		t.Errorf("got %+v after the faults %v", r.ends["0"].Outcome, r.lost)
	}
}

func TestStoppingSavesJobs(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Lease: 2 * time.Second})
	found := make(chan []byte)
	saver := func(n int) WorkerOptions {
		return WorkerOptions{execute: pretend(func(job trial) (study.Outcome, error) {
			content, _ := job.Get(pool.CheckpointFile(job.Name))
			found <- content
			<-job.ctx.Done()
			return study.Outcome{}, errors.Join(job.ctx.Err(), job.Put(pool.CheckpointFile(job.Name), checkpoint(n)))
		})}
	}
	ctx, stopSearch := context.WithCancel(t.Context())
	wait := r.start(ctx, jobs(1))
	left, stopWorker := r.hire(saver(1))
	<-found
	stopWorker()
	if err := left(); !errors.Is(err, context.Canceled) || len(r.Devices()) > 0 {
		t.Errorf("the worker ended with %v, leaving %v", err, r.Devices())
	}
	r.hire(saver(2))
	if !bytes.Equal(<-found, checkpoint(1)) {
		t.Error("the second worker did not get the first one's checkpoint")
	}
	stopSearch()
	err := wait()
	if saved, _ := r.store.Get(pool.CheckpointFile("0")); !errors.Is(err, context.Canceled) || !bytes.Equal(saved, checkpoint(2)) || len(r.lost)+len(r.ends) > 0 {
		t.Errorf("the search ended with %v, %d bytes saved, faults %v and outcomes %v", err, len(saved), r.lost, r.ends)
	}
}

func TestQueueIsRebuilt(t *testing.T) {
	t.Parallel()
	s := startServer(t, server.Options{JetStream: true})
	r := newRig(t, Options{Access: Access{URL: s.ClientURL()}, Lease: 2 * time.Second})
	started, proceed := make(chan struct{}), make(chan struct{})
	r.hire(WorkerOptions{execute: pretend(func(job trial) (study.Outcome, error) {
		started <- struct{}{}
		<-proceed
		return study.Outcome{State: study.Done}, job.Put(pool.CheckpointFile(job.Name), checkpoint(1))
	})})
	mishaps := []func(){
		func() {
			stream, err := r.js.Stream(t.Context(), r.stream())
			must(t, err)
			must(t, stream.Purge(t.Context()))
		},
		func() { must(t, r.js.DeleteConsumer(t.Context(), r.stream(), consumerName)) },
		func() { // for longer than a lease, and its disk is lost
			var port int
			_, err := fmt.Sscanf(s.Addr().String(), "127.0.0.1:%d", &port)
			must(t, err)
			s.Shutdown()
			time.Sleep(r.o.Lease + r.o.Lease/4)
			startServer(t, server.Options{JetStream: true, Port: port})
		},
		func() {},
	}
	wait := r.start(t.Context(), jobs(len(mishaps)))
	for _, mishap := range mishaps {
		<-started
		mishap()
		proceed <- struct{}{}
	}
	if must(t, wait()); len(r.lost) > 0 {
		t.Errorf("jobs were blamed: %v", r.lost)
	}
}

func TestWorkerServesOneSearchAfterAnother(t *testing.T) {
	t.Parallel()
	s := startServer(t, server.Options{JetStream: true})
	a := Access{URL: s.ClientURL()}
	r := newRig(t, Options{Access: a})
	left, _ := r.hire(WorkerOptions{Idle: 2 * time.Second, execute: pretend(func(job trial) (study.Outcome, error) {
		return study.Outcome{State: study.Done, Images: int64(len(job.data.Images.Labels))}, nil
	})})
	must(t, r.start(t.Context(), jobs(1))())
	_, err := Coordinate(t.Context(), noise(t, 50), Options{Access: a})
	wantError(t, err, "another search is coordinating")
	beside, err := Coordinate(t.Context(), noise(t, 50), Options{Access: Access{URL: a.URL, Name: "other"}})
	must(t, err)
	beside.Close()

	r.Close()
	next, err := Coordinate(t.Context(), noise(t, 60), Options{Access: a})
	must(t, err)
	must(t, next.Run(t.Context(), jobs(1), &r.store, func(e pool.Event) error {
		if e.Outcome != nil && e.Outcome.Images != 60 {
			return errors.New("the worker kept the last search's data")
		}
		return nil
	}))
	next.Close()
	if must(t, left()); s.GlobalAccount().JetStreamUsage().Streams != 0 {
		t.Error("streams are left on the server")
	}
}

type fullDisk struct{ pool.Memory }

func (*fullDisk) Put(string, []byte) error { return study.ErrWrite }

func TestFailuresOutsideAJobEndTheRun(t *testing.T) {
	t.Parallel()
	save := WorkerOptions{execute: pretend(func(job trial) (study.Outcome, error) {
		return study.Outcome{State: study.Done}, job.Put(pool.CheckpointFile(job.Name), checkpoint(1<<18))
	})}
	noOutcome := func(e pool.Event) error {
		if e.Outcome != nil {
			return errors.New("the job was blamed")
		}
		return nil
	}
	r := newRig(t, Options{})
	r.hire(save)
	wantError(t, r.Run(t.Context(), jobs(1), &fullDisk{}, noOutcome), study.ErrWrite.Error())
	wantError(t, r.Run(t.Context(), jobs(1), &r.store, func(pool.Event) error { return study.ErrWrite }), study.ErrWrite.Error())

	small := startServer(t, server.Options{JetStream: true, JetStreamMaxStore: 500_000, JetStreamMaxMemory: 1 << 20})
	r = newRig(t, Options{Access: Access{URL: small.ClientURL()}, Lease: 500 * time.Millisecond})
	r.hire(save)
	wantError(t, r.Run(t.Context(), jobs(1), &r.store, noOutcome), "could not move a file")
}
