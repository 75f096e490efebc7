//go:build gpu

package cuda

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/internal/engine/cuda/driver"
)

// A rig has three arrays of 64 floats, of which the first is zeros, and a kernel that copies.
type rig struct {
	*driver.Stream
	copier  driver.Kernel
	a, b, c driver.Ptr
}

func (r rig) copy(from, to, n any) error {
	return r.Launch(r.copier, driver.Dim{X: 1}, driver.Dim{X: 32}, 0, from, to, n)
}

// twoCopies captures a to b to c, with or without the edge between them, and replays that until c is wrong.
func (r rig) twoCopies(edge bool) error {
	g, err := r.Capture(func() error {
		err := r.copy(r.a, r.b, 64)
		if !edge {
			err = errors.Join(err, r.After(nil))
		}
		return errors.Join(err, r.copy(r.b, r.c, 64))
	})
	if err != nil {
		return err
	}
	for i := 0; i < 20 && err == nil; i++ {
		err = errors.Join(driver.Upload(r.Stream, r.b, []float32{float32(math.NaN())}), r.Run(g), r.zero(r.c))
	}
	return errors.Join(err, g.Close())
}

func (r rig) zero(p driver.Ptr) error {
	first := make([]float32, 1)
	if err := driver.Download(r.Stream, p, first); err != nil || first[0] == 0 {
		return err
	}
	return fmt.Errorf("read %v", first[0])
}

func withRig(t *testing.T, f func(rig) error) error {
	d := openCard(t, narrow, Options{Precision: engine.FP32})
	return d.withStream(func(l *pooledStream) error {
		r := rig{Stream: l.stream, copier: d.kernels["round_weights"]}
		for _, p := range []*driver.Ptr{&r.a, &r.b, &r.c} {
			var err error
			if *p, err = r.Alloc(256); err != nil {
				return err
			}
		}
		return errors.Join(r.Zero(r.a, 256), f(r), r.Free(r.a), r.Free(r.b), r.Free(r.c), r.Sync())
	})
}

// Each mistake is made in a process of its own, which most of them end.
func TestStandInCatchesMistakes(t *testing.T) {
	if !standIn(t) {
		t.Skip("needs the stand-in")
	}
	for name, c := range map[string]struct {
		do   func(r rig) error
		want string
	}{
		"none":         {func(r rig) error { return r.twoCopies(true) }, `^PASS`},
		"missing_edge": {func(r rig) error { return r.twoCopies(false) }, `read NaN`},
		"fresh_memory": {func(r rig) error { return r.zero(r.b) }, `read NaN`},
		"past_the_end": {func(r rig) error { return r.copy(r.a, r.b+32, 64) },
			`(?s)\.cuh:\d+.*byte 256 of an allocation of 256.*round_weights_f32.*thread \(7,`},
		"before":     {func(r rig) error { return r.Zero(r.b-4, 4) }, `no live allocation`},
		"misaligned": {func(r rig) error { return r.copy(r.a+8, r.b, 8) }, `misaligned`},
		"wrong_type": {func(r rig) error { return r.copy(r.a, r.b, 8.0) }, `argument 2 .* is an integer`},
		"leak":       {func(r rig) error { _, err := r.Alloc(1); return err }, `still holds:\s+allocation: 1`},
		"after_free": {func(r rig) error {
			p, err := r.Alloc(256)
			return errors.Join(err, r.Free(p), r.copy(r.a, p, 8))
		}, `argument 1 .* no live allocation`},
		"large_block": {func(r rig) error {
			return r.Launch(r.copier, driver.Dim{X: 1}, driver.Dim{X: 1024}, 0, r.a, r.b, 8)
		}, `cannot have blocks`},
		"no_context": {func(r rig) error {
			elsewhere := make(chan error)
			go func() { elsewhere <- r.Zero(r.b, 4) }()
			return <-elsewhere
		}, `no context is current`},
		"copy_in_capture": {func(r rig) error {
			_, err := r.Capture(func() error { return driver.Upload(r.Stream, r.b, []byte{1}) })
			return err
		}, `pageable memory`},
	} {
		t.Run(name, func(t *testing.T) {
			if os.Getenv("MAKE_MISTAKE") != "" {
				if err := withRig(t, c.do); err != nil {
					t.Error(err)
				}
				return
			}
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
			child.Env = append(os.Environ(), "MAKE_MISTAKE=1")
			if output, err := child.CombinedOutput(); (err == nil) != (name == "none") ||
				!regexp.MustCompile(c.want).Match(output) {
				t.Errorf("want %s, got %v:\n%s", c.want, err, output)
			}
		})
	}
}
