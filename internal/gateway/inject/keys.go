// Package inject adds keys to requests and masks them in responses.
// It knows nothing of connections: its caller must make sure that the request goes over verified TLS.
package inject

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"sbx/internal/gateway/verdict"
	"sbx/internal/model/hostrule"
	"sbx/internal/model/plan"
)

// Keys are a sandbox's injected secrets, in the order of its policy.
type Keys []key

type key struct {
	plan.Secret
	hosts []hostrule.Rule
	value string
}

// NewKeys parses keys whose Value has been filled in.
func NewKeys(planned []plan.Key) (Keys, error) {
	keys := make(Keys, len(planned))
	for i, p := range planned {
		keys[i] = key{Secret: p.Secret, value: strings.TrimSpace(string(p.Value))}
		keys[i].Header = http.CanonicalHeaderKey(p.Header)
		for _, host := range p.Hosts {
			rule, err := hostrule.Parse(host)
			if err != nil {
				return nil, fmt.Errorf("cannot use the secret %s: %w", p.Name, err)
			}
			keys[i].hosts = append(keys[i].hosts, rule)
		}
	}
	return keys, nil
}

// Has reports whether any key may be sent to the target.
func (ks Keys) Has(t verdict.Target) bool { return len(ks.For(t)) > 0 }

// For returns the keys that may be sent to the target. No key goes to port 80.
func (ks Keys) For(t verdict.Target) Keys {
	return ks.filter(func(k key) bool { return t.Port != 80 && slices.ContainsFunc(k.hosts, t.AllowedBy) })
}

func (ks Keys) filter(keep func(key) bool) Keys {
	var kept Keys
	for _, k := range ks {
		if keep(k) {
			kept = append(kept, k)
		}
	}
	return kept
}

// Inject overwrites the keys' headers, and returns the strings to mask in the response. If the request has
// placeholders, only their keys are injected, because a server may reject two credentials at once.
func (ks Keys) Inject(header http.Header) (Secrets, error) {
	chosen := ks.filter(func(k key) bool { return k.hasPlaceholderIn(header) })
	if len(chosen) == 0 {
		chosen = ks
	}
	var secrets Secrets
	done := map[string]bool{}
	for _, k := range chosen {
		if done[k.Header] {
			continue
		}
		value := k.Prefix + k.value
		if pair, ok := k.basicPair(header); ok {
			encoded := base64.StdEncoding.EncodeToString([]byte(pair))
			value = "Basic " + encoded
			secrets = secrets.with(encoded)
		}
		if strings.ContainsFunc(value, unicode.IsControl) {
			return nil, fmt.Errorf("cannot put the secret %s in a header: it has a control character", k.Name)
		}
		header.Set(k.Header, value)
		done[k.Header] = true
	}
	for _, k := range ks {
		secrets = secrets.with(k.value)
	}
	return secrets, nil
}

func (k key) hasPlaceholderIn(header http.Header) bool {
	_, basic := k.basicPair(header)
	return basic || (k.Placeholder != "" && strings.Contains(header.Get(k.Header), k.Placeholder))
}

// basicPair handles Basic authentication whose user or password is the placeholder, which is how git sends a token.
// It returns USER:PASSWORD with the key in the placeholder's position.
func (k key) basicPair(header http.Header) (string, bool) {
	user, password, ok := (&http.Request{Header: header}).BasicAuth()
	switch {
	case !ok || k.Header != "Authorization" || k.Placeholder == "":
	case password == k.Placeholder:
		return user + ":" + k.value, true
	case user == k.Placeholder:
		return k.value + ":" + password, true
	}
	return "", false
}
