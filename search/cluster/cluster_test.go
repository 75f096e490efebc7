package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

func TestEverySlotIsFilled(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Lease: 5 * time.Second})
	var mu sync.Mutex
	open, most, all := map[string]int{}, map[string]int{}, make(chan struct{})
	full := sync.OnceFunc(func() { close(all) })
	r.startWorker(WorkerOptions{execute: fakeExecute(func(job trial) (study.Outcome, error) {
		name := job.device.Info().Name
		mu.Lock()
		open[name]++
		most[name] = max(most[name], open[name])
		if open["cuda:0"]+open["cuda:1"] == 5 {
			time.AfterFunc(50*time.Millisecond, full)
		}
		mu.Unlock()
		<-all
		mu.Lock()
		defer mu.Unlock()
		open[name]--
		return succeed(job)
	})}, &fakeDevice{name: "cuda:0", slots: 3}, &fakeDevice{name: "cuda:1", slots: 2})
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
	const epochs = 2*maxPoints + 7
	r := newRig(t, Options{Lease: time.Minute})
	r.startWorker(WorkerOptions{execute: fakeExecute(func(job trial) (study.Outcome, error) {
		for i := range epochs {
			_ = job.report(pool.Event{Point: &study.Point{Epoch: float64(i + 1)}})
		}
		return succeed(job)
	})})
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
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	r := newRig(t, Options{Lease: 5 * time.Second})
	large, cache := checkpoint(1<<20), t.TempDir()
	link := r.proxy()
	o := WorkerOptions{Access: link.Access, Cache: cache, execute: fakeExecute(func(job trial) (study.Outcome, error) {
		_, missing := job.Get(pool.CheckpointFile(job.Name))
		err := job.Put(pool.CheckpointFile(job.Name), large)
		back, getErr := job.Get(pool.CheckpointFile(job.Name))
		if !errors.Is(missing, fs.ErrNotExist) || !bytes.Equal(back, large) {
			t.Errorf("job %s: at first %v, then %d of %d bytes", job.Name, missing, len(back), len(large))
		}
		return study.Outcome{State: study.Done}, errors.Join(err, getErr, job.putModel())
	})}
	all := jobs(2)
	all[0].Keep, all[1].Keep = true, true
	for i := range all {
		wait, stop := r.startWorker(o)
		must(t, r.start(t.Context(), all[i:i+1])())
		stop()
		_ = wait()
		_, err := pool.Model(&r.store, all[i].Name)
		must(t, err)
	}
	// The checkpoint goes to the coordinator twice and comes back once.
	if carried := link.carried.Load(); carried > int64(4*len(large)) || r.logs.count("fetching the data set") != 1 {
		t.Errorf("the second worker must fetch nothing, but %d bytes travelled", carried)
	}
	eventually(t, "the spools to close", func() bool { return spoolsOpenIn(temp) == 0 })
	if left, _ := filepath.Glob(filepath.Join(temp, "nasgpu-spool-*")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

// spoolsOpenIn counts this process's open spools, on Linux.
func spoolsOpenIn(dir string) (n int) {
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	for _, descriptor := range descriptors {
		if path, _ := os.Readlink(descriptor); strings.HasPrefix(path, filepath.Join(dir, "nasgpu-spool-")) {
			n++
		}
	}
	return n
}

func TestCacheIsBoundedAndChecked(t *testing.T) {
	c := cache{dir: t.TempDir(), maxFiles: 3, maxBytes: 100}
	put := func(letter string, n int, hours int) file {
		content := []byte(strings.Repeat(letter, n))
		f := describe(letter, content)
		must(t, c.put(f, content))
		_ = os.Chtimes(filepath.Join(c.dir, f.Hash), time.Time{}, time.Now().Add(-time.Duration(hours)*time.Hour))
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
