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
	credentialEndings = []string{
		"key", "keys", "token", "secret", "password", "passwd", "credential", "credentials",
		"authorization", "cookie", "headers", "_pat",
	}
	// tokenStarts lists the prefixes of well-known providers' keys.
	tokenStarts = []string{
		"sk-", "sk_", "ghp_", "gho_", "ghu_", "ghs_", "github_pat_", "glpat-",
		"xox", "AIza", "AKIA", "eyJ", "npm_", "hf_",
	}
	// credentialSigns are parts of a header or a URL that precede a credential.
	credentialSigns = []string{"bearer ", "authorization:", "token=", "key=", "secret=", "password="}
)

func madeOf(s, set string) bool { return strings.Trim(s, set) == "" }

// namesCredential reports whether a key's name suggests a credential. A pattern such as *.key does not count as a name,
// and a boolean or a number is never a credential.
func namesCredential(name string, value any) bool {
	hasEnding := func(ending string) bool { return strings.HasSuffix(name, ending) }
	if !madeOf(name, word) || !slices.ContainsFunc(credentialEndings, hasEnding) {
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

// isPlain reports whether a value is too short and simple to be a secret.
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

// holdsCredential reports whether text contains a known kind of key, a header, or a password in a URL.
func holdsCredential(text string) bool {
	for _, rest := range strings.Split(text, "://")[1:] {
		authority, _, _ := strings.Cut(rest, "/")
		if user, _, found := strings.Cut(authority, "@"); found && user != "git" {
			return true
		}
	}
	folded := strings.ToLower(text)
	if slices.ContainsFunc(credentialSigns, func(sign string) bool { return strings.Contains(folded, sign) }) {
		return true
	}
	words := strings.FieldsFunc(text, func(r rune) bool { return !strings.ContainsRune(word, r) })
	return slices.ContainsFunc(words, looksLikeToken)
}

func looksLikeToken(s string) bool {
	hasStart := func(start string) bool { return strings.HasPrefix(s, start) }
	return len(s) >= 20 && slices.ContainsFunc(tokenStarts, hasStart)
}
