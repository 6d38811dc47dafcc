// Package rules answers one question for any path on the host: is it hidden, protected or neither? The start, the
// monitor of a run and `apply` all ask here.
//
// It looks only at names, and never at the file system. Its callers tell it about symlinks, and package git knows
// which of a repository's own files run code.
package rules

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
	"sbx/internal/model/text"
	"sbx/internal/proto/wire"
)

// Level says how strongly a path is hidden or protected.
type Level int

// The levels. Layers store these numbers.
const (
	None Level = iota
	// Default comes from sbx's own lists. It gives way to git: see docs/files.md.
	Default
	// Strict comes from a policy's hide or protect.
	Strict
	// Always comes from a ceiling, and has no exceptions.
	Always
)

// Rules is a plan's patterns, with sbx's defaults.
type Rules struct {
	// Dir is the project's directory.
	Dir string
	plan.Guard
	// Derived protects what symlinks and git's configuration lead to.
	Derived []Pattern `cbor:",omitempty"`

	hide, reveal, protect, unprotect []Pattern
	// derivedHide is like Derived. A layer does not need it.
	derivedHide []Pattern
	// lastDefaults is the result of defaultsFor for lastName.
	lastName     string
	lastDefaults []Pattern
	// version is the result of Version for versionOf derived patterns.
	version   string
	versionOf int
}

var defaults = compile("", Default, DefaultProtect)

// New returns the rules of the project in dir.
func New(dir string, guard plan.Guard) *Rules {
	r := &Rules{Dir: dir, Guard: guard}
	r.compile()
	return r
}

func (r *Rules) compile() {
	both := func(level Level, inside, outside []string) []Pattern {
		return compile(r.Dir, level, slices.Concat(inside, outside))
	}
	outside := r.Outside
	r.hide = append(both(Always, r.AlwaysHide, outside.AlwaysHide), both(Strict, r.Hide, outside.Hide)...)
	for _, path := range r.SecretFiles {
		r.hide = append(r.hide, compile(r.Dir, Default, []string{setting.EscapePattern(r.Rel(path))})...)
	}
	r.reveal = both(None, r.Reveal, outside.Reveal)
	r.protect = both(Always, r.AlwaysProtect, outside.AlwaysProtect)
	r.protect = append(r.protect, both(Strict, r.Protect, outside.Protect)...)
	r.unprotect = both(None, r.Unprotect, outside.Unprotect)
}

// Moved returns the rules for folders that have been renamed. move gives the new path for an old one.
func (r *Rules) Moved(move func(path string) string) *Rules {
	moved := New(move(r.Dir), r.Guard)
	found := &moved.Found
	for _, paths := range []*[]string{&found.Roots, &found.Links, &found.Hidden, &found.GitDirs} {
		*paths = slices.Clone(*paths)
		for i, path := range *paths {
			(*paths)[i] = move(path)
		}
	}
	for _, p := range r.Derived {
		p.Base = move(p.Base)
		moved.Derived = append(moved.Derived, p)
	}
	return moved
}

// Encode serializes the rules for Decode, possibly in a later version of sbx.
func (r *Rules) Encode() string {
	data, _ := wire.Marshal(r) // cannot fail for strings and numbers
	return string(data)
}

// Decode reads what Encode wrote, in this version or an earlier one.
func Decode(data string) (*Rules, error) {
	var r Rules
	if err := wire.Unmarshal([]byte(data), &r); err != nil {
		return nil, err
	}
	r.compile()
	for _, path := range slices.Concat(r.Found.Held, r.Found.Absent) {
		r.Also(path, Default)
	}
	return &r, nil
}

func matchesAny(patterns []Pattern, path string) bool {
	return slices.ContainsFunc(patterns, func(p Pattern) bool {
		matched, _ := p.match(path)
		return matched != ""
	})
}

// Hidden says how a path is hidden, by itself or as part of a folder, and by which pattern.
func (r *Rules) Hidden(path string, isDir bool) (level Level, pattern string) {
	if !isDir && IsSecretName(filepath.Base(path)) && plan.Under(path, r.Dir) && !InDependencies(r.Rel(path)) {
		level, pattern = Default, "**/"+filepath.Base(path)
		if strings.HasPrefix(pattern, "**/.env.") {
			pattern = "**/.env.*"
		}
	}
	for _, list := range [][]Pattern{r.hide, r.derivedHide} {
		for _, p := range list {
			if matched, _ := p.match(path); matched != "" && p.Level > level {
				level, pattern = p.Level, r.Rel(p.String())
			}
		}
	}
	if level != None && level != Always && r.Revealed(path) {
		return None, ""
	}
	return level, pattern
}

