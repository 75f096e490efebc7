//go:build gpu

package cuda

import (
	"fmt"
	"math/big"
	"slices"

	"github.com/nasgpu/nasgpu/internal/engine/cuda/driver"
	"github.com/nasgpu/nasgpu/internal/ints"
)

// A task is one launch, with the memory that it touches.
type task struct {
	kind          string // for profiles
	reads, writes []span
	queue         func() error
}

// A kernel's argument is wrapped in one of these if other tasks use its memory.
type (
	in  span
	out span // may be read too
)

// A launchConfig is the grid, block and shared memory of a launch.
type launchConfig struct {
	grid            driver.Dim
	threads, shared int
}

// threadPerItem returns the launch that gives each of n items a thread.
func threadPerItem(n int) launchConfig {
	return launchConfig{grid: driver.Dim{X: ints.CeilDiv(n, 256)}, threads: 256}
}

// launch returns the task that runs one of our kernels.
func (s *session) launch(kernel string, size launchConfig, args ...any) task {
	t := task{kind: kernel}
	for i, arg := range args {
		switch arg := arg.(type) {
		case in:
			t.reads, args[i] = append(t.reads, span(arg)), arg.at
		case out:
			t.writes, args[i] = append(t.writes, span(arg)), arg.at
		}
	}
	t.queue = func() error {
		return s.stream.Launch(s.device.kernels[kernel], size.grid, driver.Dim{X: size.threads}, size.shared, args...)
	}
	return t
}

func queueAll(tasks []task) error {
	for _, t := range tasks {
		if err := t.queue(); err != nil {
			return err
		}
	}
	return nil
}

func anyOverlap(a, b []span) bool {
	return slices.ContainsFunc(a, func(s span) bool { return slices.ContainsFunc(b, s.overlaps) })
}

func (t task) conflicts(u task) bool {
	return anyOverlap(t.writes, u.reads) || anyOverlap(t.reads, u.writes) || anyOverlap(t.writes, u.writes)
}

// capture makes a graph in which a task waits only for the earlier ones that it conflicts with.
// So branches, skips and weight gradients run beside the main chain.
func (s *session) capture(tasks []task) (*driver.Graph, error) {
	tails := make([][]driver.Node, len(tasks))
	ancestors := make([]big.Int, len(tasks)) // sets of tasks
	return s.stream.Capture(func() error {
		for i, t := range tasks {
			var after []driver.Node
			for j := i - 1; j >= 0; j-- {
				if set := &ancestors[i]; set.Bit(j) == 0 && t.conflicts(tasks[j]) {
					set.SetBit(set.Or(set, &ancestors[j]), j, 1)
					after = append(after, tails[j]...)
				}
			}
			err := s.stream.After(after)
			if err == nil {
				err = t.queue()
			}
			if err == nil {
				tails[i], err = s.stream.Tail()
			}
			if err != nil {
				return fmt.Errorf("capturing a step (--no-graphs runs without): %w", err)
			}
		}
		return s.stream.After(slices.Concat(tails...))
	})
}
