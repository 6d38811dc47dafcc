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

// maxPath bounds the work of matching.
const maxPath = 8 << 10

// Restricted reports whether http rules bound the requests to the target.
// They do even if allow has it too, so that a preset cannot undo them.
func (p *Policy) Restricted(t Target) bool {
	return slices.ContainsFunc(p.http, func(r httpRule) bool { return t.AllowedBy(r.Rule) })
}

// Request decides on a request to a restricted target. The path is escaped, as it will be sent.
func (p *Policy) Request(t Target, method, path string) Verdict {
	refusal := Deny("no http rule")
	for _, r := range p.http {
		if !t.AllowedBy(r.Rule) {
			continue
		}
		if r.allowsMethod(method) && r.allowsPath(path) {
			return p.underCeilings(t, r.verdict(record.Allow, "http"))
		}
		refusal = r.verdict(record.Deny, "not a method and path of http")
	}
	return p.Hush(t, refusal)
}

func (r httpRule) allowsMethod(method string) bool {
	return len(r.methods) == 0 || slices.ContainsFunc(r.methods, func(m string) bool { return strings.ToUpper(m) == method })
}

// allowsPath wants a match whether the server reads %2F as a slash or as part of a name.
func (r httpRule) allowsPath(path string) bool {
	if len(r.paths) == 0 {
		return true
	}
	const inName = "\x00" // stands for such a slash; a plain path has no control character
	decoded, err := url.PathUnescape(path)
	if err != nil || !plainPath(decoded) {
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

// plainPath reports whether servers agree on what the decoded path means. They differ on dot
// segments, doubled slashes, backslashes, parameters after a semicolon and a second round of decoding.
func plainPath(path string) bool {
	if len(path) > maxPath || !strings.HasPrefix(path, "/") || strings.Contains(path, "//") ||
		strings.ContainsAny(path, `\;%?#`) || strings.ContainsFunc(path, unicode.IsControl) || !utf8.ValidString(path) {
		return false
	}
	for segment := range strings.SplitSeq(path, "/") {
		if segment != "" && strings.Trim(segment, ". ") == "" {
			return false
		}
	}
	return true
}