// Revealed reports whether the policy's reveal names a path.
func (r *Rules) Revealed(path string) bool { return matchesAny(r.reveal, path) }

// Protection says how a path is protected.
type Protection struct {
	Level Level
	// Root is the outermost protected path that is, or contains, the path.
	Root string
	// ByName is true for a plan.RepoFile that no pattern names.
	ByName bool
}

func (p *Protection) add(level Level, root string) {
	p.Level = max(p.Level, level)
	if p.Root == "" || len(root) < len(p.Root) {
		p.Root = root
	}
}

// protectors calls each for the patterns that may protect a path.
func (r *Rules) protectors(path string, each func(Pattern)) {
	for _, list := range [][]Pattern{r.protect, r.Derived} {
		for _, p := range list {
			each(p)
		}
	}
	for _, top := range r.Found.Roots {
		if !plan.Under(path, top) || strings.Contains(top+"/", "/.git/") {
			continue
		}
		if rest, found := strings.CutPrefix(path, top+"/"+Worktrees+"/"); found {
			name, _, _ := strings.Cut(rest, "/")
			top += "/" + Worktrees + "/" + name
		}
		first, _, _ := strings.Cut(strings.TrimPrefix(path[len(top):], "/"), "/")
		for _, p := range r.defaultsFor(first) {
			p.Base = top
			each(p)
		}
	}
}

// defaultsFor returns the defaults that can match at or below a name at the top of a writable folder.
func (r *Rules) defaultsFor(name string) []Pattern {
	if name == "" {
		return defaults
	}
	// A scan asks about the same name many times in a row.
	if name != r.lastName {
		r.lastName = name
		r.lastDefaults = slices.DeleteFunc(slices.Clone(defaults), func(p Pattern) bool {
			return len(p.step([]int{0}, name)) == 0
		})
	}
	return r.lastDefaults
}

// Protected says how a path is protected, by itself or as part of a folder. It does not cover git's own files.
func (r *Rules) Protected(path string) (found Protection) {
	lifted := matchesAny(r.unprotect, path)
	r.protectors(path, func(p Pattern) {
		if matched, _ := p.match(path); matched != "" && (!lifted || p.Level == Always) {
			found.add(p.Level, matched)
		}
	})
	if filepath.Base(path) == plan.RepoFile {
		found.ByName = found.Level == None
		level := Default
		for _, top := range r.Found.Roots {
			rest, inside := strings.CutPrefix(path, top+"/")
			if inside && strings.Count(rest, "/") <= policyDepth && !InDependencies(rest) {
				level = Always
			}
		}
		found.add(level, path)
	}
	return found
}

// ProtectedLink is Protected for a symlink that leads to a real path. Such a link is also protected if it stands
// where a pattern continues, and so makes other files match.
func (r *Rules) ProtectedLink(link, target string) Protection {
	found := r.Protected(link)
	lifted := matchesAny(r.unprotect, link)
	r.protectors(link, func(p Pattern) {
		if (!lifted || p.Level == Always) && len(p.through(link, target)) > 0 {
			found.add(p.Level, link)
		}
	})
	return found
}

// Excepted reports whether the policy lifts the protection of a path.
func (r *Rules) Excepted(path string) bool {
	return matchesAny(r.unprotect, path) && r.Protected(path).Level == None
}

// Also protects one more real path. It reports whether that is news.
func (r *Rules) Also(path string, level Level) bool {
	return r.Protected(path).Level < level && derive(&r.Derived, Pattern{Base: path, Level: level})
}

func derive(list *[]Pattern, p Pattern) bool {
	same := func(old Pattern) bool {
		return old.Base == p.Base && old.Level >= p.Level && slices.Equal(old.Parts, p.Parts)
	}
	if slices.ContainsFunc(*list, same) {
		return false
	}
	*list = append(*list, p)
	return true
}

// holdsProject reports whether a pattern matches the whole project. A symlink must not be able to cause that.
func (r *Rules) holdsProject(p Pattern) bool { return len(p.Parts) == 0 && plan.Under(r.Dir, p.Base) }

