// Package hub fetches the files of models from the Hugging Face hub.
//
// It shares its cache and its environment variables with Python's huggingface_hub, so
// neither downloads what the other has. A file in the cache is used without asking the hub.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// DefaultEndpoint is the address of the public hub.
const DefaultEndpoint = "https://huggingface.co"

// A Token gives access to private models. It hides itself when it is printed or encoded.
type Token string

// Format implements fmt.Formatter.
func (Token) Format(f fmt.State, _ rune) { fmt.Fprint(f, "[token]") }

// MarshalText implements encoding.TextMarshaler.
func (t Token) MarshalText() ([]byte, error) { return fmt.Append(nil, t), nil }

// A Client fetches files into a cache. Several clients and processes may share one cache.
type Client struct {
	Endpoint string // empty for DefaultEndpoint
	Cache    string // the folder that holds models--OWNER--NAME
	Token    Token  // sent to Endpoint's host alone
	Offline  bool   // use only the cache
	// AnswerTimeout bounds the wait for the hub's answer, and StallTimeout that for more of a file.
	// Zero means 5 and 30 seconds.
	AnswerTimeout, StallTimeout time.Duration
	// Progress, if not nil, hears how many bytes of a download have come, from 0. An unknown total is negative.
	Progress func(model, file string, done, total int64)
}

// FromEnvironment returns the client that huggingface_hub's variables and token file describe.
func FromEnvironment() *Client {
	userHome, _ := os.UserHomeDir() // Without one, the cache lies under the working directory.
	path := func(variable, otherwise string) string {
		value := cmp.Or(os.Getenv(variable), otherwise)
		if rest, ok := strings.CutPrefix(value, "~/"); ok {
			return filepath.Join(userHome, rest)
		}
		return value
	}
	home := path("HF_HOME", filepath.Join(path("XDG_CACHE_HOME", "~/.cache"), "huggingface"))
	c := &Client{
		Endpoint:      os.Getenv("HF_ENDPOINT"),
		Cache:         path("HF_HUB_CACHE", path("HUGGINGFACE_HUB_CACHE", filepath.Join(home, "hub"))),
		Offline:       isSet("HF_HUB_OFFLINE"),
		AnswerTimeout: seconds("HF_HUB_ETAG_TIMEOUT"),
		StallTimeout:  seconds("HF_HUB_DOWNLOAD_TIMEOUT"),
	}
	if !isSet("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
		token := os.Getenv("HF_TOKEN")
		if token == "" {
			stored, _ := os.ReadFile(path("HF_TOKEN_PATH", filepath.Join(home, "token"))) // Public models need none.
			token = string(stored)
		}
		c.Token = Token(strings.TrimSpace(token))
	}
	return c
}

func isSet(variable string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(os.Getenv(variable)))
}

func seconds(variable string) time.Duration {
	n, err := strconv.ParseUint(os.Getenv(variable), 10, 32)
	if err != nil {
		return 0
	}
	return time.Duration(n) * time.Second
}

var (
	modelName = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*$`)
	fileName  = regexp.MustCompile(`^\w[\w.-]*$`)
)

// IsName reports whether text has the form of a model's name, OWNER/NAME.
func IsName(text string) bool { return modelName.MatchString(text) && !strings.Contains(text, "--") }

// A File is a file of a model, in the cache.
type File struct {
	Path     string
	Revision string // the commit that it belongs to
}

// Fetch returns a file from the top folder of a model, and downloads it unless the cache holds it intact.
// All files of a model come from one revision: that in the cache, or else the hub's main branch.
// The error may wrap ErrNotFound, ErrChecksum or an *OfflineError.
func (c *Client) Fetch(ctx context.Context, model, file string) (File, error) {
	if !IsName(model) || !fileName.MatchString(file) {
		return File{}, fmt.Errorf("%q is not of the form OWNER/NAME/FILE", model+"/"+file)
	}
	r := c.repository(model)
	cached, err := r.find(file)
	switch {
	case err == nil || errors.Is(err, ErrNotFound):
		return cached, err
	case c.Offline && errors.Is(err, ErrChecksum):
		return File{}, fmt.Errorf("%s: %w; unset HF_HUB_OFFLINE to download it again", cached.Path, err)
	case c.Offline:
		return File{}, &OfflineError{Model: model, Files: []string{file}, Cause: errors.New("HF_HUB_OFFLINE is set")}
	}
	return c.download(ctx, r, file)
}

// Has reports whether the cache has a file of a model. It does not check the file's contents.
func (c *Client) Has(model, file string) bool {
	r := c.repository(model)
	_, err := os.Stat(r.snapshot(r.revision(), file))
	return IsName(model) && err == nil
}
