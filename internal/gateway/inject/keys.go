// Package inject adds keys to requests and masks them in responses.
// It knows nothing of connections: its caller must make sure that the request goes over verified TLS.
package inject

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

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
	// removed is true for a key that has no value now. Its former values are still masked.
	removed bool
	former  []string
}

// NewKeys parses keys whose Value has been filled in.
func NewKeys(planned []plan.Key) (Keys, error) {
	keys := make(Keys, len(planned))
	for i, p := range planned {
		keys[i] = key{Secret: p.Secret, value: strings.TrimSpace(string(p.Value)), removed: p.Value == nil}
		for _, value := range p.Former {
			keys[i].former = append(keys[i].former, strings.TrimSpace(string(value)))
		}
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

// NotIn leaves out the keys whose header matches.
func (ks Keys) NotIn(header func(name string) bool) Keys {
	return ks.filter(func(k key) bool { return !header(k.Header) })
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

// Inject puts each key where the request has its placeholder. A request that has neither such a placeholder nor a
// credential of its own gets the first key for each header. Inject returns the strings to mask in the response.
func (ks Keys) Inject(r *http.Request) (Secrets, error) {
	if len(ks) == 0 {
		return nil, nil
	}
	var secrets Secrets
	var used Keys
	valid := ks.filter(func(k key) bool { return !k.removed })
	// Next to another credential, ?key= may be data that the server stores in that other account.
	inQuery := !ks.hasOwnHeader(r)
	for _, k := range valid {
		sent, err := k.replacePlaceholder(r, inQuery)
		if err != nil {
			return nil, err
		}
		if len(sent) > 0 {
			used = append(used, k)
			secrets = secrets.with(sent...)
		}
	}
	if len(used) == 0 && !ks.hasOwnCredential(r) {
		used = valid.firstForEachHeader()
		for _, k := range used {
			r.Header.Set(k.Header, k.Prefix+k.value)
		}
	}
	for _, k := range used {
		if !plan.FitsHeader([]byte(k.value)) {
			const format = "cannot put the secret %s in a header: it is blank or has a control character"
			return nil, fmt.Errorf(format, k.Name)
		}
	}
	for _, k := range ks {
		secrets = secrets.with(k.value).with(k.former...)
	}
	return secrets, nil
}

func (ks Keys) firstForEachHeader() Keys {
	seen := map[string]bool{}
	return ks.filter(func(k key) bool {
		first := !seen[k.Header]
		seen[k.Header] = true
		return first
	})
}
