package guard

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"sbx/internal/model/plan"
	"sbx/internal/proto/wire"
	"sbx/internal/workspace/layer"
)

// DefaultHide matches files only, since a folder called .env is a Python environment.
var DefaultHide = []string{".env", ".env.*", "*/.env", "*/.env.*", "*/*/.env", "*/*/.env.*"}

// templates are the endings of files that DefaultHide leaves alone.
var templates = []string{".example", ".sample", ".template", ".tmpl", ".tpl", ".dist"}

// DefaultProtect is what the host runs unasked, at the top of each writable
// folder. The hooks and configuration of every repository are protected too.
var DefaultProtect = []string{
	".husky", ".githooks", "lefthook.yml", "lefthook.yaml", ".lefthook.yml", ".lefthook.yaml", "lefthook-local.yml",
	".lefthook", ".pre-commit-config.yaml", ".envrc", ".vscode", ".idea", ".claude", ".mcp.json", ".codex", ".gemini",
	".opencode", "opencode.json", "opencode.jsonc", ".aider.conf.yml", ".cursor", ".agents",
}

// Rules says which paths of the host's are hidden and which are protected.
type Rules struct {
	// Dir is the project, where patterns start.
	Dir string
	plan.Guard
}

// NewRules takes "a/" and "./a" for "a".
func NewRules(dir string, guard plan.Guard) *Rules {
	for _, list := range []*[]string{&guard.Hide, &guard.Reveal, &guard.Protect, &guard.Unprotect, &guard.AlwaysHide, &guard.AlwaysProtect} {
		*list = slices.Clone(*list)
		for i, pattern := range *list {
			(*list)[i] = filepath.Clean(pattern)
		}
	}
	return &Rules{Dir: dir, Guard: guard}
}

// Encode writes the rules down for DecodeRules, which may be that of a later release.
func (r *Rules) Encode() string {
	data, _ := wire.Marshal(r) // strings and numbers always can be
	return string(data)
}

// DecodeRules reads what Encode wrote.
func DecodeRules(data string) (*Rules, error) {
	var rules Rules
	return &rules, wire.Unmarshal([]byte(data), &rules)
}

// Store has the project's layers.
func (r *Rules) Store() layer.Store { return layer.Store(r.Found.Store) }

// Rel names a path as a user would: from the project, if it lies there.
func (r *Rules) Rel(path string) string {
	if rel, inside := strings.CutPrefix(path, r.Dir+"/"); inside {
		return rel
	}
	return path
}

// IsGlob tells a pattern from a plain path.
func IsGlob(pattern string) bool { return strings.ContainsAny(pattern, `*?[{\`) }

// matches takes a pattern as a plain path too, for names such as [id].
func matches(patterns []string, rel string) bool {
	return !filepath.IsAbs(rel) && slices.ContainsFunc(patterns, func(pattern string) bool {
		return pattern == rel || doublestar.MatchUnvalidated(pattern, rel)
	})
}

// outermost returns the shortest start of rel that matches, or "".
func outermost(patterns []string, rel string) string {
	for end := 1; end <= len(rel) && len(patterns) > 0; end++ {
		if (end == len(rel) || rel[end] == '/') && matches(patterns, rel[:end]) {
			return rel[:end]
		}
	}
	return ""
}

// Hidden reports whether a path is hidden, itself or with a folder that it lies in.
func (r *Rules) Hidden(path string, isDir bool) bool {
	rel := r.Rel(path)
	if outermost(r.AlwaysHide, rel) != "" {
		return true
	}
	byDefault := !isDir && strings.HasPrefix(filepath.Base(rel), ".env") && matches(DefaultHide, rel) &&
		!slices.Contains(templates, strings.ToLower(filepath.Ext(rel))) && !inPackages(rel)
	return (byDefault || outermost(r.Hide, rel) != "") && outermost(r.Reveal, rel) == ""
}

func inPackages(rel string) bool { return strings.Contains("/"+rel, "/node_modules/") }

// Excepted reports whether the policy lifts the protection of a path.
func (r *Rules) Excepted(path string) bool { return r.unprotected(path) && r.Unliftable(path) == "" }

func (r *Rules) unprotected(path string) bool {
	return slices.Contains(r.Unprotect, ".") && plan.Under(path, r.Dir) || outermost(r.Unprotect, r.Rel(path)) != ""
}

// Unliftable is Protected for what no unprotect lifts.
func (r *Rules) Unliftable(path string) string { return r.protectedBy(r.AlwaysProtect, path) }

// Protected returns the protected path that path is or lies in, or "". It knows nothing of git's own files.
func (r *Rules) Protected(path string) string {
	if r.unprotected(path) {
		return r.Unliftable(path)
	}
	for _, root := range r.Found.Roots {
		if rest, inside := strings.CutPrefix(path, root+"/"); inside {
			if top, _, _ := strings.Cut(rest, "/"); slices.Contains(DefaultProtect, top) {
				return root + "/" + top
			}
		}
	}
	return r.protectedBy(slices.Concat(r.Protect, r.AlwaysProtect), path)
}

func (r *Rules) protectedBy(patterns []string, path string) string {
	if rel := outermost(patterns, r.Rel(path)); rel != "" {
		return r.Dir + "/" + rel
	}
	if filepath.Base(path) == plan.RepoFile {
		return path
	}
	return ""
}

// IsHeld reports whether a path is held, itself or with a folder above. An excepted folder in between is the host's own again.
func (r *Rules) IsHeld(path string) bool {
	for ; !slices.Contains(r.Found.Held, path); path = filepath.Dir(path) {
		if path == filepath.Dir(path) || r.Excepted(path) {
			return false
		}
	}
	return true
}

// InRoots reports whether the sandbox's writes at a path could be meant for the host.
func (r *Rules) InRoots(path string) bool { return plan.UnderAny(path, r.Found.Roots) }
