package cluster

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
)

func save(t *testing.T, content []byte, err error) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, errors.Join(err, os.WriteFile(path, content, 0o600)))
	return path
}

// Neither of the next two tests opens a socket.

func TestOptionsAreChecked(t *testing.T) {
	tls := Access{CertFile: "c", KeyFile: "k"}
	for _, o := range []Options{
		{Listen: "localhost:1"}, {Listen: "[::1]:0"}, {Listen: ":4222", Access: tls}, {Access: Access{URL: "a:1, tls://b"}},
	} {
		must(t, o.Check())
	}
	for _, address := range []string{":4222", "0.0.0.0:4222", "[::]:4222", "192.0.2.1:4222", "localhost.example:4222"} {
		wantError(t, Options{Listen: address}.Check(), "needs TLS")
	}
	for _, url := range []string{
		"", "http://sesame@h", "nats://u:sesame/x@h", "nats://sesame/x@h", "nats://sesame#x@h",
		"nats://sesame,x@h", "nats://%sesame@h", "nats://sesame@",
	} {
		wantError(t, Options{Access: Access{URL: url}}.Check(), "--nats takes a URL")
	}
	for want, o := range map[string]Options{
		"HOST:PORT":      {Listen: "sesame@localhost:1"},
		"not both":       {Listen: "localhost:1", Access: Access{URL: "localhost"}},
		"are for --nats": {Listen: ":1", Access: Access{Plaintext: true}},
		"go together":    {Listen: ":1", Access: Access{CertFile: "c"}},
		"letters":        {Access: Access{URL: "localhost", Name: "a.>"}},
		"--lease":        {Listen: "localhost:1", Lease: time.Nanosecond},
	} {
		wantError(t, o.Check(), want)
	}
}

func TestClientsInsistOnTLSOffLoopback(t *testing.T) {
	for a, want := range map[Access]bool{
		{URL: "nats://sesame@127.0.0.1:1"}:    false,
		{URL: "LOCALHOST,[::1]:1"}:            false,
		{URL: "gpu.example", Plaintext: true}: false,
		{URL: "nats://sesame@gpu.example"}:    true,
		{URL: "localhost,192.0.2.1"}:          true,
	} {
		options, err := a.options()
		must(t, err)
		var o nats.Options
		for _, set := range options {
			must(t, set(&o))
		}
		if o.Secure != want || strings.Contains(a.address(), "sesame") {
			t.Errorf("%+v, shown as %s: TLS is %v", a, a.address(), o.Secure)
		}
	}
}

func TestTokenFiles(t *testing.T) {
	for _, text := range []string{secret, secret + "\r\n", "\ufeff" + secret + "\n\n", " " + secret + " "} {
		if token, err := (Access{TokenFile: save(t, []byte(text), nil)}).token(); token != secret {
			t.Errorf("%q gave %q, %v", text, token, err)
		}
	}
	for text, want := range map[string]string{"": "is empty", "\n": "is empty", "token: " + secret: "nothing else"} {
		_, err := Access{TokenFile: save(t, []byte(text), nil)}.token()
		wantError(t, err, want)
	}
}

func TestWorkerWaitsForTheTokenFile(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{})
	access := Access{URL: r.URL(), TokenFile: filepath.Join(t.TempDir(), "folder", "token")}
	wantError(t, Work(t.Context(), nil, WorkerOptions{Access: access, Idle: time.Millisecond}), "does not exist")

	r.startWorker(WorkerOptions{Access: access, execute: fakeExecute(succeed)})
	eventually(t, "the log line", func() bool { return r.logs.count(access.TokenFile+" does not exist") == 1 })
	must(t, os.Mkdir(filepath.Dir(access.TokenFile), 0o700))
	must(t, os.WriteFile(access.TokenFile, []byte(secret), 0o600))
	must(t, r.start(t.Context(), jobs(1))())
}

