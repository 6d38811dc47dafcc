package scrub

import (
	"slices"
	"strings"
)

const (
	upper = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	lower = "abcdefghijklmnopqrstuvwxyz"
	digit = "0123456789"
	word  = upper + lower + digit + "_-"
)

var (
	credentialEndings = []string{"key", "keys", "token", "secret", "password", "passwd", "credential", "credentials", "authorization", "cookie", "headers", "_pat"}
	// tokenStarts are how well-known providers begin their keys.
	tokenStarts = []string{"sk-", "sk_", "ghp_", "gho_", "ghu_", "ghs_", "github_pat_", "glpat-", "xox", "AIza", "AKIA", "eyJ", "npm_", "hf_"}
)

func madeOf(s, set string) bool { return strings.Trim(s, set) == "" }

// namesCredential judges by a key's name. A pattern such as *.key is no name, and a switch or a number no credential.
func namesCredential(name string, value any) bool {
	if !madeOf(name, word) || !slices.ContainsFunc(credentialEndings, func(end string) bool { return strings.HasSuffix(name, end) }) {
		return false
	}
	switch value := value.(type) {
	case string:
		return name != "env_key" || !madeOf(value, upper+digit+"_")
	case table, []any, yamlBlock:
		return true
	}
	return false
}

func isVariables(name string) bool { return name == "env" || name == "environment" || name == "set" }

func isPlain(value any) bool {
	s, isText := value.(string)
	if !isText {
		return true
	}
	for part := range strings.FieldsFuncSeq(s, func(r rune) bool { return r == '-' || r == '.' || r == '_' }) {
		if len(part) > 12 {
			return false
		}
	}
	return len(s) <= 32 && madeOf(s, word+".")
}

// holdsCredential judges by a text's content: a known kind of key, a header, or a password in an address.
func holdsCredential(text string) bool {
	for _, rest := range strings.Split(text, "://")[1:] {
		authority, _, _ := strings.Cut(rest, "/")
		if user, _, found := strings.Cut(authority, "@"); found && user != "git" {
			return true
		}
	}
	folded := strings.ToLower(text)
	if slices.ContainsFunc([]string{"bearer ", "authorization:", "token=", "key=", "secret=", "password="}, func(sign string) bool { return strings.Contains(folded, sign) }) {
		return true
	}
	return slices.ContainsFunc(strings.FieldsFunc(text, func(r rune) bool { return !strings.ContainsRune(word, r) }), func(w string) bool {
		return len(w) >= 20 && slices.ContainsFunc(tokenStarts, func(start string) bool { return strings.HasPrefix(w, start) })
	})
}
