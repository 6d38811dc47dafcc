package plan

import (
	"bytes"
	"strings"
	"unicode"
)

// Delivery is how a secret reaches the program that needs it.
type Delivery string

// The ways to deliver a secret.
const (
	AsEnv    Delivery = "env"
	AsFile   Delivery = "file"
	AsInject Delivery = "inject"
)

// DefaultKey takes the place of a project's key for the secrets of `secret set --default`.
const DefaultKey = "@default"

// DefaultPrefix precedes an injected value if the policy sets neither a header nor a prefix.
const DefaultPrefix = "Bearer "

// SecretsDir holds, inside, the secrets that are delivered as files.
const SecretsDir = "/run/secrets"

// MaxSecretSize bounds one secret's value.
const MaxSecretSize = 64 << 10

// Secret names a value. Unless it is Given, the backend takes the project's stored value or else the
// default one, and refuses the start if there is neither.
type Secret struct {
	Name string   `json:"name"`
	As   Delivery `json:"as"`
	// Hosts, Header, Prefix and Placeholder are for AsInject. Each host is a rule
	// for hostrule.Parse; the secret does not by itself allow it.
	Hosts       []string `json:"hosts,omitempty"`
	Header      string   `json:"header,omitempty"`
	Prefix      string   `json:"prefix,omitempty"`
	Placeholder string   `json:"placeholder,omitempty"`
	Origin      Origin   `json:"origin"`
	// Exclusive refuses a request to Hosts, on any port, that carries another credential.
	Exclusive bool `json:"exclusive,omitempty"`
	// Read says that the policy names a source for the value, so that no stored value is used.
	Read bool `cbor:"read,omitempty" json:"-"`
	// Given is a value that the planner has read for this start. It must not be written anywhere unencrypted.
	Given []byte `cbor:"given,omitempty" json:"-"`
}

// What a sandbox sees in place of a secret.
const (
	// PlaceholderStart begins an injected secret's placeholder. GitHub's clients ignore a token of that shape.
	PlaceholderStart       = "sk-sbx-placeholder-"
	GitHubPlaceholderStart = "github_pat_sbx_placeholder_"
	// HiddenValue stands for any other value in a hidden file.
	HiddenValue = "hidden-by-sbx"
)

// HasPlaceholder reports whether a text contains anything that sbx shows in place of a secret.
func HasPlaceholder(text string) bool {
	return strings.Contains(text, PlaceholderStart) || strings.Contains(text, GitHubPlaceholderStart) ||
		strings.Contains(text, HiddenValue)
}

// TrimValue removes the byte order mark and the final newline from a value that a program has printed.
func TrimValue(value []byte) []byte {
	if trimmed, found := bytes.CutSuffix(value, []byte("\n")); found {
		value = bytes.TrimSuffix(trimmed, []byte("\r"))
	}
	return bytes.TrimPrefix(value, []byte("\ufeff"))
}

// FitsHeader reports whether a value can be injected. The white space around it is not sent.
func FitsHeader(value []byte) bool {
	value = bytes.TrimSpace(value)
	return len(value) > 0 && !bytes.ContainsFunc(value, unicode.IsControl)
}

// Authority is a sandbox's own certificate authority, in DER. Key is PKCS #8.
type Authority struct {
	Certificate []byte
	Key         []byte
	// Hosts are the rules, for hostrule.Parse, of the hosts that its name constraints permit.
	Hosts []string
}