// ProtectThrough extends the protection to what one of the user's symlinks leads to. It reports whether that is news.
func (r *Rules) ProtectThrough(link, target string) (news bool) {
	var found []Pattern
	lifted := matchesAny(r.unprotect, link)
	r.protectors(link, func(p Pattern) {
		if !lifted || p.Level == Always {
			found = append(found, p.through(link, target)...)
		}
	})
	if own := r.Protected(link); own.ByName {
		found = append(found, Pattern{Base: target, Level: own.Level})
	}
	for _, p := range found {
		known := len(p.Parts) == 0 && r.Protected(p.Base).Level >= p.Level
		if !known && !r.holdsProject(p) && derive(&r.Derived, p) {
			news = true
		}
	}
	return news
}

// HideThrough is like ProtectThrough for the policy's hide patterns. It reports whether any passes through the link.
func (r *Rules) HideThrough(link, target string) (passes, news bool) {
	for _, p := range slices.Concat(r.hide, r.derivedHide) {
		for _, derived := range p.through(link, target) {
			if !r.holdsProject(derived) && (p.Level == Always || !r.Revealed(link)) {
				passes = true
				news = derive(&r.derivedHide, derived) || news
			}
		}
	}
	return passes, news
}

// Continues reports whether any pattern could match something below a folder. fixed is true if only the policy's
// wildcards could, which are the same at each start: see Wildcards.
func (r *Rules) Continues(dir string) (continues, fixed bool) {
	fixed = true
	check := func(p Pattern) {
		if p.continues(dir) {
			continues = true
			fixed = fixed && p.isGlob() && p.Base == r.Dir
		}
	}
	r.protectors(dir, check)
	for _, p := range slices.Concat(r.hide, r.derivedHide) {
		check(p)
	}
	return continues, fixed
}

// SinglesOut reports whether a pattern of each kind could match below a folder because of the folder's name, and not
// only through a wildcard that any name would match.
func (r *Rules) SinglesOut(dir string) (hides, protects bool) {
	other := filepath.Dir(dir) + "/\x00"
	names := func(p Pattern) bool { return p.continues(dir) && !p.continues(other) }
	r.protectors(dir, func(p Pattern) { protects = protects || names(p) })
	return slices.ContainsFunc(slices.Concat(r.hide, r.derivedHide), names), protects
}

// Wildcards describes the patterns, so that a cache of their matches can tell when it is out of date.
func (r *Rules) Wildcards() string {
	return fmt.Sprintf("%q", [][]string{
		append([]string{r.Dir}, r.SecretFiles...),
		r.Hide, r.Reveal, r.AlwaysHide, r.Protect, r.Unprotect, r.AlwaysProtect, DefaultProtect,
	})
}

// Version changes whenever the rules do.
func (r *Rules) Version() string {
	if r.version == "" || r.versionOf != len(r.Derived)+len(r.derivedHide) {
		r.versionOf = len(r.Derived) + len(r.derivedHide)
		all := fmt.Append(nil, r.Wildcards(), r.Found.Roots, r.Derived, r.derivedHide)
		r.version = fmt.Sprintf("%x", sha256.Sum256(all))
	}
	return r.version
}

// DefaultPrefixes lists texts with which the paths begin that are protected at the level Default.
func (r *Rules) DefaultPrefixes() (paths []string) {
	for _, top := range r.Found.Roots {
		for _, text := range DefaultProtect {
			for _, each := range optionalDot(text) {
				paths = append(paths, top+"/"+each[:strings.IndexAny(each+"*", "{*")])
			}
		}
	}
	for _, p := range r.Derived {
		paths = append(paths, p.Base)
	}
	return paths
}

func optionalDot(text string) []string {
	if rest, found := strings.CutPrefix(text, "{,.}"); found {
		return []string{rest, "." + rest}
	}
	return []string{text}
}

// HidesByPattern reports whether the policy or a ceiling hides anything.
func (r *Rules) HidesByPattern() bool { return len(r.hide) > 0 }

// InRoots reports whether path is inside the project or another writable host folder.
func (r *Rules) InRoots(path string) bool { return plan.UnderAny(path, r.Found.Roots) }

// Rel returns path relative to the project if it is inside it, and unchanged otherwise.
func (r *Rules) Rel(path string) string {
	if rel, inside := strings.CutPrefix(path, r.Dir+"/"); inside {
		return rel
	}
	return path
}

// Names formats paths for a message, and keeps it to a few lines.
func (r *Rules) Names(paths []string) string {
	const most = 8
	var names []string
	for _, path := range paths[:min(len(paths), most)] {
		names = append(names, text.Line(r.Rel(path)))
	}
	if len(paths) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(paths)-most)
	}
	return strings.Join(names, ", ")
}
