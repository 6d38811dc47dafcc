// Package inject puts keys into requests, and takes them out of responses.
// It knows nothing of connections: its caller answers for the TLS.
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

// NewKeys takes keys whose Value is set.
func NewKeys(orders []plan.Key) (Keys, error) {
	keys := make(Keys, len(orders))
	for i, order := range orders {
		keys[i] = key{Secret: order.Secret, value: strings.TrimSpace(string(order.Value))}
		keys[i].Header = http.CanonicalHeaderKey(order.Header)
		for _, host := range order.Hosts {
			rule, err := hostrule.Parse(host)
			if err != nil {
				return nil, fmt.Errorf("cannot use the secret %s: %w", order.Name, err)
			}
			keys[i].hosts = append(keys[i].hosts, rule)
		}
	}
	return keys, nil
}

// Has reports whether any key is for the target.
func (ks Keys) Has(t verdict.Target) bool { return len(ks.For(t)) > 0 }

// For returns the keys that may be sent to the target. None goes to the port of plain HTTP.
func (ks Keys) For(t verdict.Target) Keys {
	return ks.where(func(k key) bool { return t.Port != 80 && slices.ContainsFunc(k.hosts, t.AllowedBy) })
}

func (ks Keys) where(keep func(key) bool) Keys {
	var kept Keys
	for _, k := range ks {
		if keep(k) {
			kept = append(kept, k)
		}
	}
	return kept
}

// Inject overwrites the keys' headers, and returns what the response must not show. If the client
// sent any placeholder, it gets those keys alone: a server may refuse two credentials at once.
func (ks Keys) Inject(header http.Header) (Secrets, error) {
	chosen := ks.where(func(k key) bool { return k.asked(header) })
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
			value, secrets = "Basic "+encoded, secrets.with(encoded)
		}
		if strings.ContainsFunc(value, unicode.IsControl) {
			return nil, fmt.Errorf("the secret %s holds a line end or a control character, which no header can", k.Name)
		}
		header.Set(k.Header, value)
		done[k.Header] = true
	}
	for _, k := range ks {
		secrets = secrets.with(k.value)
	}
	return secrets, nil
}

func (k key) asked(header http.Header) bool {
	_, basic := k.basicPair(header)
	return basic || (k.Placeholder != "" && strings.Contains(header.Get(k.Header), k.Placeholder))
}

// basicPair returns USER:PASSWORD with the key in place, if the client sent the placeholder as either, as git does.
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
