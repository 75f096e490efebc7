package train

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/model/container"
)

const (
	checkpointVersion = 1
	weightsPrefix     = "weights/"
)

var (
	// ErrCheckpoint means that a checkpoint cannot be used.
	ErrCheckpoint = errors.New("cannot use the checkpoint")
	// ErrOtherJob is the ErrCheckpoint of another network, recipe, seed or set of images.
	ErrOtherJob = fmt.Errorf("%w: it comes from a run with other settings or data", ErrCheckpoint)
)

type checkpointHeader struct {
	Job string `json:"job"`
	state
}

// regions names the arrays that a checkpoint holds.
func (r *Run) regions() map[string]engine.Region {
	regions := map[string]engine.Region{weightsPrefix: engine.Weights, "moment1/": engine.Moment1}
	if r.job.Recipe.Optimizer.Adam {
		regions["moment2/"] = engine.Moment2
	}
	return regions
}

// fingerprint identifies the job. It leaves out the length of the run: given
// another, a run spreads the rest of its schedule over what remains.
func (r *Run) fingerprint() (string, error) {
	recipe := r.job.Recipe
	recipe.Epochs, recipe.Steps = 0, 0
	h := sha256.New()
	err := json.NewEncoder(h).Encode([]any{r.job.Network.Layers, r.job.Network.Input, recipe, r.job.Seed, r.job.Examples, r.data.Set.Origin})
	return hex.EncodeToString(h.Sum(nil)), err
}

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
	job, err := r.fingerprint()
	if err != nil {
		return nil, err
	}
	f := &container.File{Kind: container.Checkpoint, Version: checkpointVersion, Header: checkpointHeader{job, r.state}, Tensors: map[string]container.Tensor{}}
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
	if job, err := r.fingerprint(); err != nil {
		return err
	} else if job != header.Job {
		return ErrOtherJob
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
