package bed

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"
)

// Authority is the root certificate of the test servers, which the box trusts.
const Authority = "/usr/local/share/ca-certificates/bed.crt"

const authorityKey = "/etc/bed/ca.key"

// Server is a host's web server, which records its requests.
type Server struct {
	*Host

	handler  http.Handler
	mu       sync.Mutex
	requests []Request
}

// Request is a request that a server received.
type Request struct {
	Method, Host, Path string
	Header             http.Header
	TLS                bool
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request := Request{Method: r.Method, Host: r.Host, Path: r.URL.Path, Header: r.Header.Clone(), TLS: r.TLS != nil}
	s.mu.Lock()
	s.requests = append(s.requests, request)
	s.mu.Unlock()
	if s.handler == nil {
		fmt.Fprintf(w, "hello from %s\n", r.Host)
		return
	}
	s.handler.ServeHTTP(w, r)
}

// Requests returns the requests so far, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Saw reports whether a request had this value in this header.
func (s *Server) Saw(header, value string) bool {
	return slices.ContainsFunc(s.Requests(), func(r Request) bool {
		return slices.Contains(r.Header.Values(header), value)
	})
}

// Certificate issues a server's certificate for names and addresses.
func Certificate(t testing.TB, names ...string) tls.Certificate {
	t.Helper()
	authority, err := tls.LoadX509KeyPair(Authority, authorityKey)
	Check(t, err)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Check(t, err)
	template := &x509.Certificate{
		NotBefore:   authority.Leaf.NotBefore,
		NotAfter:    time.Now().Add(24 * time.Hour),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	template.Subject.CommonName = "test server"
	for _, name := range names {
		if address := net.ParseIP(name); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, key.Public(), authority.PrivateKey)
	Check(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}