func TestGeneratedTokenIsRequiredAndLasts(t *testing.T) {
	home, temp := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("TMPDIR", temp)
	must(t, os.MkdirAll(filepath.Join(temp, "nasgpu-nats-killed", server.JetStreamStoreDir), 0o700))
	var tokens []string
	for range 2 {
		var logs logBuffer
		c, err := Coordinate(t.Context(), noise(t, 50), Options{Listen: "127.0.0.1:0", Log: logs.log})
		must(t, err)
		token, err := c.o.token()
		must(t, err)
		info, err := os.Stat(c.o.TokenFile)
		must(t, err)
		tokens = append(tokens, token)
		private := info.Mode().Perm() == 0o600 && logs.count(token) == 0
		if len(token) < 26 || token != tokens[0] || !private || logs.count(home) != 1 {
			t.Errorf("the tokens are %q, with mode %v, and the log is %s", tokens, info.Mode(), &logs)
		}
		inURL := secret + "@" + c.server.Addr().String()
		for _, a := range []Access{{URL: c.URL()}, {URL: c.URL(), Token: secret}, {URL: inURL}} {
			wantError(t, Work(t.Context(), nil, WorkerOptions{Access: a}), "check the token")
		}
		_, err = Coordinate(t.Context(), noise(t, 50), Options{Listen: c.server.Addr().String()})
		wantError(t, err, "address already in use")
		if stores, _ := os.ReadDir(temp); len(stores) != 1 {
			t.Errorf("a live server's store must be the only one: %v", stores)
		}
		c.Close()
	}
	if stores, _ := os.ReadDir(temp); len(stores) > 0 {
		t.Errorf("left behind: %v", stores)
	}
	t.Setenv("HOME", os.DevNull)
	_, err := Coordinate(t.Context(), noise(t, 50), Options{Listen: "127.0.0.1:0"})
	wantError(t, err, "set NASGPU_TOKEN")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	certificate := save(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), err)
	der, err = x509.MarshalPKCS8PrivateKey(private)
	key := save(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err)

	r := newRig(t, Options{Access: Access{CertFile: certificate, KeyFile: key}})
	untrusting := Access{URL: r.server.Addr().String(), Token: secret}
	wantError(t, Work(t.Context(), nil, WorkerOptions{Access: untrusting}), "--tls-ca")
	trusting := Access{URL: r.URL(), Token: secret, CAFile: certificate}
	r.startWorker(WorkerOptions{Access: trusting, execute: fakeExecute(succeed)})
	must(t, r.start(t.Context(), jobs(1))())

	plain := newRig(t, Options{})
	insisting := Access{URL: "tls://" + secret + "@" + plain.server.Addr().String()}
	wantError(t, Work(t.Context(), nil, WorkerOptions{Access: insisting}), "offers no TLS")
}

// operatorServer starts a server that admits users by JWT, and returns it with one's credentials.
func operatorServer(t *testing.T) (*server.Server, string) {
	pair := func(keys nkeys.KeyPair, err error) (nkeys.KeyPair, string) {
		must(t, err)
		public, err := keys.PublicKey()
		must(t, err)
		return keys, public
	}
	sign := func(claims jwt.Claims, keys nkeys.KeyPair) string {
		text, err := claims.Encode(keys)
		must(t, err)
		return text
	}
	operator, operatorID := pair(nkeys.CreateOperator())
	account, accountID := pair(nkeys.CreateAccount())
	_, systemID := pair(nkeys.CreateAccount())
	user, userID := pair(nkeys.CreateUser())
	claims, resolver := jwt.NewAccountClaims(accountID), &server.MemAccResolver{}
	claims.Limits.DiskStorage, claims.Limits.Streams, claims.Limits.Consumer = jwt.NoLimit, jwt.NoLimit, jwt.NoLimit
	must(t, resolver.Store(accountID, sign(claims, operator)))
	must(t, resolver.Store(systemID, sign(jwt.NewAccountClaims(systemID), operator)))
	seed, err := user.Seed()
	must(t, err)
	credentials, err := jwt.FormatUserConfig(sign(jwt.NewUserClaims(userID), account), seed)
	o := server.Options{
		JetStream: true, TrustedKeys: []string{operatorID}, AccountResolver: resolver, SystemAccount: systemID,
	}
	return startServer(t, o), save(t, credentials, err)
}

func TestExternalServers(t *testing.T) {
	t.Parallel()
	user, err := nkeys.CreateUser()
	must(t, err)
	public, err := user.PublicKey()
	must(t, err)
	seed, err := user.Seed()
	byKey := startServer(t, server.Options{JetStream: true, Nkeys: []*server.NkeyUser{{Nkey: public}}})
	byPassword := startServer(t, server.Options{JetStream: true, Username: "ada", Password: "open/sesame"})
	byJWT, credentials := operatorServer(t)
	for _, a := range []Access{
		{URL: byKey.ClientURL(), NKeyFile: save(t, seed, err)},
		{URL: "nats://ada:open%2Fsesame@" + byPassword.Addr().String()},
		{URL: byJWT.ClientURL(), CredsFile: credentials},
	} {
		r := newRig(t, Options{Access: a})
		r.startWorker(WorkerOptions{execute: fakeExecute(succeed)})
		must(t, r.start(t.Context(), jobs(1))())
	}

	bare := startServer(t, server.Options{})
	o := Options{Access: Access{URL: secret + "@" + bare.Addr().String()}}
	_, err = Coordinate(t.Context(), noise(t, 50), o)
	wantError(t, err, "needs JetStream")
}
