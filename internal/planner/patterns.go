package planner

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/policies"
)

// applyPatterns handles hide and protect. It passes patterns inside the project on to package monitor, and adds mounts
// for whatever the others match.
func (b *builder) applyPatterns() error {
	files := b.policy.Filesystem
	hide, alwaysHide := b.alsoInOwnDir(files.Hide), b.alsoInOwnDir(b.policy.AlwaysHide)
	protect, alwaysProtect := b.alsoInOwnDir(files.Protect), b.alsoInOwnDir(b.policy.AlwaysProtect)
	reveal := b.trustedExceptions(files.Reveal)
	unprotect := b.trustedExceptions(files.Unprotect)

	guard := &b.plan.Guard
	guard.Hide = b.relative(hide)
	guard.Reveal = b.relative(reveal)
	guard.AlwaysHide = b.relative(alwaysHide)
	guard.Protect = b.relative(protect)
	guard.Unprotect = b.relative(unprotect)
	guard.AlwaysProtect = b.relative(alwaysProtect)
	guard.Outside = plan.Patterns{
		Hide: b.outside(hide), Reveal: b.outside(reveal), AlwaysHide: b.outside(alwaysHide),
		Protect: b.outside(protect), Unprotect: b.outside(unprotect),
		AlwaysProtect: b.outside(alwaysProtect),
	}
	return cmp.Or(
		b.cover(plan.Read, protect, unprotect),
		b.cover(plan.Read, alwaysProtect, nil),
		b.cover(plan.Mask, hide, reveal),
		b.cover(plan.Mask, alwaysHide, nil),
		b.hideSecretsInOwnDir(),
	)
}

// trustedExceptions drops each reveal or unprotect pattern that a sandbox could have pointed at other files.
func (b *builder) trustedExceptions(exceptions []policies.Text) []policies.Text {
	return slices.DeleteFunc(slices.Clone(exceptions), func(e policies.Text) bool {
		if !filepath.IsAbs(e.Value) {
			return false
		}
		start, _ := doublestar.SplitPattern(e.Value)
		f, _ := b.host.walk(start) // even after an error, f has the symlinks up to that point
		if !b.host.attackerControlled(f) {
			return false
		}
		b.note("left out the exception %s, because a sandbox could have made the symlink in it; "+
			"if you made it, use %s instead", e.Value, text.Line(f.real))
		return true
	})
}

// relative lists the patterns that start inside the project, relative to its directory.
func (b *builder) relative(patterns []policies.Text) []string {
	list := []string{}
	for _, pattern := range patterns {
		if !filepath.IsAbs(pattern.Value) {
			list = append(list, pattern.Value)
		} else if base, glob := b.split(pattern.Value); plan.Under(base, b.dir.real) {
			start := strings.TrimPrefix(base[len(b.dir.real):], "/")
			list = append(list, filepath.Join(policies.EscapePattern(start), glob))
		} else if start, found := b.inOwnDir(base); found {
			list = append(list, filepath.Join(policies.EscapePattern(start), glob))
		}
	}
	return list
}

// outside lists the patterns that start outside the project, with real paths.
func (b *builder) outside(patterns []policies.Text) (list []string) {
	for _, pattern := range patterns {
		if base, glob := b.split(pattern.Value); filepath.IsAbs(pattern.Value) && !plan.Under(base, b.dir.real) {
			list = append(list, filepath.Join(policies.EscapePattern(base), glob))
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

// cover adds a Mask or Read mount for each match of the patterns that start outside the project.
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

func (b *builder) matchesPath(pattern, path string) bool {
	if !filepath.IsAbs(pattern) {
		return doublestar.MatchUnvalidated(policies.EscapePattern(b.dir.real)+"/"+pattern, path)
	}
	base, glob := b.split(pattern)
	return doublestar.MatchUnvalidated(filepath.Join(policies.EscapePattern(base), glob), path)
}

// coverPath hides a real path or makes it read-only, even if the sandbox sees only a part or a copy of it.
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
