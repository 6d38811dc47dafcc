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

// DefaultHide matches files only, because a folder named .env is a Python virtual environment.
var DefaultHide = []string{".env", ".env.*", "*/.env", "*/.env.*", "*/*/.env", "*/*/.env.*"}

// templates are the extensions of files that DefaultHide does not hide.
var templates = []string{".example", ".sample", ".template", ".tmpl", ".tpl", ".dist"}

// DefaultProtect lists what the user's tools run automatically. It applies at the top of each writable folder. The
// hooks and configuration of every repository are protected too.
var DefaultProtect = []string{
	".husky", ".githooks", "lefthook.yml", "lefthook.yaml", ".lefthook.yml", ".lefthook.yaml", "lefthook-local.yml",
	".lefthook", ".pre-commit-config.yaml", ".envrc", ".vscode", ".idea", ".claude", ".mcp.json", ".codex", ".gemini",
	".opencode", "opencode.json", "opencode.jsonc", ".aider.conf.yml", ".cursor", ".agents",
}

// Rules says which host paths are hidden and which are protected.
type Rules struct {
	// Dir is the project's directory. Patterns are relative to it.
	Dir string
	plan.Guard
}

// NewRules cleans the patterns, so that "a/" and "./a" both mean "a".
func NewRules(dir string, guard plan.Guard) *Rules {
	lists := []*[]string{
		&guard.Hide, &guard.Reveal, &guard.AlwaysHide,
		&guard.Protect, &guard.Unprotect, &guard.AlwaysProtect,
	}
	for _, list := range lists {
		*list = slices.Clone(*list)
		for i, pattern := range *list {
			(*list)[i] = filepath.Clean(pattern)
		}
	}
	return &Rules{Dir: dir, Guard: guard}
}

// Encode serializes the rules for DecodeRules, possibly in a later version of sbx.
func (r *Rules) Encode() string {
	data, _ := wire.Marshal(r) // cannot fail for strings and numbers
	return string(data)
}

// DecodeRules reads what Encode wrote.
func DecodeRules(data string) (*Rules, error) {
	var rules Rules
	return &rules, wire.Unmarshal([]byte(data), &rules)
}

// Store returns the folder that holds the project's layers.
func (r *Rules) Store() layer.Store { return layer.Store(r.Found.Store) }

// Rel returns path relative to the project if it is inside it, and unchanged otherwise.
func (r *Rules) Rel(path string) string {
	if rel, inside := strings.CutPrefix(path, r.Dir+"/"); inside {
		return rel
	}
	return path
}

// IsGlob reports whether a pattern has wildcards or escapes.
func IsGlob(pattern string) bool { return strings.ContainsAny(pattern, `*?[{\`) }

// matches also compares each pattern literally, for names such as [id].
func matches(patterns []string, rel string) bool {
	return !filepath.IsAbs(rel) && slices.ContainsFunc(patterns, func(pattern string) bool {
		return pattern == rel || doublestar.MatchUnvalidated(pattern, rel)
	})
}

// outermost returns the shortest leading part of rel that matches, or "".
func outermost(patterns []string, rel string) string {
	for end := 1; end <= len(rel) && len(patterns) > 0; end++ {
		if (end == len(rel) || rel[end] == '/') && matches(patterns, rel[:end]) {
			return rel[:end]
		}
	}
	return ""
}

// Hidden reports whether a path is hidden or is inside a hidden folder.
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

// Unliftable is like Protected, but considers only the protection that unprotect cannot lift.
func (r *Rules) Unliftable(path string) string { return r.protectedBy(r.AlwaysProtect, path) }

// Protected returns the protected path that is or contains path, or "". It does not cover git's own files.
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

// IsHeld reports whether a path is held or is inside a held folder, with no unprotected folder in between.
func (r *Rules) IsHeld(path string) bool {
	for ; !slices.Contains(r.Found.Held, path); path = filepath.Dir(path) {
		if path == filepath.Dir(path) || r.Excepted(path) {
			return false
		}
	}
	return true
}

// InRoots reports whether path is inside the project or another writable host folder.
func (r *Rules) InRoots(path string) bool { return plan.UnderAny(path, r.Found.Roots) }
