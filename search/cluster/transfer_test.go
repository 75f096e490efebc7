package cluster

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"pgregory.net/rapid"

	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

// roundTrip is a job that checks its data, stores a checkpoint and reads that back.
func roundTrip(t *testing.T, r *rig, content []byte) executeFunc {
	return fakeExecute(func(job trial) (study.Outcome, error) {
		putErr := job.Put(pool.CheckpointFile(job.Name), content)
		back, getErr := job.Get(pool.CheckpointFile(job.Name))
		if !bytes.Equal(back, content) || !bytes.Equal(job.data.Images.Pixels, r.set.All().Pixels) {
			t.Errorf("the data set or the checkpoint changed on its way: %v, %v", putErr, getErr)
		}
		return study.Outcome{State: study.Done}, errors.Join(putErr, getErr)
	})
}

// The server drops a client that is a megabyte behind, and takes only small messages.
func TestSlowLinkCarriesLargeFiles(t *testing.T) {
	t.Parallel()
	for _, slowSide := range []string{"worker", "coordinator"} {
		t.Run(slowSide, func(t *testing.T) {
			t.Parallel()
			s := startServer(t, server.Options{JetStream: true, MaxPending: 1 << 20, MaxPayload: 256 << 10})
			access := map[string]Access{"worker": {URL: s.ClientURL()}, "coordinator": {URL: s.ClientURL()}}
			access[slowSide] = startProxy(t, s.Addr(), linkQuality{bytesPerSecond: 8e6}).Access
			r := newRigWithData(t, bulkyNoise(t, 10), Options{Access: access["coordinator"], Lease: 5 * time.Second})
			r.startWorker(WorkerOptions{Access: access["worker"], execute: roundTrip(t, r, checkpoint(1<<20))})
			must(t, r.start(t.Context(), jobs(1))())
			if s.NumSlowConsumers() > 0 || len(r.lost) > 0 {
				t.Errorf("%d slow consumers, and the lost leases %v", s.NumSlowConsumers(), r.lost)
			}
		})
	}
}

// No connection lasts for a whole file, in either direction.
func TestTransfersResumeAfterBreaks(t *testing.T) {
	t.Parallel()
	r := newRigWithData(t, bulkyNoise(t, 3), Options{Lease: 10 * time.Second})
	flaky := startProxy(t, r.server.Addr(), linkQuality{cutAfter: 2 << 20})
	r.startWorker(WorkerOptions{Access: flaky.Access, execute: roundTrip(t, r, checkpoint(3<<18))})
	must(t, r.start(t.Context(), jobs(1))())
	for _, line := range []string{"fetching the data set stopped at", "sending 0.checkpoint stopped at", "broke ("} {
		if r.logs.count(line) == 0 {
			t.Errorf("the log lacks %q", line)
		}
	}
}

func TestDownloadResumesFromTheCache(t *testing.T) {
	t.Parallel()
	for name, damaged := range map[string]bool{"sound": false, "damaged": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRigWithData(t, bulkyNoise(t, 3), Options{Lease: 5 * time.Second})
			size, dir := r.data.file.Size, t.TempDir()
			partial := filepath.Join(dir, "data", r.data.file.Hash)
			slow := startProxy(t, r.server.Addr(), linkQuality{bytesPerSecond: 1e6})
			left, stop := r.startWorker(WorkerOptions{Access: slow.Access, Cache: dir})
			eventually(t, "a part of the data set", func() bool {
				info, err := os.Stat(partial)
				return err == nil && info.Size() > size/10
			})
			stop()
			_ = left()
			if damaged {
				must(t, os.WriteFile(partial, make([]byte, size/10), 0o600))
			}

			fast := r.proxy()
			r.startWorker(WorkerOptions{Access: fast.Access, Cache: dir, execute: roundTrip(t, r, checkpoint(1))})
			must(t, r.start(t.Context(), jobs(1))())
			if carried := fast.carried.Load(); (carried > size) != damaged {
				t.Errorf("%d bytes travelled for a data set of %d", carried, size)
			}
		})
	}
}

func TestPartsReassembleTheDataSet(t *testing.T) {
	d, err := shareData(noise(t, 100))
	must(t, err)
	rapid.Check(t, func(t *rapid.T) {
		var content []byte
		for int64(len(content)) < d.file.Size {
			content = append(content, d.part(int64(len(content)), rapid.Int64Range(100, 5000).Draw(t, "length"))...)
		}
		if !d.file.matches(content) {
			t.Fatal("the parts do not match the checksum")
		}
	})
}

func TestPartSizeSettlesWithinAHeartbeat(t *testing.T) {
	for bytesPerSecond, want := range map[int64]int64{1e3: minPartSize, 1e5: 64 << 10, 1e9: maxPartSize} {
		for _, size := range []int64{minPartSize, maxPartSize} {
			for range 10 {
				size = nextPartSize(size, time.Duration(size)*time.Second/time.Duration(bytesPerSecond), time.Second)
			}
			if size != want {
				t.Errorf("at %d bytes a second, parts settle at %d, want %d", bytesPerSecond, size, want)
			}
		}
	}
}
