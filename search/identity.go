package search

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/search/study"
)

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
			differences = append(differences,
				fmt.Sprintf("%s %s, not %s", name, cmp.Or(there[name], "unset"), cmp.Or(here[name], "unset")))
		}
	}
	if len(differences) == 0 && was.Data.Hash != s.set.Origin.Hash {
		return s.otherData(old)
	} else if was.Data.Hash != s.set.Origin.Hash {
		differences = append(differences, fmt.Sprintf("other images or another size of them, from %s", old.Data.Name))
	} else if !was.Data.Equal(s.set.Origin) {
		differences = append(differences, "another size or split of the images")
	}
	if len(differences) == 0 {
		return nil
	}
	return fmt.Errorf("%s holds a different study (%s); resume that one, or choose another folder",
		s.Dir, strings.Join(differences, "; "))
}

// otherData is the error for a study whose settings match, but whose images do not.
func (s *search) otherData(old *study.Study) error {
	before := old.Data.Train + old.Data.Val + old.Data.Test
	now := s.trainValLen() + s.set.Test.Len()
	change := "their pixels, size, labels or splits differ"
	if now != before {
		change = fmt.Sprintf("there are %d, not %d", now, before)
	}
	return fmt.Errorf("%s holds other images than the study in %s began with (%s); "+
		"restore them or name a copy with --data, or search these in another folder", s.set.Name, s.Dir, change)
}
