package inject

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"sbx/internal/model/plan"
)

// This file finds the credentials that an exclusive secret rules out. It casts a wider net than credentials.go, which
// decides where a key may be put: a mistake here refuses a request, and a mistake there gives a key away.

var (
	// credentialName matches the letters of a name, in lower case.
	credentialName = regexp.MustCompile(`(key|keyid|token|secret|password|passwd|pwd|auth|authorization|` +
		`authentication|credentials?|signature|^sig|jwt|bearer|assertion|cookie|^x?session|jsessionid|^sid)$`)
	// harmlessName matches the names among those that page through a list, order it, or make a request repeatable.
	harmlessName = regexp.MustCompile(`(idempotency|secwebsocket|cache|sort|partition|row|project|issue)key$|` +
		`(page|pagination|next|continuation|sync|cursor|skip|delta|idempotency)token$`)
	// credentialValue matches the well-known forms of credentials, whatever they are called.
	credentialValue = regexp.MustCompile(`(^|[^\w-])(sk-(ant|proj|or|svcacct|admin)-|[sr]k_(live|test)_|gh[pousr]_|` +
		`github_pat_|glpat-|xox[a-z]-|AIza|eyJ[\w-]+\.eyJ)[\w.-]{16}|^sk-[\w-]{20}|^(?i:bearer) +\S+$|api-key\.\S`)
	scheme = regexp.MustCompile(`^[A-Za-z-]{1,16} +`)
)

// maxUserName is less than the length of a token, which some servers accept in place of a user's name.
const maxUserName = 19

// OtherCredential returns where the request has a credential that is not the placeholder of one of the exclusive
// secrets, or "" if it has none. ks are the keys that the request will get. The result quotes nothing but a name.
func (ks Keys) OtherCredential(r *http.Request, exclusive []plan.Secret) string {
	s := search{ks, exclusive}
	if r.URL.User != nil {
		return "the URL's user part"
	}
	for name, values := range r.Header {
		// A placeholder is replaced only in the first value, and a server may read the last.
		repeated := name == "Authorization" && len(values) > 1
		if repeated || slices.ContainsFunc(values, func(value string) bool { return s.isOther(name, value) }) {
			return "the header " + shown(name)
		}
	}
	// Only the announced trailers are passed on, and their values come too late to check.
	for name := range r.Trailer {
		if s.namesCredential(name) {
			return "the trailer " + shown(name)
		}
	}
	_, inPath, _ := strings.Cut(r.URL.Path, ";")
	isSeparator := func(c rune) bool { return c == '&' || c == ';' }
	for parameter := range strings.FieldsFuncSeq(r.URL.RawQuery+";"+inPath, isSeparator) {
		name, value, _ := strings.Cut(parameter, "=")
		if s.isOther(unescape(name), unescape(value)) {
			return "the query parameter " + shown(unescape(name))
		}
	}
	return ""
}

type search struct {
	keys      Keys
	exclusive []plan.Secret
}

func (s search) isOther(name, value string) bool {
	return (s.namesCredential(name) || credentialValue.MatchString(value)) && !s.isOwn(name, value)
}

func (s search) namesCredential(name string) bool {
	letters := strings.Map(func(c rune) rune {
		if c < 'a' || c > 'z' {
			return -1
		}
		return c
	}, strings.ToLower(name))
	ofSecret := func(secret plan.Secret) bool { return strings.EqualFold(secret.Header, name) }
	return slices.Contains(authHeaders, name) || slices.ContainsFunc(s.exclusive, ofSecret) ||
		(credentialName.MatchString(letters) && !harmlessName.MatchString(letters))
}

// isOwn is true if the value has nothing but a scheme and a placeholder, or less.
func (s search) isOwn(name, value string) bool {
	if pair := basicPair(value); pair != "" {
		return name == "Authorization" && s.isOwnPair(pair)
	}
	bare := scheme.ReplaceAllString(value, "")
	return value == "" || strings.EqualFold(value, "Bearer") || bare == plan.HiddenValue ||
		slices.ContainsFunc(s.exclusive, func(secret plan.Secret) bool {
			return bare == secret.Placeholder || value == secret.Prefix+secret.Placeholder
		})
}

// isOwnPair requires a placeholder that will be replaced, because anyone can make it the password of their own account.
func (s search) isOwnPair(pair string) bool {
	user, password, _ := strings.Cut(pair, ":")
	isUser := (len(user) <= maxUserName || strings.Contains(user, "@")) && !plan.HasPlaceholder(user)
	isFiller := slices.Contains([]string{"", "x", "X", "x-oauth-basic", "api_token"}, password)
	return slices.ContainsFunc(s.keys, func(k key) bool {
		return !k.removed && k.Placeholder != "" &&
			((password == k.Placeholder && isUser) || (user == k.Placeholder && isFiller))
	})
}

// Among returns those of the keys that belong to one of the secrets.
func (ks Keys) Among(secrets []plan.Secret) Keys {
	return ks.filter(func(k key) bool {
		return slices.ContainsFunc(secrets, func(s plan.Secret) bool { return s.Name == k.Name })
	})
}

var escape = regexp.MustCompile(`%[[:xdigit:]]{2}|\+`)

// unescape decodes what it can, as lenient servers do.
func unescape(s string) string {
	return escape.ReplaceAllStringFunc(s, func(escaped string) string {
		decoded, _ := url.QueryUnescape(escaped)
		return decoded
	})
}

var plainName = regexp.MustCompile(`^[A-Za-z_-]{1,32}$`)

// shown keeps a name out of the log if it could be a credential itself.
func shown(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return "of an unusual name"
}
