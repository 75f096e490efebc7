package cluster

import (
	"bytes"
	"context"
	"errors"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/internal/search/pooltest"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

func TestLateResultDoesNotCount(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{})
	proxy, frozen, woken := r.proxy(), make(chan struct{}), make(chan struct{})
	r.startWorker(WorkerOptions{Access: proxy.Access, execute: fakeExecute(func(job trial) (study.Outcome, error) {
		proxy.frozen.Lock()
		close(frozen)
		<-woken
		_ = job.Put(pool.CheckpointFile(job.Name), checkpoint(1))
		return study.Outcome{State: study.Done, Images: 1}, nil
	})})
	wait := r.start(t.Context(), jobs(1))
	<-frozen
	r.startWorker(WorkerOptions{execute: fakeExecute(func(trial) (study.Outcome, error) {
		close(woken)
		proxy.frozen.Unlock()
		eventually(t, "the late result", func() bool { return r.logs.count("abandoned") == 1 })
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
		m := message{Kind: k, Worker: "w", ticket: ticket{Session: r.session, Job: job}, Attempt: attempt}
		m.Outcome = &study.Outcome{State: study.Done}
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
	for try := range maxAttempts + 1 {
		proxy := r.proxy()
		var started atomic.Int64
		var dead atomic.Bool
		r.startWorker(WorkerOptions{Access: proxy.Access, execute: fakeExecute(func(job trial) (study.Outcome, error) {
			started.Add(1)
			if try < maxAttempts-1 {
				eventually(t, "company", func() bool { return started.Load() == 3 })
			}
			if job.Name == "0" {
				proxy.frozen.Lock()
				context.AfterFunc(t.Context(), proxy.frozen.Unlock)
				dead.Store(true)
			}
			if try < maxAttempts-1 || job.Name == "0" {
				<-t.Context().Done()
			}
			sleep(job.ctx, 100*time.Millisecond)
			return succeed(job)
		})}, &fakeDevice{name: "cuda:0", slots: 3})
		eventually(t, "the worker's death", func() bool { return try == maxAttempts || dead.Load() })
	}
	must(t, wait())
	killer := r.ends["0"].Outcome
	othersDone := r.ends["1"].Outcome.State == study.Done && r.ends["2"].Outcome.State == study.Done
	if killer.State != study.Failed || !strings.Contains(killer.Error, "given up after 3") || !othersDone {
		t.Errorf("the outcomes are %+v, %+v and %+v", killer, r.ends["1"].Outcome, r.ends["2"].Outcome)
	}
}

func TestJobThatAdvancesOutlastsAnyNumberOfLosses(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Lease: 5 * time.Second})
	all := jobs(1)
	all[0].Limit = 100
	wait, limit := r.start(t.Context(), all), 101.0
	for range maxAttempts + 1 {
		lost, _ := r.startWorker(WorkerOptions{execute: fakeExecute(func(job trial) (study.Outcome, error) {
			if job.Limit >= limit || job.Limit < 40 {
				t.Errorf("a limit of %v s follows one of %v s", job.Limit, limit)
			}
			limit = job.Limit
			err := job.Put(pool.CheckpointFile(job.Name), checkpoint(1))
			return study.Outcome{}, errors.Join(err, engine.ErrDeviceLost)
		})})
		if err := lost(); !errors.Is(err, pool.ErrNoDevice) {
			t.Fatalf("a worker without devices ended with %v", err)
		}
	}
	r.startWorker(WorkerOptions{execute: fakeExecute(succeed)})
	must(t, wait())
	if r.ends["0"].Outcome.State != study.Done || len(r.lost) > 0 {
		t.Errorf("got %+v after the faults %v", r.ends["0"].Outcome, r.lost)
	}
}

func TestOneWorkersFailuresDoNotSpoilTheSearch(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Workers: 2, Lease: 2 * time.Second})
	tooLarge := study.Outcome{State: study.TooLarge}
	r.startWorker(WorkerOptions{execute: fakeExecute(func(trial) (study.Outcome, error) { return tooLarge, nil })})
	r.startWorker(WorkerOptions{execute: fakeExecute(func(job trial) (study.Outcome, error) {
		time.Sleep(10 * time.Millisecond)
		if job.Name == "3" {
			return tooLarge, nil
		}
		return succeed(job)
	})})
	must(t, r.Ready(t.Context()))
	must(t, r.start(t.Context(), jobs(10))())
	for name, e := range r.ends {
		if e.Outcome.State.Failure() != (name == "3") {
			t.Errorf("job %s ended as %s", name, e.Outcome.State)
		}
	}
}

func TestStoppingSavesJobs(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Lease: 2 * time.Second})
	found := make(chan []byte)
	saver := func(n int) WorkerOptions {
		return WorkerOptions{execute: fakeExecute(func(job trial) (study.Outcome, error) {
			content, _ := job.Get(pool.CheckpointFile(job.Name))
			found <- content
			<-job.ctx.Done()
			return study.Outcome{}, errors.Join(job.ctx.Err(), job.Put(pool.CheckpointFile(job.Name), checkpoint(n)))
		})}
	}
	ctx, stopSearch := context.WithCancel(t.Context())
	wait := r.start(ctx, jobs(1))
	left, stopWorker := r.startWorker(saver(1))
	<-found
	stopWorker()
	if err := left(); !errors.Is(err, context.Canceled) || len(r.Devices()) > 0 {
		t.Errorf("the worker ended with %v, leaving %v", err, r.Devices())
	}
	r.startWorker(saver(2))
	if !bytes.Equal(<-found, checkpoint(1)) {
		t.Error("the second worker did not get the first one's checkpoint")
	}
	stopSearch()
	err := wait()
	saved, _ := r.store.Get(pool.CheckpointFile("0"))
	if !errors.Is(err, context.Canceled) || !bytes.Equal(saved, checkpoint(2)) || len(r.lost)+len(r.ends) > 0 {
		t.Errorf("the search ended with %v, %d bytes saved, faults %v and outcomes %v", err, len(saved), r.lost, r.ends)
	}
}

