package planner

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"sbx/internal/model/authority"
)

func TestCompanyCertificatesAreCopiedWithoutTheirKey(t *testing.T) {
	f := newFixture(t)
	company, err := authority.New([]string{"corp.example"})
	check(t, err)
	root := string(authority.PEM(company))
	file := f.write("corp.pem", root+"-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n")
	f.setenv("NODE_EXTRA_CA_CERTS="+file, "REQUESTS_CA_BUNDLE="+file)
	f.store("GH_TOKEN")
	f.project("demo", `use = ["github"]`)
	b := f.build().hides(file)
	for _, name := range []string{"NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"} {
		got := string(b.at(b.getenv(name)).Data)
		if !strings.Contains(got, string(authority.PEM(b.Plan.Authority))) ||
			strings.Contains(got, root) == (name == "SSL_CERT_FILE") || strings.Contains(got, "PRIVATE") {
			t.Errorf("%s holds %q", name, got)
		}
	}
}

func TestJavaReadsTheExtendedKeystore(t *testing.T) {
	if _, err := exec.LookPath("keytool"); err != nil {
		t.Skip("this machine has no keytool")
	}
	f := newFixture(t)
	store := []byte(jksHeader + strings.Repeat("\x00", 24))
	for _, host := range []string{"a.example", "b.example"} {
		ca, err := authority.New([]string{host})
		check(t, err)
		store = appendToKeystore(store, ca.Certificate)
		check(t, os.WriteFile(f.path("cacerts"), store, 0o600))
		if got := f.sh("keytool -list -v -storepass changeit -keystore cacerts"); !strings.Contains(got, host) {
			t.Errorf("got %s", got)
		}
	}
}
