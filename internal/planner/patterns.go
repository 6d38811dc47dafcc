package planner

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"sbx/internal/plan"
	"sbx/internal/text"
	"sbx/internal/tree"
	"sbx/policies"
)

// guardPatterns leaves the patterns inside the project to package review, and covers what the others match.
func (b *builder) guardPatterns() error {
	files, guard := b.policy.Filesystem, &b.plan.Guard
	guard.Hide, guard.Reveal, guard.AlwaysHide = b.relative(files.Hide), b.relative(files.Reveal), b.relative(b.policy.AlwaysHide)
	guard.Protect, guard.Unprotect, guard.AlwaysProtect = b.relative(files.Protect), b.relative(files.Unprotect), b.relative(b.policy.AlwaysProtect)
	return cmp.Or(
		b.cover(plan.Read, files.Protect, files.Unprotect),
		b.cover(plan.Read, b.policy.AlwaysProtect, nil),
		b.cover(plan.Mask, files.Hide, files.Reveal),
		b.cover(plan.Mask, b.policy.AlwaysHide, nil),
	)
}

// relative lists the patterns that lie in the project, as seen from its directory.
func (b *builder) relative(patterns []policies.Text) []string {
	list := []string{}
	for _, pattern := range patterns {
		if !filepath.IsAbs(pattern.Value) {
			list = append(list, pattern.Value)
		} else if base, glob := b.split(pattern.Value); plan.Under(base, b.dir.real) {
			list = append(list, filepath.Join(policies.EscapePattern(strings.TrimPrefix(base[len(b.dir.real):], "/")), glob))
		}
	}
	return list
}

// split returns the real folder in which an absolute pattern starts, and the rest of the pattern.
func (b *builder) split(pattern string) (base, glob string) {
	base, glob = doublestar.SplitPattern(pattern)
	if f, err := b.host.walk(base); err == nil {
		base = f.real
	}
	return base, glob
}

func (b *builder) cover(kind plan.MountKind, patterns, exceptions []policies.Text) error {
	for _, pattern := range patterns {
		if !filepath.IsAbs(pattern.Value) {
			continue
		}
		matches, obstacles := b.matches(pattern)
		for _, path := range matches {
			if slices.ContainsFunc(exceptions, func(e policies.Text) bool { return b.matchesPath(e.Value, path) }) {
				continue
			}
			if f := b.follow(path, pattern.Origin, obstacles); f.exists {
				b.coverPath(kind, f.real, pattern.Origin)
			}
		}
		for _, dir := range slices.Sorted(maps.Keys(obstacles)) {
			if err := b.coverUnsearched(kind, dir, obstacles[dir], pattern.Origin); err != nil {
				return err
			}
		}
	}
	return nil
}

// obstacles has the real folders in which a search could not go on, with the reasons.
type obstacles map[string]error

// follow walks a path, and keeps the sandbox from swapping a symlink on the way, which would lead the next start elsewhere.
func (b *builder) follow(path string, origin plan.Origin, met obstacles) found {
	f, err := b.host.walk(path)
	if err != nil && !tree.Missing(err) {
		met[f.real] = err
	}
	for _, l := range f.links {
		if b.host.tainted(l.at) {
			b.host.ledger.learn(fact{factLink, b.dir.real, l.at})
		}
		if b.writable(l.at) {
			b.pinParents(l.at, origin)
			b.add(plan.Mount{Kind: plan.Redirect, Target: l.at, Data: []byte(l.text), Keep: true, Origin: origin})
		}
	}
	return f
}

// matches searches for an absolute pattern that starts outside the project.
func (b *builder) matches(pattern policies.Text) ([]string, obstacles) {
	met := obstacles{}
	start, glob := doublestar.SplitPattern(pattern.Value)
	base := b.follow(start, pattern.Origin, met)
	if !base.exists || plan.Under(base.real, b.dir.real) {
		return nil, met
	}
	files := watchedFS{os.DirFS(base.real), func(name string, err error) {
		if tree.Missing(err) {
			return
		}
		if f := b.follow(filepath.Join(base.real, name), pattern.Origin, met); f.isDir() {
			met[f.real] = cmp.Or(errors.Unwrap(err), err)
		}
	}}
	list, _ := doublestar.Glob(files, glob, doublestar.WithNoFollow()) // the pattern is valid, and files has seen every other error
	for i, name := range list {
		list[i] = filepath.Join(base.real, name)
	}
	return list, met
}

// watchedFS tells of the errors that a glob passes over.
type watchedFS struct {
	fs.FS
	failed func(name string, err error)
}

func (w watchedFS) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(w.FS, name)
	if err != nil {
		w.failed(name, err)
	}
	return entries, err
}

func (w watchedFS) Stat(name string) (fs.FileInfo, error) {
	info, err := fs.Stat(w.FS, name)
	if err != nil {
		w.failed(name, err)
	}
	return info, err
}

// coverUnsearched covers the whole of a closed folder of the user's own, since a sandbox could open it with chmod.
// That is not enough where a symlink in it leads to what is to be covered.
func (b *builder) coverUnsearched(kind plan.MountKind, dir string, cause error, origin plan.Origin) error {
	closed := errors.Is(cause, fs.ErrPermission)
	switch {
	case closed && !tree.Plain.Stat(dir).Own():
		return nil
	case b.host.ledger.linkBelow(dir), plan.Under(b.dir.real, dir), !closed && b.visible(dir):
		return refusal(origin, "cannot search %s for what to hide or protect: %v", text.Line(dir), cause).
			WithHint("let yourself read and search it, as with chmod u+rx, or narrow the pattern")
	}
	b.coverPath(kind, dir, origin)
	return nil
}

func (b *builder) matchesPath(pattern, path string) bool {
	if !filepath.IsAbs(pattern) {
		return doublestar.MatchUnvalidated(policies.EscapePattern(b.dir.real)+"/"+pattern, path)
	}
	base, glob := b.split(pattern)
	return doublestar.MatchUnvalidated(filepath.Join(policies.EscapePattern(base), glob), path)
}

// coverPath hides a real path or makes it read-only, also where only a part or a copy of it is shown.
func (b *builder) coverPath(kind plan.MountKind, path string, origin plan.Origin) {
	var targets []string
	if b.writable(path) || (kind == plan.Mask && b.visible(path)) {
		targets = append(targets, path)
	}
	for _, m := range b.plan.Mounts {
		switch copied := kind == plan.Mask && m.Kind == plan.Copy && m.Source != ""; {
		case copied && plan.Under(path, m.Source):
			targets = append(targets, m.Target+path[len(m.Source):])
		case plan.Under(m.Source, path) && (copied || (mirrors(m) && m.Source != path)):
			targets = append(targets, m.Target)
		}
	}
	for _, target := range targets {
		b.pinParents(target, origin)
		m := plan.Mount{Kind: kind, Target: target, Keep: true, Origin: origin}
		if kind == plan.Read {
			m.Source = target
		}
		b.add(m)
	}
}
