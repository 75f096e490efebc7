package train

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/internal/container"
)

const (
	checkpointVersion = 3 // which added the checksum
	weightsPrefix     = "weights/"
)

var (
	// ErrCheckpoint means that a checkpoint cannot be used.
	ErrCheckpoint = errors.New("cannot use the checkpoint")
	// ErrOtherJob is the ErrCheckpoint of another network, recipe, seed, starting point or set of images.
	ErrOtherJob = fmt.Errorf("%w: it comes from a run with other settings or data", ErrCheckpoint)
)

type checkpointHeader struct {
	Version int    `json:"-"`
	Job     string `json:"job"`
	Brief   *Brief `json:"brief,omitempty"`
	state
}

// regions names the arrays that a checkpoint holds.
func (r *Run) regions() map[string]engine.Region {
	regions := map[string]engine.Region{weightsPrefix: engine.Weights, "moment1/": engine.Moment1}
	if r.job.Recipe.Optimizer.Moments() == 2 {
		regions["moment2/"] = engine.Moment2
	}
	return regions
}

// fingerprint identifies the job. It leaves out the length of the run: given
// another, a run spreads the rest of its schedule over what remains.
func (j Job) fingerprint(d *Data, version int) (string, error) {
	j.Recipe.Epochs, j.Recipe.Steps = 0, 0
	recipe, err := json.Marshal(j.Recipe)
	if err != nil {
		return "", err
	}
	if version == 1 { // It had a flag for Adam in place of the rule.
		recipe = bytes.Replace(recipe, []byte(`"rule":"adam",`), []byte(`"adam":true,`), 1)
	}
	parts := []any{j.Network.Layers, j.Network.Input, json.RawMessage(recipe), j.Seed, j.Examples, d.Set.Origin}
	if j.ClassWeights != nil {
		parts = append(parts, j.ClassWeights)
	}
	if j.From != nil {
		parts = append(parts, j.From.digest(), j.From.Mean, j.From.Std)
	}
	h := sha256.New()
	err = json.NewEncoder(h).Encode(parts)
	return hex.EncodeToString(h.Sum(nil)), err
}

// check returns ErrOtherJob unless the checkpoint is this job's.
func (h checkpointHeader) check(job Job, d *Data) error {
	fingerprint, err := job.fingerprint(d, h.Version)
	if err == nil && fingerprint != h.Job {
		return ErrOtherJob
	}
	return err
}

// A Saved is what a checkpoint tells of its job before that job is built.
type Saved struct{ header checkpointHeader }

// Inspect reads a checkpoint.
func Inspect(checkpoint []byte) (Saved, error) {
	header, _, err := decode(checkpoint)
	return Saved{header}, err
}

// Version returns the checkpoint's format version.
func (s Saved) Version() int { return s.header.Version }

// Brief returns the job's Brief, which may be nil.
func (s Saved) Brief() *Brief { return s.header.Brief }

// IsOf reports whether Start would go on from the checkpoint with this job, whose Examples must be set.
func (s Saved) IsOf(job Job, d *Data) bool { return s.header.check(job, d) == nil }

// Checkpoint returns all that Start needs to continue the run from this step, on any device.
func (r *Run) Checkpoint() ([]byte, error) {
	f, err := r.file()
	if err != nil {
		return nil, err
	}
	return f.Encode()
}

// SaveCheckpoint writes what Checkpoint returns to path, whole or not at all, in less memory.
func (r *Run) SaveCheckpoint(path string) error {
	f, err := r.file()
	if err != nil {
		return err
	}
	return f.Save(path)
}

func (r *Run) file() (*container.File, error) {
	job, err := r.job.fingerprint(r.data, checkpointVersion)
	if err != nil {
		return nil, err
	}
	f := &container.File{
		Kind: container.Checkpoint, Version: checkpointVersion, Tensors: map[string]container.Tensor{},
		Header: checkpointHeader{Job: job, Brief: r.job.Brief, state: r.state},
	}
	buffer := r.buffer()
	for prefix, region := range r.regions() {
		values, err := r.read(region, buffer)
		if err != nil {
			return nil, err
		}
		for _, p := range r.plan.Params.List {
			if v, ok := values[p.Tensor.Name]; ok {
				f.Tensors[prefix+p.Tensor.Name] = container.Tensor{Dims: p.Tensor.Dims, Values: v}
			}
		}
	}
	return f, nil
}

// WeightsOf returns the network's tensors from a checkpoint.
func WeightsOf(checkpoint []byte) (arch.Values, error) {
	_, tensors, err := decode(checkpoint)
	return under(weightsPrefix, tensors), err
}

func decode(checkpoint []byte) (checkpointHeader, map[string]container.Tensor, error) {
	var header checkpointHeader
	f := container.File{Kind: container.Checkpoint, Version: checkpointVersion, Header: &header}
	if err := f.Decode(checkpoint); err != nil {
		return header, nil, fmt.Errorf("%w: %w", ErrCheckpoint, err)
	}
	header.Version = f.Version
	return header, f.Tensors, nil
}

func under(prefix string, tensors map[string]container.Tensor) arch.Values {
	values := arch.Values{}
	for name, t := range tensors {
		if name, ok := strings.CutPrefix(name, prefix); ok {
			values[name] = t.Values
		}
	}
	return values
}

func (r *Run) restore(checkpoint []byte) error {
	header, tensors, err := decode(checkpoint)
	if err != nil {
		return err
	}
	if err := header.check(r.job, r.data); err != nil {
		return err
	}
	if s := header.state; s.Seen < 0 || s.Seen%r.job.batch() != 0 || s.Position < 0 || s.Position > 1 {
		return fmt.Errorf("%w: its place in the run is damaged", ErrCheckpoint)
	}
	buffer := r.buffer()
	for prefix, region := range r.regions() {
		if err := r.write(region, under(prefix, tensors), buffer); err != nil {
			return fmt.Errorf("restoring the checkpoint: %w", err)
		}
	}
	r.state = header.state
	return nil
}