func TestQueueIsRebuilt(t *testing.T) {
	t.Parallel()
	s := startServer(t, server.Options{JetStream: true})
	r := newRig(t, Options{Access: Access{URL: s.ClientURL()}, Lease: 2 * time.Second})
	started, proceed := make(chan struct{}), make(chan struct{})
	left, stop := r.startWorker(WorkerOptions{execute: fakeExecute(func(job trial) (study.Outcome, error) {
		started <- struct{}{}
		<-proceed
		return study.Outcome{State: study.Done}, job.Put(pool.CheckpointFile(job.Name), checkpoint(1))
	})})
	faults := []func(){
		func() {
			stream, err := r.js.Stream(t.Context(), r.stream())
			must(t, err)
			must(t, stream.Purge(t.Context()))
		},
		func() { must(t, r.js.DeleteConsumer(t.Context(), r.stream(), consumerName)) },
		func() { // for longer than a lease, and its disk is lost
			port := s.Addr().(*net.TCPAddr).Port
			s.Shutdown()
			time.Sleep(r.o.Lease + r.o.Lease/4)
			startServer(t, server.Options{JetStream: true, Port: port})
		},
		func() {},
	}
	wait := r.start(t.Context(), jobs(len(faults)))
	for _, fault := range faults {
		<-started
		fault()
		proceed <- struct{}{}
	}
	must(t, wait())
	if len(r.lost) > 0 {
		t.Errorf("jobs were blamed: %v", r.lost)
	}
	stop()
	_ = left() // before the server goes
}

func TestWorkerServesOneSearchAfterAnother(t *testing.T) {
	t.Parallel()
	s := startServer(t, server.Options{JetStream: true})
	a := Access{URL: s.ClientURL()}
	r := newRig(t, Options{Access: a})
	countImages := fakeExecute(func(job trial) (study.Outcome, error) {
		return study.Outcome{State: study.Done, Images: int64(len(job.data.Images.Labels))}, nil
	})
	left, _ := r.startWorker(WorkerOptions{Idle: 2 * time.Second, execute: countImages})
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
	next.Finish(t.Context())
	next.Close()
	must(t, left())
	if s.GlobalAccount().JetStreamUsage().Streams != 0 {
		t.Error("streams are left on the server")
	}
}

func TestAReplacementTellsWorkersThatTheSearchIsFinished(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{})
	left, _ := r.startWorker(WorkerOptions{Idle: 5 * time.Second, execute: fakeExecute(succeed)})
	must(t, r.start(t.Context(), jobs(1))())
	address := strings.TrimPrefix(r.URL(), "nats://")
	r.Close()
	must(t, Dismiss(t.Context(), Options{Listen: address, Access: Access{Token: secret}}))
	must(t, left())
}

type fullDisk struct{ pooltest.Memory }

func (*fullDisk) Put(string, []byte) error { return study.ErrWrite }

func TestFailuresOutsideAJobEndTheRun(t *testing.T) {
	t.Parallel()
	save := WorkerOptions{execute: fakeExecute(func(job trial) (study.Outcome, error) {
		return study.Outcome{State: study.Done}, job.Put(pool.CheckpointFile(job.Name), checkpoint(1<<18))
	})}
	noOutcome := func(e pool.Event) error {
		if e.Outcome != nil {
			return errors.New("the job was blamed")
		}
		return nil
	}
	r := newRig(t, Options{})
	r.startWorker(save)
	wantError(t, r.Run(t.Context(), jobs(1), &fullDisk{}, noOutcome), study.ErrWrite.Error())
	cannotRecord := func(pool.Event) error { return study.ErrWrite }
	wantError(t, r.Run(t.Context(), jobs(1), &r.store, cannotRecord), study.ErrWrite.Error())
}

func TestUnusableTempFolderEndsTheRun(t *testing.T) {
	r := newRig(t, Options{Lease: 500 * time.Millisecond})
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	r.startWorker(WorkerOptions{execute: fakeExecute(func(job trial) (study.Outcome, error) {
		return study.Outcome{State: study.Done}, job.Put(pool.CheckpointFile(job.Name), checkpoint(1))
	})})
	wantError(t, r.start(t.Context(), jobs(1))(), "set the coordinator's TMPDIR")
	if len(r.ends) > 0 {
		t.Errorf("the job was blamed: %+v", r.ends)
	}
}

// A scheduler replaces only the workers that fail.
func TestIdleWorkerFailsIfItsSearchIsUnfinished(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{})
	left, _ := r.startWorker(WorkerOptions{Idle: 2 * time.Second, execute: fakeExecute(succeed)})
	must(t, r.start(t.Context(), jobs(1))())
	r.Close()
	wantError(t, left(), "the search is unfinished")
}
