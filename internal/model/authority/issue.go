package authority

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"time"

	"sbx/internal/model/plan"
)

// leafLifetime stays under the 398 days that browsers accept.
const leafLifetime = 365 * day

// Leaf is a server's certificate, in DER, with its key.
type Leaf struct {
	Certificate []byte
	Key         *ecdsa.PrivateKey
}

// Issue creates a certificate for one name or address.
func Issue(authority *plan.Authority, host string) (Leaf, error) {
	leaf, err := issue(authority, host)
	if err != nil {
		return Leaf{}, fmt.Errorf("cannot create a certificate for %s: %w", host, err)
	}
	return leaf, nil
}

func issue(authority *plan.Authority, host string) (Leaf, error) {
	if authority == nil {
		return Leaf{}, errors.New("the sandbox has no certificate authority")
	}
	parent, err := x509.ParseCertificate(authority.Certificate)
	if err != nil {
		return Leaf{}, err
	}
	signer, err := x509.ParsePKCS8PrivateKey(authority.Key)
	if err != nil {
		return Leaf{}, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Leaf{}, err
	}
	certificate, err := x509.CreateCertificate(rand.Reader, leafTemplate(host), parent, key.Public(), signer)
	return Leaf{Certificate: certificate, Key: key}, err
}

func leafTemplate(host string) *x509.Certificate {
	now := time.Now()
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "sbx gateway"},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(leafLifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	return template
}
