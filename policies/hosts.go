package policies

import (
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/net/idna"

	"sbx/internal/model/hostrule"
)

// ParseHost reads a host as a user typed it, and returns it as hostrule writes it.
func ParseHost(s string) (string, error) {
	rule, err := hostrule.Parse(toASCII(s))
	if err == nil {
		return rule.String(), nil
	}
	if host := hostOfURL(s); host != "" {
		return "", fmt.Errorf("this is a URL, not a host: write %q", host)
	}
	return "", err
}

func toASCII(s string) string {
	if utf8.RuneCountInString(s) == len(s) {
		return s
	}
	name := strings.TrimPrefix(s, "*.")
	wildcard := strings.TrimSuffix(s, name)
	name, _, _ = strings.Cut(name, ":")
	ascii, err := idna.Lookup.ToASCII(name)
	if err != nil {
		return s
	}
	return wildcard + ascii + s[len(wildcard+name):]
}

// hostOfURL finds the host in a URL, with or without its scheme, or in git's user@host:path.
func hostOfURL(s string) string {
	if !strings.Contains(s, "://") {
		if login, _, found := strings.Cut(s, ":"); found && strings.Contains(login, "@") {
			s = "ssh://" + login
		} else if name, _, found := strings.Cut(s, "/"); found && hostrule.ValidName(hostrule.Fold(name)) {
			s = "https://" + s
		}
	}
	address, err := url.Parse(s)
	if err != nil {
		return ""
	}
	rule, err := hostrule.Parse(toASCII(address.Host))
	if err != nil {
		return ""
	}
	if rule.Port == 0 && address.Scheme == "ssh" {
		rule.Port = 22
	}
	return rule.String()
}

// parseNamedHost is for the hosts whose TLS is opened, which needs a name to make a certificate for.
func parseNamedHost(s string) (string, error) {
	host, err := ParseHost(s)
	if err != nil {
		return "", err
	}
	if name := ruleOf(host).Name; name == "" || name == "*" {
		return "", fmt.Errorf("%q cannot stand here: write a name or *.name", s)
	}
	return host, nil
}

// ruleOf is for a host that has been checked. Any other matches nothing.
func ruleOf(host string) hostrule.Rule {
	rule, _ := hostrule.Parse(host)
	return rule
}

func parseRequestPath(s string) (string, error) {
	if !strings.HasPrefix(s, "/") || !doublestar.ValidatePattern(s) {
		return "", fmt.Errorf(`%.100q is not a pattern for a request's path: write one such as "/repos/acme/**"`, s)
	}
	return s, nil
}

func parseProxy(s string) (string, error) {
	address, err := url.Parse(s)
	if err != nil || address.Hostname() == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return "", fmt.Errorf("the proxy is not a URL such as %q", "http://proxy.example:3128") // its text may hold a password
	}
	return s, nil
}
