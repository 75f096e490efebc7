//go:build gpu

package driver

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/nasgpu/nasgpu/engine"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// onCard calls test with a stream of the first card, or skips if there is none.
func onCard(t *testing.T, test func(c *Card, s *Stream)) {
	t.Helper()
	c, err := Open(0)
	if errors.Is(err, ErrNoGPU) {
		t.Skip(err)
	}
	must(t, err)
	t.Log("on", c.Name)
	must(t, c.Do(func() error {
		s, err := c.NewStream()
		must(t, err)
		test(c, s)
		return s.Close()
	}))
	must(t, c.Close())
}

func TestMemoryCountsAndSurvivesRunningOut(t *testing.T) {
	t.Run("as it is", func(t *testing.T) { testMemory(t, func(*Card) {}) })
	t.Run("without a pool", func(t *testing.T) { testMemory(t, func(c *Card) { c.pool = nil }) })
}

func testMemory(t *testing.T, change func(*Card)) {
	t.Setenv("STANDIN_MEMORY_MIB", "8")
	onCard(t, func(c *Card, s *Stream) {
		change(c)
		used := func() int64 {
			must(t, s.Sync())
			n, err := c.Used()
			must(t, err)
			return n
		}
		before := used()
		if _, err := s.Alloc(2 * int(c.CardInfo.Memory)); !errors.Is(err, engine.ErrNoMemory) {
			t.Errorf("twice the card's memory gave %v", err)
		}
		p, err := s.Alloc(1 << 20)
		must(t, err)
		if n := used() - before; c.pool != nil && n != 1<<20 || p%256 != 0 {
			t.Errorf("1 MiB at %#x counts as %d bytes", p, n)
		}
		got := make([]int32, 2)
		must(t, errors.Join(Upload(s, p, []int32{1, 2}), s.Zero(p, 4), Download(s, p, got), s.Zero(p, 1<<20), s.Free(p)))
		if !slices.Equal(got, []int32{0, 2}) {
			t.Errorf("read %v", got)
		}
		if n := used(); n != before {
			t.Errorf("%d bytes are in use, not %d", n, before)
		}
		// Without a pool nothing is counted, but the second of these fits only if the first was given back.
		free, _, err := c.Memory()
		must(t, err)
		for range 2 {
			p, err := s.Alloc(int(free / 10 * 6))
			must(t, errors.Join(err, s.Free(p), s.Sync()))
		}
	})
}

func TestCaptureBranchesAndRunsOnlyWhenLaunched(t *testing.T) {
	onCard(t, func(_ *Card, s *Stream) {
		p, err := s.Alloc(16)
		must(t, err)
		expect := func(want ...int32) {
			got := make([]int32, 4)
			if must(t, Download(s, p, got)); !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		}
		must(t, Upload(s, p, []int32{1, 2, 3, 4}))
		g, err := s.Capture(func() error {
			var leaves []Node
			for _, offset := range []Ptr{0, 8} {
				must(t, s.After(nil))
				must(t, s.Zero(p+offset, 4))
				tail, err := s.Tail()
				must(t, err)
				leaves = append(leaves, tail...)
			}
			if len(leaves) != 2 || leaves[0] == leaves[1] {
				t.Errorf("two branches end in %v", leaves)
			}
			return s.After(append(leaves, leaves...))
		})
		must(t, err)
		expect(1, 2, 3, 4)
		must(t, s.Run(g))
		expect(0, 2, 0, 4)

		refusal := errors.New("refused")
		if _, err := s.Capture(func() error { return errors.Join(s.Zero(p, 16), refusal) }); !errors.Is(err, refusal) {
			t.Errorf("a failed capture gave %v", err)
		}
		expect(0, 2, 0, 4)
		must(t, errors.Join(g.Close(), s.Free(p), s.Sync()))
	})
}

// Freeing pinned memory waits for the whole context, which every opening of a card shares.
func TestCaptureOutlivesAnotherOpeningsWait(t *testing.T) {
	onCard(t, func(_ *Card, s *Stream) {
		other, err := Open(0)
		must(t, err)
		mapped, err := other.AllocMapped(16)
		must(t, err)
		closed := make(chan error, 1)
		g, err := s.Capture(func() error {
			go func() { closed <- other.Do(mapped.Close) }()
			time.Sleep(50 * time.Millisecond)
			_, err := s.Tail()
			return err
		})
		must(t, errors.Join(err, <-closed))
		must(t, errors.Join(g.Close(), other.Close()))
	})
}
