package pretrained

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/nasgpu/nasgpu/engine/pretrained/hub"
)

// The files of a model. Only the weights are needed.
const (
	weightsFile = "model.safetensors"
	configFile  = "config.json"
	cardFile    = "README.md"
)

// Open imports a backbone from a folder or a safetensors file if source is one, and else from the hub by name.
// The error may wrap ErrFamily, or an error of package hub.
func Open(ctx context.Context, client *hub.Client, source string) (*Backbone, error) {
	if _, err := os.Stat(source); err == nil {
		return Load(source)
	}
	if !hub.IsName(source) {
		return nil, fmt.Errorf("%s is neither a folder nor a name on the hub, such as %s", source, ResNet18)
	}
	b, err := fetch(ctx, client, source)
	if offline, ok := errors.AsType[*hub.OfflineError](err); ok {
		offline.Files = []string{configFile, cardFile, weightsFile}
	}
	return b, err
}

// Cached reports whether the hub's cache has the weights of a model, so that Open need not download them.
func Cached(client *hub.Client, name string) bool { return client.Has(name, weightsFile) }

// imageNetTag matches the recipes of timm whose models take ImageNet's normalisation. Others, such as ra4, may not.
var imageNetTag = regexp.MustCompile(`\.(a[123]|ra2?|ram|bt|tv2?|gluon|lamb)_in1k$`)

// fetch reads the configuration first, so that it downloads no weights that it would refuse.
func fetch(ctx context.Context, client *hub.Client, name string) (*Backbone, error) {
	// optional returns nil for a file that the model lacks. timm caches only the weights, so with those the hub
	// may be out of reach too, unless the name leaves their normalisation open.
	optional := func(file string) ([]byte, error) {
		f, err := client.Fetch(ctx, name, file)
		if _, offline := errors.AsType[*hub.OfflineError](err); offline && Cached(client, name) {
			if file == configFile && strings.HasPrefix(name, "timm/") && !imageNetTag.MatchString(name) {
				return nil, err
			}
			client = &hub.Client{Cache: client.Cache, Offline: true} // so as to wait only once
			return nil, nil
		}
		if errors.Is(err, hub.ErrNotFound) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		return os.ReadFile(f.Path)
	}
	text, err := optional(configFile)
	if err != nil {
		return nil, err
	}
	c, err := parseConfig(text)
	if text == nil && strings.HasPrefix(name, "timm/") { // Its models are named ARCHITECTURE.TAG.
		c.Architecture, _, _ = strings.Cut(path.Base(name), ".")
		err = c.checkFamily()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	card, err := optional(cardFile)
	if err != nil {
		return nil, err
	}
	weights, err := client.Fetch(ctx, name, weightsFile)
	if err != nil {
		return nil, err
	}
	return read(weights.Path, c, Provenance{Source: name, Revision: weights.Revision, Licence: licenceOf(card)})
}

// Load imports a backbone from a safetensors file of PyTorch's tensors, or from a folder that holds
// model.safetensors and perhaps a model card, README.md. Without timm's config.json beside them,
// the weights must be those of one of torchvision's ResNets.
func Load(source string) (*Backbone, error) {
	info, err := os.Stat(source)
	if err != nil {
		return nil, err
	}
	dir := source
	if !info.IsDir() {
		dir = filepath.Dir(source)
	}
	text, err := os.ReadFile(filepath.Join(dir, configFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	c, err := parseConfig(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	if !info.IsDir() && info.Name() != weightsFile {
		return read(source, c, Provenance{Source: info.Name()})
	}
	weights := filepath.Join(dir, weightsFile)
	if _, err := os.Stat(weights); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no %s; other formats of weights cannot be read", dir, weightsFile)
	}
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	card, _ := os.ReadFile(filepath.Join(dir, cardFile)) // Without one, the licence is not stated.
	return read(weights, c, Provenance{Source: filepath.Base(absolute), Licence: licenceOf(card)})
}

// read imports the weights file at path.
func read(path string, c config, from Provenance) (*Backbone, error) {
	contents, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	state, err := parseStateDict(contents)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	b, err := convert(state, c)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	from.SHA256 = fmt.Sprintf("%x", sha256.Sum256(contents))
	b.Provenance = from
	return b, nil
}
