package credentials_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/netstack/credentials"
	"github.com/sluice/sluice/netstack/internal/testcert"
)

const host = "node.test"

// savedForms returns text as various editors and shells save it.
func savedForms(t *testing.T, text []byte) map[string][]byte {
	crlf := bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(crlf)
	require.NoError(t, err)
	return map[string][]byte{
		"plain":            text,
		"no final newline": bytes.TrimSpace(text),
		"blank lines":      slices.Concat([]byte("\n"), text, []byte("\n\n")),
		"CRLF":             crlf,
		"byte-order mark":  slices.Concat([]byte("\xef\xbb\xbf"), crlf),
		"UTF-16":           utf16,
	}
}

func TestSecretIsTheSameHoweverItWasSaved(t *testing.T) {
	for name, text := range savedForms(t, []byte("pass wörd\n")) {
		secret, err := credentials.Secret(testcert.Save(t, text))
		require.NoError(t, err, name)
		require.Equal(t, "pass wörd", string(secret), name)
	}
}

func TestSecretSources(t *testing.T) {
	t.Setenv("SLUICE_SECRET", "")
	secret, err := credentials.Secret("")
	require.NoError(t, err)
	require.Nil(t, secret)

	t.Setenv("SLUICE_SECRET", "from the environment\n")
	secret, err = credentials.Secret("")
	require.NoError(t, err)
	require.Equal(t, "from the environment", string(secret))

	binary := []byte{0x80, 0, 0xff, '\r', '\n', 0xc3}
	secret, err = credentials.Secret(testcert.Save(t, binary))
	require.NoError(t, err)
	require.Equal(t, binary, secret)
}

func TestBadSecret(t *testing.T) {
	t.Setenv("SLUICE_SECRET", " ")
	for path, want := range map[string]string{
		"":                                    "$SLUICE_SECRET is blank",
		testcert.Save(t, nil):                 "is blank",
		testcert.Save(t, []byte("\ufeff\n")):  "is blank",
		testcert.Save(t, make([]byte, 5<<20)): "limit of 4194304 bytes",
		filepath.Join(t.TempDir(), "absent"):  "absent",
	} {
		_, err := credentials.Secret(path)
		require.ErrorContains(t, err, want)
	}
}

func save(t *testing.T, id, ca *testcert.Identity) credentials.Files {
	return credentials.Files{Cert: testcert.Save(t, id.CertPEM), Key: testcert.Save(t, id.KeyPEM), CA: testcert.Save(t, ca.CertPEM)}
}

func load(t *testing.T, files credentials.Files) *tls.Config {
	cfg, err := credentials.TLS(files)
	require.NoError(t, err)
	return cfg
}

func overwrite(t *testing.T, path string, parts ...[]byte) {
	require.NoError(t, os.WriteFile(path, slices.Concat(parts...), 0o600))
}

// handshake returns the common names of the certificates that were shown, the server's first.
func handshake(t *testing.T, server, client *tls.Config, serverName string) ([]string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer l.Close()
	dialled, err := net.Dial("tcp", l.Addr().String())
	require.NoError(t, err)
	accepted, err := l.Accept()
	require.NoError(t, err)
	defer accepted.Close()

	client = client.Clone()
	client.ServerName = serverName
	c, s := tls.Client(dialled, client), tls.Server(accepted, server)
	done := make(chan error)
	go func() {
		err := s.Handshake()
		_, _ = io.Copy(io.Discard, accepted)
		done <- err
	}()
	err = c.Handshake()
	require.NoError(t, dialled.Close())
	if err = errors.Join(err, <-done); err != nil {
		return nil, err
	}
	names := []string{c.ConnectionState().PeerCertificates[0].Subject.CommonName}
	if certs := s.ConnectionState().PeerCertificates; len(certs) > 0 {
		names = append(names, certs[0].Subject.CommonName)
	}
	return names, nil
}

func requireShown(t *testing.T, server, client *tls.Config, want ...string) {
	t.Helper()
	names, err := handshake(t, server, client, host)
	require.NoError(t, err)
	require.Equal(t, want, names)
}

