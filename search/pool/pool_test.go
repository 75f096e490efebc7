package pool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/cpu"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/internal/search/pooltest"
	"github.com/nasgpu/nasgpu/search/method"
	"github.com/nasgpu/nasgpu/search/study"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A rig is the CPU with small digits on it.
type rig struct {
	*testing.T
	device engine.Device
	data   *train.Data
}

func newRig(t *testing.T) rig {
	set, err := data.Open(t.Context(), data.Sample, data.Options{Shape: data.Shape{H: 6, W: 6}})
	must(t, err)
	device, err := cpu.Open(cpu.Options{Precision: engine.FP32})
	must(t, err)
	r := rig{t, device, train.NewData(set)}
	t.Cleanup(func() { must(t, errors.Join(r.data.Close(), device.Close())) })
	return r
}

// job trains a linear classifier for three epochs.
func (r rig) job(name string) Job {
	net := arch.New("linear", r.data.Images.Shape, 10)
	net.Append(arch.Layer{Op: arch.Dense})
	recipe := train.Course{Input: net.Input, Examples: 640, Epochs: 3}.Recipe().WithBatch(32)
	recipe.Optimizer, recipe.Rate = plan.Optimizer{Rule: plan.SGD}, 0.3
	return Job{Name: name, Network: net, Recipe: recipe, Train: 640, Val: 200, Keep: true}
}

// execute returns a job's outcome, and the epochs of the points that it reported.
func (r rig) execute(job Job, store Store) (outcome study.Outcome, epochs []float64) {
	r.Helper()
	outcome, err := Execute(r.Context(), r.device, r.data, job, store, func(e Event) error {
		if e.Point != nil {
			epochs = append(epochs, e.Point.Epoch)
		}
		return nil
	})
	must(r.T, err)
	return outcome, epochs
}

// interrupt stops a job after its first epoch, and returns its checkpoint.
func (r rig) interrupt(job Job) []byte {
	r.Helper()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	store := &pooltest.Memory{}
	_, err := Execute(ctx, r.device, r.data, job, store, func(e Event) error {
		if e.Point != nil {
			cancel()
		}
		return nil
	})
	checkpoint, missing := store.Get(CheckpointFile(job.Name))
	if !errors.Is(err, context.Canceled) || missing != nil {
		r.Fatalf("an interrupted job gave %v, and its checkpoint %v", err, missing)
	}
	return checkpoint
}

func TestACheckpointOnlySavesTime(t *testing.T) {
	r := newRig(t)
	job, unbroken := r.job("a"), &pooltest.Memory{}
	if outcome, _ := r.execute(job, unbroken); outcome.Images != 3*640 || outcome.Val.Accuracy < 0.5 {
		t.Errorf("the outcome is %+v with the score %+v", outcome, outcome.Val)
	}
	want, err := unbroken.Get(ModelFile("a"))
	must(t, err)

	good, otherSeed := r.interrupt(job), job
	otherSeed.Seed++
	zeroed := slices.Clone(good)
	clear(zeroed[len(zeroed)-200:])
	for name, c := range map[string]struct {
		checkpoint []byte
		epochs     []float64
	}{
		"whole":         {good, []float64{2, 3}},
		"zeroed":        {zeroed, []float64{1, 2, 3}},
		"truncated":     {good[:len(good)/2], []float64{1, 2, 3}},
		"another job's": {r.interrupt(otherSeed), []float64{1, 2, 3}},
	} {
		store := &pooltest.Memory{}
		must(t, store.Put(CheckpointFile("a"), c.checkpoint))
		_, epochs := r.execute(job, store)
		if got, _ := store.Get(ModelFile("a")); !bytes.Equal(got, want) || !slices.Equal(epochs, c.epochs) {
			t.Errorf("%s: trained epochs %v; the model is the same: %v", name, epochs, bytes.Equal(got, want))
		}
	}
}

// A faulty device cannot open any network.
type faulty struct {
	engine.Device
	name string
	err  error
}

