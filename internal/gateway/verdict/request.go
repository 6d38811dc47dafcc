package verdict

import (
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"sbx/internal/model/record"
)

// maxPath limits the cost of matching a path.
const maxPath = 8 << 10

// HasHTTPRules reports whether http rules limit the requests to the target.
// They apply even if the allow list has the target too, so that a preset cannot override them.
func (p *Policy) HasHTTPRules(t Target) bool {
	return slices.ContainsFunc(p.http, func(r httpRule) bool { return t.AllowedBy(r.Rule) })
}

// Request decides on a request to a target that has http rules. The path is in the escaped form that is sent.
func (p *Policy) Request(t Target, method, path string) Verdict {
	denial := Deny("no http rule")
	for _, r := range p.http {
		if !t.AllowedBy(r.Rule) {
			continue
		}
		if r.allowsMethod(method) && r.allowsPath(path) {
			return p.underCeilings(t, r.verdict(record.Allow, "http"))
		}
		denial = r.verdict(record.Deny, "method or path not allowed by http")
	}
	return p.applyQuiet(t, denial)
}

// CeilingsRequest returns v if the request matches an http rule of each ceiling that has any for the target.
func (p *Policy) CeilingsRequest(t Target, method, path string, v Verdict) Verdict {
	applies := func(r httpRule) bool { return t.DeniedBy(r.Rule) }
	allows := func(r httpRule) bool { return applies(r) && r.allowsMethod(method) && r.allowsPath(path) }
	for _, c := range p.ceilings {
		if at := slices.IndexFunc(c.http, applies); at >= 0 && !slices.ContainsFunc(c.http, allows) {
			v = guard{c.http[at].rule, "http", c}.refuse(v, "method or path not allowed by")
		}
	}
	return v
}

func (r httpRule) allowsMethod(method string) bool {
	matches := func(allowed string) bool { return strings.ToUpper(allowed) == method }
	return len(r.methods) == 0 || slices.ContainsFunc(r.methods, matches)
}

// allowsPath requires a match whether the server reads %2F as a slash or as part of a name.
func (r httpRule) allowsPath(path string) bool {
	if len(r.paths) == 0 {
		return true
	}
	const inName = "\x00" // stands for an escaped slash; an unambiguous path has no control characters
	decoded, err := url.PathUnescape(path)
	if err != nil || !Unambiguous(decoded) {
		return false
	}
	kept, err := url.PathUnescape(replaceEscapedSlash(path, inName))
	return err == nil && slices.ContainsFunc(r.paths, func(pattern string) bool {
		return doublestar.MatchUnvalidated(replaceEscapedSlash(pattern, "/"), decoded) &&
			doublestar.MatchUnvalidated(replaceEscapedSlash(pattern, inName), kept)
	})
}

func replaceEscapedSlash(s, with string) string {
	return strings.ReplaceAll(strings.ReplaceAll(s, "%2f", with), "%2F", with)
}

// Unambiguous reports whether servers agree on what the decoded path means. They differ on dot
// segments, doubled slashes, backslashes, parameters after a semicolon and a second round of decoding.
func Unambiguous(path string) bool {
	if len(path) > maxPath || !strings.HasPrefix(path, "/") || strings.Contains(path, "//") {
		return false
	}
	if strings.ContainsAny(path, `\;%?#`) || strings.ContainsFunc(path, unicode.IsControl) || !utf8.ValidString(path) {
		return false
	}
	for segment := range strings.SplitSeq(path, "/") {
		if segment != "" && strings.Trim(segment, ". ") == "" {
			return false
		}
	}
	return true
}
