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

// guardPatterns leaves the patterns inside the project to package review, and covers what the others match.
func (b *builder) guardPatterns() error {
	files, guard := b.policy.Filesystem, &b.plan.Guard
	files.Reveal, files.Unprotect = b.unsteered(files.Reveal), b.unsteered(files.Unprotect)
	guard.Hide, guard.Reveal, guard.AlwaysHide = b.relative(files.Hide), b.relative(files.Reveal), b.relative(b.policy.AlwaysHide)
	guard.Protect, guard.Unprotect, guard.AlwaysProtect = b.relative(files.Protect), b.relative(files.Unprotect), b.relative(b.policy.AlwaysProtect)
	return cmp.Or(
		b.cover(plan.Read, files.Protect, files.Unprotect),
		b.cover(plan.Read, b.policy.AlwaysProtect, nil),
		b.cover(plan.Mask, files.Hide, files.Reveal),
		b.cover(plan.Mask, b.policy.AlwaysHide, nil),
	)
}

// unsteered leaves out an exception that a sandbox could have pointed at other files.
func (b *builder) unsteered(exceptions []policies.Text) []policies.Text {
	return slices.DeleteFunc(slices.Clone(exceptions), func(e policies.Text) bool {
		if !filepath.IsAbs(e.Value) {
			return false
		}
		start, _ := doublestar.SplitPattern(e.Value)
		f, _ := b.host.walk(start) // its links are known as far as it can be followed
		steered := b.host.steered(f)
		if steered {
			b.note("left out the exception %s, since a sandbox could have made the symlink in it; if you did, write %s in its place", e.Value, text.Line(f.real))
		}
		return steered
	})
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