func (f faulty) Open(context.Context, *plan.Plan) (engine.Session, error) { return nil, f.err }
func (f faulty) Info() engine.Info {
	info := f.Device.Info()
	info.Name, info.Slots = f.name, 1
	return info
}

func TestAJobsOwnFailureIsAnOutcome(t *testing.T) {
	r := newRig(t)
	for want, alter := range map[study.State]func(*rig, *Job){
		study.Stopped:  func(_ *rig, job *Job) { job.Gates = []method.Gate{{Epoch: 1, Accuracy: 1}} },
		study.Failed:   func(_ *rig, job *Job) { job.Train = 1e6 },
		study.Diverged: func(r *rig, _ *Job) { r.device = faulty{r.device, "x", train.ErrDiverged} },
		study.TooLarge: func(r *rig, _ *Job) { r.device = faulty{r.device, "x", engine.ErrNoMemory} },
	} {
		altered, job := r, r.job("a")
		alter(&altered, &job)
		if got, _ := altered.execute(job, &pooltest.Memory{}); got.State != want || want.Failure() != (got.Val == nil) {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}

var errFull = errors.New("the disk is full")

type fullStore struct{ pooltest.Memory }

func (*fullStore) Put(string, []byte) error { return errFull }

func TestTheStoresFailureIsAnError(t *testing.T) {
	r := newRig(t)
	local, ignore := NewLocal([]engine.Device{r.device}, r.data), func(Event) error { return nil }
	if err := local.Run(t.Context(), []Job{r.job("a")}, &fullStore{}, ignore); !errors.Is(err, errFull) {
		t.Errorf("a full store gave %v", err)
	}
	job := r.job("a")
	job.From = "absent"
	if err := local.Run(t.Context(), []Job{job}, &pooltest.Memory{},
		ignore); !strings.Contains(fmt.Sprint(err), "absent.model") {
		t.Errorf("missing weights gave %v", err)
	}
}

func TestAJobMovesOnceFromALostDevice(t *testing.T) {
	r := newRig(t)
	lost := func(name string) engine.Device { return faulty{r.device, name, engine.ErrDeviceLost} }
	for _, c := range []struct {
		devices []engine.Device
		history string
		err     error
		left    int
	}{
		{[]engine.Device{lost("x"), r.device}, "[lost x done on cpu]", nil, 1},
		{[]engine.Device{lost("x"), lost("y"), r.device}, "[lost x failed on y]", nil, 1},
		{[]engine.Device{lost("x")}, "[lost x]", ErrNoDevice, 0},
	} {
		var history []string
		local := NewLocal(c.devices, r.data)
		err := local.Run(t.Context(), []Job{r.job("a")}, &pooltest.Memory{}, func(e Event) error {
			if e.Lost != "" {
				history = append(history, "lost "+e.Device)
			} else if e.Outcome != nil {
				history = append(history, fmt.Sprint(e.Outcome.State, " on ", e.Device))
			}
			return nil
		})
		if !errors.Is(err, c.err) || fmt.Sprint(history) != c.history || len(local.Devices()) != c.left {
			t.Errorf("got %v and %v with %d devices left, want %s", history, err, len(local.Devices()), c.history)
		}
	}
}

func TestFoldsScoreEachImageOnceAndNeverLearnIt(t *testing.T) {
	r := newRig(t)
	e := &execution{Job: Job{Folds: FoldShare}, data: r.data}
	all := slices.Sorted(slices.Values(r.data.TrainVal()))
	var scored []int32
	for k := range FoldShare {
		learn, score := e.fold(k)
		if !slices.Equal(slices.Sorted(slices.Values(slices.Concat(learn, score))), all) {
			t.Errorf("fold %d does not part the images in two", k)
		}
		scored = append(scored, score...)
	}
	slices.Sort(scored)
	if !slices.Equal(scored, all) {
		t.Errorf("%d images are scored, of %d", len(scored), len(all))
	}
}
