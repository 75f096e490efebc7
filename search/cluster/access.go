package cluster

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
)

// errNoToken may pass: a coordinator makes the file when it starts, and a copy of it takes a moment to arrive.
var errNoToken = errors.New("there is no token")

// Access says how to reach a NATS server. No secret in it is ever logged or put in an error.
type Access struct {
	// URL names the server, or several with commas between. It may hold a token, or a user and password.
	URL string
	// Name sets apart the searches that share a server. The default is "default".
	Name string

	Token     string
	TokenFile string // holds the token
	CredsFile string // holds a user's JWT and seed
	NKeyFile  string // holds an NKey seed

	CertFile, KeyFile string // this process's certificate and its key, in PEM
	CAFile            string // the authorities to trust, in place of the system's
	// Plaintext allows a connection off loopback without TLS.
	Plaintext bool
}

func (a Access) name() string { return cmp.Or(a.Name, "default") }

// Check reports what is wrong with a, without touching a file or the network.
func (a Access) Check() error {
	if _, err := a.servers(); err != nil {
		return err
	}
	return a.checkFields()
}

func (a Access) checkFields() error {
	switch {
	case !regexp.MustCompile(`^[\w-]{1,64}$`).MatchString(a.name()):
		return fmt.Errorf("the cluster's name %q must be at most 64 letters, digits, - and _", a.Name)
	case a.Token != "" && a.TokenFile != "":
		return errors.New("give --token or --token-file, not both")
	case a.CredsFile != "" && a.NKeyFile != "":
		return errors.New("give --creds or --nkey, not both")
	case (a.CertFile == "") != (a.KeyFile == ""):
		return errors.New("--tls-cert and --tls-key go together")
	}
	return nil
}

// servers parses the URL. Its errors quote none of it: in a malformed one, any part may be the secret.
func (a Access) servers() ([]*url.URL, error) {
	var servers []*url.URL
	parts := strings.Split(a.URL, ",")
	mayBeSplitSecret := len(parts) > 1 && strings.Contains(a.URL, "@") // by a comma in a password
	for _, part := range parts {
		part = strings.TrimSpace(part)
		if !strings.Contains(part, "://") && !mayBeSplitSecret {
			part = "nats://" + part
		}
		u, err := url.Parse(part)
		if err != nil || u.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) ||
			strings.Contains(u.Path, "@") || strings.ContainsAny(part, "?#") {
			return nil, errors.New("--nats takes a URL such as nats://HOST:4222 or tls://HOST:4222; " +
				"percent-encode any punctuation in a password")
		}
		servers = append(servers, u)
	}
	return servers, nil
}

// address returns the URL without its credentials.
func (a Access) address() string {
	servers, _ := a.servers()
	var bare []string
	for _, u := range servers {
		bare = append(bare, u.Scheme+"://"+u.Host)
	}
	return strings.Join(bare, ",")
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// options returns what the client needs to connect.
func (a Access) options() ([]nats.Option, error) {
	servers, err := a.servers()
	if err != nil {
		return nil, err
	}
	token, err := a.token()
	if err != nil {
		return nil, err
	}
	options := []nats.Option{nats.Token(token)}
	switch {
	case a.Plaintext:
	case slices.ContainsFunc(servers, func(u *url.URL) bool { return !isLoopback(u.Hostname()) }):
		options = append(options, nats.Secure())
	default: // The servers that this one names may be off loopback.
		options = append(options, nats.IgnoreDiscoveredServers())
	}
	if a.CredsFile != "" {
		options = append(options, nats.UserCredentials(a.CredsFile))
	}
	if a.NKeyFile != "" {
		option, err := nats.NkeyOptionFromSeed(a.NKeyFile)
		if err != nil {
			return nil, fmt.Errorf("reading the NKey seed: %w", err)
		}
		options = append(options, option)
	}
	if a.CAFile != "" {
		options = append(options, nats.RootCAs(a.CAFile))
	}
	if a.CertFile != "" {
		options = append(options, nats.ClientCert(a.CertFile, a.KeyFile))
	}
	return options, nil
}

func (a Access) token() (string, error) {
	if a.TokenFile == "" {
		return strings.TrimSpace(a.Token), nil
	}
	content, err := os.ReadFile(a.TokenFile)
	words := strings.Fields(strings.TrimPrefix(string(content), "\ufeff"))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("%w: %s does not exist", errNoToken, a.TokenFile)
	case err != nil:
		return "", fmt.Errorf("reading the token: %w", err)
	case len(words) == 0:
		return "", fmt.Errorf("%w: %s is empty", errNoToken, a.TokenFile)
	case len(words) > 1:
		return "", fmt.Errorf("%s must hold a token and nothing else", a.TokenFile)
	}
	return words[0], nil
}

// provideToken gives a the user's own token file if it has no token, and fills a missing file with a new token.
// The file outlasts the process, so that workers can still get in after a restart.
func (a *Access) provideToken() error {
	if strings.TrimSpace(a.Token) != "" {
		return nil
	}
	var err error
	if a.TokenFile == "" {
		var config string
		config, err = os.UserConfigDir()
		a.TokenFile = filepath.Join(config, "nasgpu", "token")
	}
	if _, statErr := os.Stat(a.TokenFile); err == nil && statErr != nil {
		err = writeToken(a.TokenFile)
	}
	if err != nil {
		return fmt.Errorf("storing a new token: %w; "+
			"set NASGPU_TOKEN, or name a place that can be written with --token-file", err)
	}
	return nil
}

// writeToken makes a file that only the user can read. It appears whole, and never replaces another.
func writeToken(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".token")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = fmt.Fprintln(temp, rand.Text())
	if err = errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := os.Link(temp.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
