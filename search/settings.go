package search

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/dna"
	"github.com/nasgpu/nasgpu/search/pbil"
	"github.com/nasgpu/nasgpu/search/study"
)

// The methods, the control for PBIL, the presets, and the ways in which a PBIL network can end.
const (
	DNA    = "dna"
	PBIL   = "pbil"
	Random = "random"

	Quick = "quick"
	Paper = "paper"

	Flatten = "flatten"
	Average = "average"
)

// Limits on a search, far above real use.
const (
	MaxCandidates = 100_000
	MaxBudget     = 365 * 24 * time.Hour
)

// Settings are the choices that stay the same for the life of a study. A zero field leaves
// the choice to the preset or the budget. The JSON names are those of the command's flags.
type Settings struct {
	Method string `json:"method"`           // DNA or PBIL
	Preset string `json:"preset,omitempty"` // Quick, the default without a budget, or Paper
	Seed   uint64 `json:"seed"`

	// Of DNA search.
	Candidates int     `json:"candidates,omitempty"`
	Depth      int     `json:"depth,omitempty"` // the most layers
	Yield      float64 `json:"yield,omitempty"` // the chance that two strands join

	// Of PBIL.
	Sampler     string `json:"sampler,omitempty"` // PBIL, or Random to learn nothing
	Generations int    `json:"generations,omitempty"`
	Population  int    `json:"population,omitempty"`
	Stride      int    `json:"stride,omitempty"` // of the stem
	Head        string `json:"head,omitempty"`   // Flatten or Average

	Width     float64 `json:"width,omitempty"`
	MaxParams int64   `json:"max-params,omitempty"`
	MaxMACs   int64   `json:"max-macs,omitempty"`

	Epochs      int     `json:"epochs,omitempty"` // of each candidate's first training
	Images      int     `json:"images,omitempty"` // that candidates learn from
	FinalEpochs int     `json:"final-epochs,omitempty"`
	Batch       int     `json:"batch,omitempty"`
	Rate        float64 `json:"rate,omitempty"`
	Flip        *bool   `json:"flip,omitempty"`  // whether mirroring an image keeps its label
	Turns       int     `json:"turns,omitempty"` // as in train.Recipe
	Crop        *int    `json:"crop,omitempty"`  // the largest random shift
}

// Check reports the first option that is out of range or contradicts another.
func (o Options) Check() error {
	for _, c := range []struct {
		name, value string
		choices     []string
	}{
		{"method", cmp.Or(o.Method, "none"), []string{DNA, PBIL}},
		{"preset", o.Preset, []string{Quick, Paper}},
		{"sampler", o.Sampler, []string{o.Method, Random}},
		{"head", o.Head, []string{Flatten, Average}},
	} {
		if c.value != "" && !slices.Contains(c.choices, c.value) {
			return fmt.Errorf("%s must be %s, not %q", c.name, strings.Join(c.choices, " or "), c.value)
		}
	}
	for _, r := range []struct {
		name             string
		value, low, high float64
	}{
		{"candidates", float64(o.Candidates), 1, MaxCandidates},
		{"depth", float64(o.Depth), dna.MinDepth, dna.MaxDepth},
		{"yield", o.Yield, 0.01, 1},
		{"generations", float64(o.Generations), 1, MaxCandidates},
		{"population", float64(o.Population), 2, MaxCandidates},
		{"generations times population", float64(o.Generations) * float64(o.Population), 2, MaxCandidates},
		{"width", o.Width, 0.001, 64},
		{"max-params", float64(o.MaxParams), 1, math.MaxInt64},
		{"max-macs", float64(o.MaxMACs), 1, math.MaxInt64},
		{"epochs", float64(o.Epochs), 1, train.MaxEpochs},
		{"images", float64(o.Images), 2, math.MaxInt32},
		{"final-epochs", float64(o.FinalEpochs), 1, train.MaxEpochs},
		{"batch", float64(o.Batch), 2, train.MaxBatch},
		{"rate", o.Rate, 1e-9, 1e9},
	} {
		if within := r.value >= r.low && r.value <= r.high; r.value != 0 && !within {
			return fmt.Errorf("%s must be %s to %s, not %s", r.name, plain(r.low), plain(r.high), plain(r.value))
		}
	}
	switch {
	case o.Budget != 0 && (o.Budget < time.Second || o.Budget > MaxBudget):
		return fmt.Errorf("the budget must be from a second to a year, not %v", o.Budget)
	case o.Turns < 0 || o.Turns == 3 || o.Turns > 4:
		return fmt.Errorf("turns must be 1, 2 or 4, not %d", o.Turns)
	case o.Crop != nil && (*o.Crop < 0 || *o.Crop > train.MaxCrop):
		return fmt.Errorf("crop must be 0 to %d, not %d", train.MaxCrop, *o.Crop)
	case o.Budget > 0 && o.Preset == Paper:
		return errors.New("the paper's preset fixes the amount of training, so it takes no budget")
	case o.Budget > 0 && (o.Epochs > 0 || o.FinalEpochs > 0):
		return errors.New("a budget decides the epochs; give one or the other")
	case o.Method == PBIL && (o.Candidates != 0 || o.Depth != 0 || o.Yield != 0):
		return errors.New("candidates, depth and yield belong to DNA search")
	case o.Method == DNA && (o.Sampler == Random || o.Generations != 0 || o.Population != 0 || o.Stride != 0 || o.Head != ""):
		return errors.New("sampler, generations, population, stride and head belong to PBIL")
	}
	return pbil.Form{Stride: o.Stride}.Check()
}