func TestRenewedPairAppliesOnceComplete(t *testing.T) {
	ca := testcert.NewCA(t, "ca")
	files := save(t, ca.Issue(t, "old", host), ca)
	cfg := load(t, files)
	requireShown(t, cfg, cfg, "old", "old")

	intermediate := ca.Intermediate(t, "intermediate")
	renewed := intermediate.Issue(t, "new", host)
	overwrite(t, files.Cert, renewed.CertPEM, intermediate.CertPEM)
	requireShown(t, cfg, cfg, "old", "old")
	require.NoError(t, os.Remove(files.Key))
	requireShown(t, cfg, cfg, "old", "old")
	overwrite(t, files.Key, renewed.KeyPEM)
	overwrite(t, files.Cert, renewed.CertPEM, intermediate.CertPEM[:100])
	requireShown(t, cfg, cfg, "old", "old")
	overwrite(t, files.Cert, renewed.CertPEM, intermediate.CertPEM)
	requireShown(t, cfg, cfg, "new", "new")
}

func TestRenewedCAAppliesInBothRoles(t *testing.T) {
	first, second := testcert.NewCA(t, "first"), testcert.NewCA(t, "second")
	files := save(t, first.Issue(t, "a", host), first)
	a, b := load(t, files), load(t, save(t, second.Issue(t, "b", host), first))
	requireRefused := func() {
		_, err := handshake(t, a, b, host)
		require.ErrorContains(t, err, "unknown authority")
		_, err = handshake(t, b, a, host)
		require.ErrorContains(t, err, "unknown authority")
	}
	requireRefused()

	overwrite(t, files.CA, first.CertPEM, second.CertPEM)
	requireShown(t, a, b, "a", "b")
	overwrite(t, files.CA, first.CertPEM, second.CertPEM[:100])
	requireShown(t, b, a, "b", "a")

	overwrite(t, files.CA, first.CertPEM)
	requireRefused()
}

func TestServerNameIsVerified(t *testing.T) {
	ca := testcert.NewCA(t, "ca")
	cfg := load(t, save(t, ca.Issue(t, "a", host), ca))
	for name, want := range map[string]string{"other.test": "not other.test", "": "no server name", "127.0.0.1": "no server name"} {
		_, err := handshake(t, cfg, cfg, name)
		require.ErrorContains(t, err, want)
	}
}

func TestClientCertificateIsRequiredOnlyWithCA(t *testing.T) {
	ca := testcert.NewCA(t, "ca")
	files := save(t, ca.Issue(t, "server", host), ca)
	anonymous := load(t, credentials.Files{CA: files.CA})
	_, err := handshake(t, load(t, files), anonymous, host)
	require.ErrorContains(t, err, "didn't provide a certificate")

	files.CA = ""
	server := load(t, files)
	requireShown(t, server, anonymous, "server")
	_, err = handshake(t, server, server, host)
	require.ErrorAs(t, err, new(*tls.CertificateVerificationError), "the system does not know this CA")
}

func TestPEMIsTheSameHoweverItWasSaved(t *testing.T) {
	ca := testcert.NewCA(t, "ca")
	id := ca.Issue(t, "a", host)
	roots := savedForms(t, ca.CertPEM)
	for name, text := range savedForms(t, slices.Concat(id.CertPEM, id.KeyPEM)) {
		pair := testcert.Save(t, text)
		cfg := load(t, credentials.Files{Cert: pair, Key: pair, CA: testcert.Save(t, roots[name])})
		requireShown(t, cfg, cfg, "a", "a")
	}
}

func TestBadFiles(t *testing.T) {
	require.Nil(t, load(t, credentials.Files{}))
	ca := testcert.NewCA(t, "ca")
	good := save(t, ca.Issue(t, "a"), ca)
	for want, files := range map[string]credentials.Files{
		"given together":     {Cert: good.Cert},
		"does not match":     {Cert: good.CA, Key: good.Key},
		"switched":           {Cert: good.Key, Key: good.Cert},
		"no PEM certificate": {CA: good.Key},
		"cut short":          {CA: testcert.Save(t, ca.CertPEM[:100])},
		"absent":             {CA: filepath.Join(t.TempDir(), "absent")},
	} {
		_, err := credentials.TLS(files)
		require.ErrorContains(t, err, want)
	}
}
