package credentials

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// Files names PEM files.
type Files struct {
	// Cert holds this side's certificate, followed by any intermediates, and Key its private key. They may be one
	// file. An endpoint that only dials, and is not asked for a certificate, needs neither.
	Cert, Key string
	// CA holds the authorities that a peer's certificate must come from, whether that peer dials or is dialled.
	// Without it, servers are checked against the system's roots and clients are not asked for a certificate.
	CA string
}

// TLS returns a configuration for netstack.Config.TLS, or nil if files names nothing. The files must be valid now;
// they are read again for each new connection.
//
// With a CA, a server's certificate is checked against the ServerName of the tls.ConnectionState, which crypto/tls
// leaves empty for an IP address. An Endpoint fills it in; any other client can dial only host names.
func TLS(files Files) (*tls.Config, error) {
	if files == (Files{}) {
		return nil, nil
	}
	if (files.Cert == "") != (files.Key == "") {
		return nil, errors.New("a TLS certificate and its key must be given together")
	}
	// A resumed session would skip the check against a renewed CA file.
	server := &tls.Config{MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true}
	if files.Cert != "" {
		pair, err := watch(parseKeyPair, files.Cert, files.Key)
		if err != nil {
			return nil, fmt.Errorf("TLS certificate %s with key %s: %w", files.Cert, files.Key, err)
		}
		server.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair.current(), nil }
		server.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair.current(), nil }
	}
	if files.CA == "" {
		return server, nil
	}
	roots, err := watch(parseRoots, files.CA)
	if err != nil {
		return nil, fmt.Errorf("TLS CA %s: %w", files.CA, err)
	}
	server.ClientAuth = tls.RequireAndVerifyClientCert

	both := server.Clone()
	both.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		renewed := server.Clone()
		renewed.ClientCAs = roots.current()
		return renewed, nil
	}
	// crypto/tls has no hook for a client's roots, so VerifyConnection takes over the whole check.
	both.InsecureSkipVerify = true //nolint:gosec // see above
	both.VerifyConnection = func(state tls.ConnectionState) error { return verifyServer(state, roots.current()) }
	return both, nil
}

func verifyServer(state tls.ConnectionState, roots *x509.CertPool) error {
	if state.ServerName == "" {
		return errors.New("tls: no server name to check the certificate against")
	}
	options := x509.VerifyOptions{DNSName: state.ServerName, Roots: roots, Intermediates: x509.NewCertPool()}
	for _, cert := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(cert)
	}
	if _, err := state.PeerCertificates[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
	}
	return nil
}

func parseKeyPair(texts [][]byte) (*tls.Certificate, error) {
	if err := checkComplete(texts[0]); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(texts[0], texts[1])
	return &pair, err
}

func parseRoots(texts [][]byte) (*x509.CertPool, error) {
	if err := checkComplete(texts[0]); err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(texts[0]) {
		return nil, errors.New("no PEM certificate in the file")
	}
	return roots, nil
}

// checkComplete refuses a file with a broken block. The PEM decoder passes over those, so half of a chain or bundle
// would look like a shorter one.
func checkComplete(text []byte) error {
	begun := bytes.Count(text, []byte("-----BEGIN"))
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		begun--
	}
	if begun != 0 {
		return errors.New("a PEM block is cut short or damaged")
	}
	return nil
}

// watched is the last good value parsed from some files. It compares their contents, because a renewal can keep both
// size and modification time, and reading costs little beside a handshake.
type watched[T any] struct {
	paths []string
	parse func(texts [][]byte) (T, error)

	mu    sync.Mutex
	texts [][]byte // what value was parsed from
	value T
}

func watch[T any](parse func([][]byte) (T, error), paths ...string) (*watched[T], error) {
	w := &watched[T]{paths: paths, parse: parse}
	return w, w.reload()
}

func (w *watched[T]) current() T {
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = w.reload() // a renewal in progress; the next connection tries again
	return w.value
}

func (w *watched[T]) reload() error {
	texts := make([][]byte, len(w.paths))
	for i, path := range w.paths {
		var err error
		if texts[i], err = readFile(path); err != nil {
			return err
		}
	}
	if slices.EqualFunc(texts, w.texts, bytes.Equal) {
		return nil
	}
	value, err := w.parse(texts)
	if err != nil {
		return err
	}
	w.texts, w.value = texts, value
	return nil
}
