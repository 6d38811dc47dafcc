// Package gitpush recognizes the requests that write to a git repository, reads the ref updates of a push, and writes
// the refusal that git displays. It knows nothing of rules or connections.
package gitpush

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"sbx/internal/gateway/verdict"
)

// Kind is what a request may do to a repository.
type Kind int

// The kinds of request.
const (
	// Unrelated is a fetch, or any request that is not git's.
	Unrelated Kind = iota
	// Discovery is the request for a repository's refs with which a push begins.
	Discovery
	// Push has ref updates and a pack in its body.
	Push
	// LFSBatch asks where to download or upload the objects of Git LFS.
	LFSBatch
	// LFSWrite is any other request of Git LFS that changes something.
	LFSWrite
	// Irregular is not what git sends, but a server might take it for a push.
	Irregular
	// WebDAV belongs to git's "dumb" protocol, which writes a repository's files one by one.
	WebDAV
)

const service = "git-receive-pack"

var (
	lfsPath   = regexp.MustCompile(`/(info/lfs|gitlab-lfs)/`)
	gitFile   = regexp.MustCompile(`\.git/|/(info/refs|packed-refs|refs/(heads|tags)/|objects/(pack|[0-9a-f]{2})/)`)
	separator = regexp.MustCompile(`(;[^/]*)?[/\\]+(\.[/\\]+)*`)
	escape    = regexp.MustCompile(`%[[:xdigit:]]{2}`)
)

// Classify returns the kind of a request, and the repository if the kind has one. It looks for a push in every reading
// of the request that a server might have, and accepts only the form on which they all agree.
func Classify(r *http.Request) (kind Kind, repository string) {
	path := r.URL.EscapedPath()
	if r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions {
		if prefix, found := strings.CutSuffix(path, "/info/refs"); found && r.URL.RawQuery == "service="+service {
			return inRepository(Discovery, prefix)
		}
		if r.ContentLength == 0 {
			return Unrelated, ""
		}
	}
	loose := separator.ReplaceAllString(loosely(path), "/")
	anywhere := loosely(path + " " + r.URL.RawQuery + " " + strings.Join(r.Header["Content-Type"], " "))
	switch {
	case strings.Contains(anywhere, service):
		if prefix, found := strings.CutSuffix(path, "/"+service); found && r.Method == http.MethodPost &&
			r.URL.RawQuery == "" {
			return inRepository(Push, prefix)
		}
		return Irregular, ""
	case !slices.Contains([]string{"GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"}, r.Method):
		return WebDAV, ""
	case lfsPath.MatchString(loose):
		return classifyLFS(path, loose)
	case r.Method != http.MethodPost && gitFile.MatchString(loose):
		return WebDAV, ""
	}
	return Unrelated, ""
}

func classifyLFS(path, loose string) (Kind, string) {
	at := lfsPath.FindStringIndex(path)
	if _, ok := decode(path); !ok || at == nil || len(lfsPath.FindAllString(loose, 2)) > 1 {
		return Irregular, ""
	}
	if path[at[0]:] == "/info/lfs/objects/batch" {
		return inRepository(LFSBatch, path[:at[0]])
	}
	return inRepository(LFSWrite, path[:at[0]])
}

// inRepository names the repository at an escaped path, without the leading slash and a final .git.
func inRepository(kind Kind, path string) (Kind, string) {
	decoded, ok := decode(path)
	name := strings.TrimSuffix(strings.TrimPrefix(decoded, "/"), ".git")
	// What is left of /acme/.git or /acme/..git is not a repository in acme.
	if !ok || !verdict.Unambiguous("/"+name) || name == "" || strings.HasSuffix(name, "/") {
		return Irregular, ""
	}
	return kind, name
}

func decode(path string) (string, bool) {
	decoded, err := url.PathUnescape(path)
	return decoded, err == nil && verdict.Unambiguous(decoded) &&
		strings.Count(decoded, "/") == strings.Count(path, "/")
}

// loosely decodes a text as often as a chain of proxies might, and folds its case.
func loosely(s string) string {
	const rounds = 4
	for range rounds {
		s = escape.ReplaceAllStringFunc(s, func(escaped string) string {
			decoded, _ := url.PathUnescape(escaped)
			return decoded
		})
	}
	return strings.ToLower(strings.ToUpper(s))
}
