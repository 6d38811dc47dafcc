package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
)

// ManagedKey takes the place of a project's key for the secrets of `secret set --managed`, which root stores.
const ManagedKey = "@managed"

// AllSecrets returns the secrets that the sandbox has a variable for.
func (p *Plan) AllSecrets() []Secret { return slices.Concat(p.Managed, p.Secrets) }

// Manages reports whether a managed secret replaces the user's of this name.
func (r *Rules) Manages(name string) bool {
	return slices.ContainsFunc(r.Managed, func(key LiveKey) bool { return key.Name == name })
}

// Placeholder returns the fake key that a project's sandboxes see for an injected secret. It is the same on every run,
// because agents remember a key that the user approved. It is not derived from the secret's value.
func Placeholder(projectKey, name string, hosts []string) string {
	sum := sha256.Sum256([]byte(projectKey + "\x00" + name))
	start := PlaceholderStart
	if slices.Contains(hosts, "api.github.com") {
		start = GitHubPlaceholderStart
	}
	return start + hex.EncodeToString(sum[:20])
}