func plain(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }

func (o Options) withDefaults() Options {
	o.Sampler = cmp.Or(o.Sampler, o.Method)
	if o.Preset = cmp.Or(o.Preset, Quick); o.Budget > 0 {
		o.Preset = ""
	}
	if o.Started.IsZero() {
		o.Started = time.Now()
	}
	if o.Log == nil {
		o.Log = func(string, ...any) {}
	}
	if o.Progress == nil {
		o.Progress = func(string, float64) {}
	}
	return o
}

// DataOptions returns base with the validation split that the preset calls for, unless base sets one.
func (s Settings) DataOptions(base data.Options) data.Options {
	if s.Preset == Paper && base.Val == 0 {
		if base.Val, base.ValShare = 5000, 1.0/10; s.Method == PBIL {
			base.Val, base.ValShare = 10_000, 1.0/6
		}
	}
	return base
}

// An identity is all that must stay the same on a resume.
type identity struct {
	Settings
	Data data.Origin `json:"data"`
}

// SettingsOf returns the settings with which a study was started.
func SettingsOf(s *study.Study) (Settings, error) {
	var id identity
	err := json.Unmarshal(s.Settings, &id)
	return id.Settings, err
}

// OriginOf returns the origin of a study's data.
func OriginOf(s *study.Study) (data.Origin, error) {
	var id identity
	err := json.Unmarshal(s.Settings, &id)
	return id.Data, err
}

// Flags returns the settings that are not zero as text, by their JSON names.
func (s Settings) Flags() map[string]string {
	flags, value := map[string]string{}, reflect.ValueOf(s)
	for field, v := range value.Fields() {
		if name, _, optional := strings.Cut(field.Tag.Get("json"), ","); !optional || !v.IsZero() {
			flags[name] = fmt.Sprint(reflect.Indirect(v))
		}
	}
	return flags
}

func (s *search) matches(old *study.Study) error {
	var was identity
	if err := json.Unmarshal(old.Settings, &was); err != nil {
		return fmt.Errorf("the settings of the study in %s: %w", s.Dir, err)
	}
	var differences []string
	there, here := was.Flags(), s.Flags()
	names := maps.Clone(there)
	maps.Copy(names, here)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if there[name] != here[name] && (name != "sampler" || was.Method == s.Method) {
			differences = append(differences, fmt.Sprintf("%s %s, not %s", name, cmp.Or(there[name], "unset"), cmp.Or(here[name], "unset")))
		}
	}
	if was.Data.Hash != s.set.Origin.Hash {
		differences = append(differences, fmt.Sprintf("other images or another size of them, from %s", old.Data.Name))
	} else if !was.Data.Equal(s.set.Origin) {
		differences = append(differences, "another size or split of the images")
	}
	if len(differences) == 0 {
		return nil
	}
	return fmt.Errorf("%s holds a different study (%s); resume that one, or choose another folder", s.Dir, strings.Join(differences, "; "))
}
