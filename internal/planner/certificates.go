package planner

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"slices"

	"sbx/internal/model/authority"
	"sbx/internal/model/plan"
)

const (
	fromRoots = "root certificates"
	nodeRoots = "NODE_EXTRA_CA_CERTS"
	// hashedRoots is where OpenSSL finds the system's roots one by one.
	hashedRoots = "/etc/ssl/certs"
)

var (
	systemBundles = []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/cert.pem", "/etc/ssl/ca-bundle.pem",
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/pki/tls/certs/ca-bundle.crt",
		"/etc/pki/tls/cert.pem", "/etc/ca-certificates/extracted/tls-ca-bundle.pem",
	}
	// localRoots lists where an administrator puts a company's own root certificates: on Debian, Fedora, Arch and
	// openSUSE.
	localRoots = []string{
		"/usr/local/share/ca-certificates", "/etc/pki/ca-trust/source/anchors",
		"/etc/ca-certificates/trust-source/anchors", "/etc/pki/trust/anchors",
	}
	// bundleVariables each replace a program's own list of roots.
	bundleVariables = []string{"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NIX_SSL_CERT_FILE"}
)

// trustCertificates makes programs trust the root certificates that they trust on the host, and the sandbox's own
// certificate authority if it needs one.
func (b *builder) trustCertificates() error {
	if b.plan.Network.Mode == plan.ModeNone {
		return nil
	}
	var own []byte
	if hosts := b.interceptedHosts(); len(hosts) > 0 {
		// Programs load their roots once, so the authority must already cover what a preset may bring during the run.
		hosts = append(hosts, b.Catalog.HostsThatPresetsOpen()...)
		var err error
		if b.plan.Authority, err = authority.New(hosts); err != nil {
			return fmt.Errorf("cannot make the sandbox's certificate authority: %w", err)
		}
		own = append([]byte("\n"), authority.PEM(b.plan.Authority)...)
		b.extendJavaRoots()
	}
	bundle := b.extendBundle(own)
	for _, name := range bundleVariables {
		if named := b.rootsNamedBy(name); named != nil {
			b.setRoots(name, slices.Concat(named, own))
		} else if bundle != "" {
			b.setDefault(name, bundle)
		}
	}
	b.setRoots(nodeRoots, slices.Concat(b.rootsNamedBy(nodeRoots), b.rootsInFolders(localRoots...), own))
	return nil
}

// interceptedHosts lists the hosts whose TLS connections the gateway terminates, or will once a secret has a value.
func (b *builder) interceptedHosts() []string {
	if b.plan.Network.Mode != plan.ModeAllowlist {
		return nil
	}
	var hosts []string
	for _, secret := range slices.Concat(b.plan.AllSecrets(), b.plan.Network.Awaited) {
		hosts = append(hosts, secret.Hosts...)
	}
	for _, rule := range b.plan.Network.HTTP {
		hosts = append(hosts, rule.Host)
	}
	for _, rule := range b.plan.Network.Git {
		hosts = append(hosts, rule.Host)
	}
	return append(hosts, b.policy.HostsThatCeilingsOpen()...)
}

// extendBundle appends a certificate to the system's CA bundles, and returns the path of one. It returns "" if the
// system has no roots, because a bundle with that certificate alone would replace the roots that a program brings.
func (b *builder) extendBundle(own []byte) string {
	if own == nil {
		return ""
	}
	var extended []string
	for _, path := range systemBundles {
		f := b.host.find(path)
		if start, _ := f.head(1); len(start) > 0 && b.visible(f.real) && !slices.Contains(extended, f.real) {
			origin := plan.Origin{File: fromRoots}
			b.add(plan.Mount{Kind: plan.File, Target: f.real, Source: f.real, Data: own, Origin: origin})
			extended = append(extended, f.real)
		}
	}
	if len(extended) > 0 {
		return extended[0]
	}
	roots := b.rootsInFolders(hashedRoots)
	if len(roots) == 0 {
		b.note("found no root certificates on this host, so most programs will not trust the hosts " +
			"whose TLS sbx opens\nhint: install the package ca-certificates")
		return ""
	}
	b.generate(generatedDir+"/roots.pem", fromRoots, append(roots, own...))
	return generatedDir + "/roots.pem"
}

// rootsNamedBy returns the certificates in the file that a variable names. The policy's value of the variable takes
// precedence over the caller's.
func (b *builder) rootsNamedBy(variable string) []byte {
	path, set := b.env[variable]
	if !set {
		path = b.req.getenv(variable)
	}
	f := b.host.find(path)
	isSame := func(bundle string) bool { return f.exists && b.host.find(bundle).real == f.real }
	if variable != nodeRoots && slices.ContainsFunc(systemBundles, isSame) {
		return nil
	}
	return certificatesIn(b.load(f))
}

// rootsInFolders returns the certificates in the folders' files. It reads a file once, however many names it has.
func (b *builder) rootsInFolders(folders ...string) []byte {
	var roots []byte
	seen := map[string]bool{}
	for _, folder := range folders {
		dir := b.host.find(folder)
		for _, name := range names(dir.list(), 0) {
			if f := b.host.find(dir.real, name); !seen[f.real] {
				seen[f.real] = true
				roots = append(roots, certificatesIn(b.load(f))...)
			}
		}
	}
	return roots
}

func (b *builder) setRoots(variable string, roots []byte) {
	if len(roots) > 0 {
		b.env[variable] = generatedDir + "/" + variable + ".pem"
		b.generate(b.env[variable], fromRoots, roots)
	}
}

// certificatesIn returns only the certificates in a PEM file, and in particular no private key.
func certificatesIn(data []byte) []byte {
	var out bytes.Buffer
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			_ = pem.Encode(&out, block) // writes to memory
		}
	}
	return out.Bytes()
}
