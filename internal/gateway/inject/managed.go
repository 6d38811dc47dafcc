package inject

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
)

// The user writes both the request and the blocks of the other keys, and must not learn a managed key through either.
// So it goes only into the administrator's header: after their prefix, or as the password of Basic authentication.

// takePlaceholder removes a managed key's placeholder from the places that can hold a credential. If it was there, it
// returns the value for the key's header, and the form that the key has in it.
func (k key) takePlaceholder(r *http.Request) (value, form string) {
	user, password, _ := strings.Cut(basicPair(r.Header.Get("Authorization")), ":")
	holds := func(value string) bool { return strings.Contains(value+" "+basicPair(value), k.Placeholder) }
	found := false
	for name, values := range r.Header {
		if (name == k.Header || slices.Contains(authHeaders, name)) && slices.ContainsFunc(values, holds) {
			delete(r.Header, name)
			found = true
		}
	}
	parameters := strings.Split(r.URL.RawQuery, "&")
	if at := slices.IndexFunc(parameters, func(p string) bool { return keyIn(p) == k.Placeholder }); at >= 0 {
		r.URL.RawQuery = strings.Join(slices.Delete(parameters, at, at+1), "&")
		found = true
	}
	switch {
	case !found:
		return "", ""
	case k.Header == "Authorization" && password == k.Placeholder: // git sends a token in this way
		form = base64.StdEncoding.EncodeToString([]byte(user + ":" + k.value))
		return "Basic " + form, form
	}
	return k.Prefix + k.value, k.value
}

// ManagedIn returns the managed keys that Inject has put into the request.
func (ks Keys) ManagedIn(r *http.Request) Keys {
	return ks.filter(func(k key) bool {
		value := r.Header.Get(k.Header)
		sent := value == k.Prefix+k.value || strings.HasSuffix(basicPair(value), ":"+k.value)
		return k.managed && !k.removed && sent
	})
}

// Lacks reports whether any of those managed keys has been removed or replaced.
func (ks Keys) Lacks(sent Keys) bool {
	return slices.ContainsFunc(sent, func(old key) bool {
		return !slices.ContainsFunc(ks, func(k key) bool { return k.managed && k.value == old.value })
	})
}
