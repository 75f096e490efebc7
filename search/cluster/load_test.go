//go:build linux

package cluster

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/cpu"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

var program = flag.String("nasgpu", "", "the built program, for BenchmarkCoordinator")

// simulate gives each candidate a point and a score at once, and a model if the job keeps one.
// Only the final training and its test are real.
func simulate(real engine.Device) executeFunc {
	return fakeExecute(func(job trial) (study.Outcome, error) {
		if job.Val == 0 {
			return pool.Execute(job.ctx, real, job.data, job.Job, job.Store, job.report)
		}
		_, _ = job.Get(pool.CheckpointFile(job.Name))
		var err error
		if job.From != "" {
			_, err = job.Get(pool.ModelFile(job.From))
		}
		if job.Keep && err == nil {
			err = job.putModel()
		}
		score := &study.Score{Accuracy: float64(crc32.ChecksumIEEE([]byte(job.Network.Genome))) / (1 << 32), Loss: 1}
		_ = job.report(pool.Event{Point: &study.Point{Epoch: 1, Train: *score, Val: score}})
		return study.Outcome{State: study.Done, Epochs: 1, Val: score, Seconds: 0.001}, err
	})
}

func residentMiB(pid int) float64 {
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	var size, resident, shared int
	_, _ = fmt.Sscan(string(statm), &size, &resident, &shared)
	return float64((resident-shared)*os.Getpagesize()) / (1 << 20)
}

// BenchmarkCoordinator feeds the real program 10,000 candidates from 200 simulated workers, each with a connection
// of its own. Under the quick preset every candidate also sends its weights, which are checked and written to disk.
func BenchmarkCoordinator(b *testing.B) {
	if *program == "" {
		b.Skip("needs -nasgpu PROGRAM")
	}
	version, err := exec.Command(*program, "--version").Output()
	must(b, err)
	for _, preset := range []string{"paper", "quick"} {
		b.Run(preset, func(b *testing.B) {
			for b.Loop() {
				load(b, preset, strings.Fields(string(version))[2], 200, 10_000)
			}
		})
	}
}

func load(b *testing.B, preset, version string, workers, candidates int) {
	var working sync.WaitGroup
	defer working.Wait()
	ctx, cancel := context.WithTimeout(b.Context(), 5*time.Minute)
	defer cancel()
	device, err := cpu.Open(cpu.Options{})
	must(b, err)
	b.Cleanup(func() { device.Close() })
	dir := b.TempDir()
	search := exec.CommandContext(ctx, *program, "search", "dna", "--preset", preset,
		"--data", "mnist-sample", "--out", dir,
		"--size", "8", "--width", "0.05", "--depth", "10", "--final-epochs", "1", "--candidates", strconv.Itoa(candidates),
		"--listen", "127.0.0.1:0", "--token", secret, "--workers", strconv.Itoa(workers))
	stderr, err := search.StderrPipe()
	must(b, err)
	must(b, search.Start())

	var start time.Time
	var last string
	listening, results := regexp.MustCompile(`^listening at (\S+);`), 0
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		last = lines.Text()
		if found := listening.FindStringSubmatch(last); found != nil {
			o := WorkerOptions{Access: Access{URL: found[1], Token: secret}, Version: version, execute: simulate(device)}
			for range workers {
				working.Go(func() { _ = Work(ctx, []engine.Device{&fakeDevice{name: "cpu", slots: 1}}, o) })
			}
		} else if strings.HasPrefix(last, "plan:") && results == 0 {
			start = time.Now()
		} else if strings.HasPrefix(last, "candidate ") {
			results++
			if results%(candidates/5) == 0 && results <= candidates {
				b.ReportMetric(residentMiB(search.Process.Pid), fmt.Sprintf("MiB@%05d", results))
				b.ReportMetric(float64(results)/time.Since(start).Seconds(), "results/s")
			}
		}
	}
	if err := search.Wait(); err != nil {
		b.Fatal(err, last)
	}
	s, err := study.Read(dir)
	must(b, err)
	b.ReportMetric(float64(len(s.Candidates())), "candidates")
	for _, args := range [][]string{{"trials", dir}, {"report", "--out", dir + "/again.html", dir}} {
		start := time.Now()
		must(b, exec.Command(*program, args...).Run())
		b.ReportMetric(time.Since(start).Seconds(), args[0]+"-s")
	}
}
