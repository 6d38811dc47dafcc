package authority

import (
	"crypto/x509"
	"testing"
	"time"
)

func TestAuthorityIsConstrainedToItsHosts(t *testing.T) {
	for _, c := range []struct {
		hosts []string
		host  string
		want  bool
	}{
		{[]string{"api.example.com:8443"}, "api.example.com", true},
		{[]string{"api.example.com"}, "example.com", false},
		{[]string{"api.example.com"}, "other.test", false},
		{[]string{"api.example.com"}, "203.0.113.7", false},
		{[]string{"api.example.com"}, "2001:db8::1", false},
		{[]string{"*.example.com", "my_host.test"}, "a.b.example.com", true},
		{[]string{"*.example.com", "my_host.test"}, "my_host.test", true},
		{[]string{"*.example.com"}, "notexample.com", false},
		{[]string{"203.0.113.0/24"}, "203.0.113.7", true},
		{[]string{"203.0.113.0/24"}, "198.51.100.7", false},
		{[]string{"203.0.113.0/24"}, "example.com", false},
		{[]string{"*"}, "example.com", true},
		{[]string{"*"}, "203.0.113.7", false},
		{nil, "example.com", false},
	} {
		if err := verify(t, c.hosts, c.host); (err == nil) != c.want {
			t.Errorf("authority for %q, certificate for %s: %v, want valid = %v", c.hosts, c.host, err, c.want)
		}
	}
}

func verify(t *testing.T, hosts []string, host string) error {
	t.Helper()
	authority, err := New(hosts)
	if err != nil {
		t.Fatal(err)
	}
	leaf, err := Issue(authority, host)
	if err != nil {
		t.Fatal(err)
	}
	certificate, err := x509.ParseCertificate(leaf.Certificate)
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(PEM(authority))
	options := x509.VerifyOptions{DNSName: host, Roots: roots, CurrentTime: time.Now().Add(300 * day)}
	_, err = certificate.Verify(options)
	return err
}

func TestBadHostIsRefused(t *testing.T) {
	if _, err := New([]string{"https://example.com/"}); err == nil {
		t.Error("a URL was accepted as a host")
	}
}
