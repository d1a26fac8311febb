// Package testcert issues certificates for tests.
package testcert

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Identity is a certificate and its key.
type Identity struct {
	CertPEM, KeyPEM []byte

	cert *x509.Certificate
	key  ed25519.PrivateKey
}

// NewCA returns a self-signed authority.
func NewCA(t testing.TB, name string) *Identity {
	return (*Identity)(nil).Intermediate(t, name)
}

// Intermediate returns an authority signed by ca.
func (ca *Identity) Intermediate(t testing.TB, name string) *Identity {
	return ca.sign(t, name, &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
}

// Issue returns a certificate for both clients and servers, valid for the given host names and IP addresses.
func (ca *Identity) Issue(t testing.TB, name string, hosts ...string) *Identity {
	template := &x509.Certificate{ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth}}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return ca.sign(t, name, template)
}

func (ca *Identity) sign(t testing.TB, name string, template *x509.Certificate) *Identity {
	public, key, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template.Subject = pkix.Name{CommonName: name}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	if ca == nil {
		ca = &Identity{cert: template, key: key}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, ca.cert, public, ca.key)
	require.NoError(t, err)
	cert, err := x509.ParseCertificate(certDER)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	return &Identity{
		CertPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		KeyPEM:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
		cert:    cert,
		key:     key,
	}
}

// Save writes text to a new file that is removed after the test, and returns its path.
func Save(t testing.TB, text []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, text, 0o600))
	return path
}
