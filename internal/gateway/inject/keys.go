// Package inject adds keys to requests and masks them in responses.
// It knows nothing of connections: its caller must make sure that the request goes over verified TLS.
package inject

import (
	"fmt"
	"maps"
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
	managed bool
}

// NewKeys parses keys whose Value has been filled in.
func NewKeys(planned []plan.Key) (Keys, error) {
	keys := make(Keys, len(planned))
	for i, p := range planned {
		keys[i] = key{Secret: p.Secret, value: strings.TrimSpace(string(p.Value)), removed: p.Value == nil}
		for _, value := range p.Former {
			keys[i].former = append(keys[i].former, strings.TrimSpace(string(value)))
		}
		keys[i].managed = p.Managed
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

// Inject adds each key whose placeholder the request has. A request that has neither such a placeholder nor a
// credential of its own gets the first key for each header. Inject returns what to mask in the response.
func (ks Keys) Inject(r *http.Request) (Masks, error) {
	if len(ks) == 0 {
		return nil, nil
	}
	valid := ks.filter(func(k key) bool { return !k.removed })
	// Next to another credential, ?key= may be data that the server stores in that other account.
	inQuery := !ks.hasOwnHeader(r)
	var used Keys
	var ofManaged, ofUser Secrets
	// These headers are set last, so that no placeholder of the user's is searched for in a managed key.
	last := http.Header{}
	for _, k := range valid.filter(isManaged) {
		if value, form := k.takePlaceholder(r); value != "" {
			last.Set(k.Header, value)
			used = append(used, k)
			ofManaged = ofManaged.with(form)
		}
	}
	for _, k := range valid.filter(isUsers) {
		sent, err := k.replacePlaceholder(r, inQuery)
		if err != nil {
			return nil, err
		}
		if len(sent) > 0 {
			used = append(used, k)
			ofUser = ofUser.with(sent...)
		}
	}
	if len(used) == 0 && !ks.hasOwnCredential(r) {
		used = valid.firstForEachHeader()
		for _, k := range used {
			last.Set(k.Header, k.Prefix+k.value)
		}
	}
	for _, k := range used {
		if !plan.FitsHeader([]byte(k.value)) {
			const format = "cannot put the secret %s in a header: it is blank or has a control character"
			return nil, fmt.Errorf(format, k.Name)
		}
	}
	maps.Copy(r.Header, last)
	return Masks{ks.filter(isManaged).addValues(ofManaged), ks.filter(isUsers).addValues(ofUser)}, nil
}

func isManaged(k key) bool { return k.managed }
func isUsers(k key) bool   { return !k.managed }

// HasManaged reports whether any of the keys is a managed one.
func (ks Keys) HasManaged() bool { return slices.ContainsFunc(ks, isManaged) }

func (ks Keys) addValues(secrets Secrets) Secrets {
	for _, k := range ks {
		secrets = secrets.with(k.value).with(k.former...)
	}
	return secrets
}

func (ks Keys) firstForEachHeader() Keys {
	seen := map[string]bool{}
	return ks.filter(func(k key) bool {
		first := !seen[k.Header]
		seen[k.Header] = true
		return first
	})
}
