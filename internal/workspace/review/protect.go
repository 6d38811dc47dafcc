package review

import (
	"fmt"
	"path/filepath"
	"slices"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/guard"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/safefs"
)

// protect covers each protected path with a copy. Under --review it only records them.
func (b *preparation) protect(scan guard.Scan) error {
	var wanted []string
	for _, root := range b.found.Roots {
		if git.InGitDir(root) {
			continue
		}
		wanted = append(wanted, root+"/"+plan.RepoFile)
		for _, name := range guard.DefaultProtect {
			wanted = append(wanted, root+"/"+name)
		}
	}
	for _, pattern := range slices.Concat(b.rules.Protect, b.rules.AlwaysProtect) {
		path := filepath.Join(b.rules.Dir, pattern)
		if !guard.IsGlob(pattern) || safefs.Plain.Stat(path).Exists() {
			wanted = append(wanted, path)
		}
	}
	for _, path := range scan.Matches {
		if b.rules.Protected(path) == path {
			wanted = append(wanted, path)
		}
	}
	slices.Sort(wanted) // folders before what is in them
	for _, path := range slices.Compact(wanted) {
		if err := b.hold(path); err != nil {
			return err
		}
	}
	return b.protectRepositories(scan)
}

// claim resolves a protected path and records it. It returns the resolved path, and the entry there if the caller must
// cover it.
func (b *preparation) claim(path string) (string, safefs.Entry, error) {
	if b.rules.Excepted(path) || b.covered(path) {
		return path, safefs.Entry{}, nil
	}
	path = b.follow(path)
	entry := safefs.Plain.Stat(path)
	switch {
	case b.covered(path) || b.rules.Excepted(path):
	case slices.Contains(b.found.Roots, path) && plan.Under(b.rules.Dir, path):
	case !b.writable(path):
		if entry.Exists() && b.rules.InRoots(path) {
			b.found.Held = append(b.found.Held, path)
		}
	case entry.Unknown():
		return path, entry, closed(path)
	case !entry.Exists():
		b.found.Absent = append(b.found.Absent, path)
	default:
		b.found.Held = append(b.found.Held, path)
		return path, entry, nil
	}
	return path, safefs.Entry{}, nil
}

// follow resolves a protected path. If unprotect cannot lift the path, it cannot lift the path's target either.
func (b *preparation) follow(path string) string {
	to := b.resolve(path, originProtect)
	if b.rules.Excepted(to) && b.rules.Unliftable(path) != "" {
		b.rules.AlwaysProtect = append(b.rules.AlwaysProtect, b.rules.Rel(to))
		b.plan.Guard.AlwaysProtect = b.rules.AlwaysProtect
	}
	return to
}

func (b *preparation) covered(path string) bool {
	// A hidden path that does not exist yet is masked only after it appears, too late for the first write.
	return b.rules.IsHeld(path) || slices.ContainsFunc(b.found.Hidden, func(hidden string) bool {
		return plan.Under(path, hidden) && safefs.Plain.Stat(hidden).Exists()
	})
}

func (b *preparation) hold(path string) error {
	before := len(b.found.Held)
	path, entry, err := b.claim(path)
	if err != nil || len(b.found.Held) == before {
		return err
	}
	if entry.Exists() {
		err = b.holdClaimed(path, entry)
	}
	// A writable mount below would lie on top of the copy, or of a read-only mount.
	for _, m := range b.given {
		below := m.Target != path && plan.Under(m.Target, path) && !plan.Under(b.rules.Dir, m.Target)
		exempt := b.rules.Excepted(m.Target) || plan.UnderAny(m.Target, b.found.Hidden)
		if err == nil && below && b.writable(m.Target) && m.Kind == plan.Write && !exempt {
			err = b.holdClaimed(m.Target, safefs.Plain.Stat(m.Target))
		}
	}
	return err
}

func (b *preparation) holdClaimed(path string, entry safefs.Entry) error {
	if !b.plan.Review {
		if err := b.mountCopy(path, entry); err != nil {
			return fmt.Errorf("cannot copy %s to protect it: %w", path, err)
		}
	}
	// A hook is often a symlink to a script that the project keeps elsewhere.
	entries, _ := safefs.Plain.List(path)
	for _, below := range entries {
		if below.Type().IsRegular() || below.IsDir() {
			continue
		}
		if to := b.follow(path + "/" + below.Name()); !safefs.Plain.Stat(to).IsDir() {
			if err := b.hold(to); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *preparation) openCopies() (err error) {
	if b.copies == nil {
		b.copies, err = layer.OpenCopies(b.store)
	}
	return err
}

// denied reports whether a ceiling denies a path. sbx-init masks it by name, and would not recognize a copy.
func (b *preparation) denied(path string) bool { return plan.UnderAny(path, b.plan.Bounds.Deny) }

func (b *preparation) mountCopy(path string, entry safefs.Entry) error {
	if b.denied(path) {
		return nil
	}
	if !entry.IsDir() && !entry.IsFile() {
		b.add(plan.Mount{Kind: plan.Read, Source: path, Target: path}, originProtect)
		return nil
	}
	b.add(plan.Mount{Kind: plan.Write, Source: b.store.CopyOf(path), Target: path}, originProtect)
	if b.dryRun {
		return nil
	}
	if err := b.openCopies(); err != nil {
		return err
	}
	var live []string
	checkouts, err := b.copies.Hold(path, func(below string) bool {
		if b.denied(below) {
			return true
		}
		if b.rules.Excepted(below) && b.writable(below) && !safefs.Plain.Stat(below).IsLink() {
			live = append(live, below)
			return true
		}
		return plan.UnderAny(below, b.found.Hidden) || plan.MountAt(b.given, below).Target == below
	})
	for _, below := range live {
		b.add(plan.Mount{Kind: plan.Write, Source: below, Target: below}, originProtect)
	}
	for _, below := range checkouts {
		b.add(plan.Mount{Kind: plan.Read, Source: below, Target: below}, originProtect)
	}
	return err
}
