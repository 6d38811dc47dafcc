package review

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"sbx/internal/host/paths"
	"sbx/internal/host/symlink"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/guard"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/safefs"
)

// The origins that `sbxctl explain` shows for this package's mounts.
const (
	originHide    = "hide"
	originProtect = "protect"
)

// preparation is the state of one call of Prepare.
type preparation struct {
	plan   *plan.Plan
	rules  *guard.Rules
	found  *plan.Found
	store  layer.Store
	dryRun bool
	// given are the planner's mounts.
	given  []plan.Mount
	copies *layer.Copies
	// pinned holds the mount targets, which cannot be renamed.
	pinned map[string]bool
	// alone is true if no other sandbox of the project is running.
	alone bool
	notes []string
}

// Prepare adds the mounts that hide secrets and hold back changes to a plan, and returns notes for the user. With
// dryRun it creates nothing.
func Prepare(p *plan.Plan, places paths.User, dryRun bool) (notes []string, err error) {
	rules := guard.NewRules(p.Project.Dir, p.Guard)
	b := &preparation{
		plan: p, rules: rules, found: &rules.Found, store: storeOf(places, p.Project.Key), dryRun: dryRun,
		given: slices.Clone(p.Mounts), pinned: map[string]bool{},
	}
	if err := b.begin(); err != nil {
		return nil, err
	}
	scanner := guard.NewScanner(rules)
	scan, err := scanner.Scan()
	if err != nil {
		return nil, err
	}
	if !dryRun {
		scanner.Save()
	}
	if err := b.cover(scan); err != nil {
		return nil, err
	}
	p.Guard.Found = rules.Found
	plan.SortMounts(p.Mounts)
	return b.notes, nil
}

func (b *preparation) begin() error {
	if slices.Contains(slices.Concat(b.rules.Hide, b.rules.AlwaysHide, b.rules.Protect, b.rules.AlwaysProtect), ".") {
		return fail.New(fail.InvalidPolicy, "hide and protect cannot name the whole project").
			WithHint("to hold every change, start with --review")
	}
	if !b.dryRun {
		if _, err := b.store.Make("runs"); err != nil {
			return fmt.Errorf("cannot make the folder for held changes: %w", err)
		}
		var running int
		b.notes, running = guard.Recover(b.store)
		b.alone = running == 0
	}
	b.found.Store = string(b.store)
	b.found.Began = safefs.Now()
	b.found.Roots = []string{b.rules.Dir}
	b.plan.Guard.Writable = append(b.plan.Guard.Writable, string(b.store))
	for _, m := range b.given {
		b.pinned[m.Target] = true
		if m.Kind == plan.Redirect {
			b.found.Links = append(b.found.Links, m.Target)
		}
		isRoot := b.reachesHost(m) && m.Source == m.Target && safefs.Plain.Stat(m.Source).IsDir()
		if isRoot && !slices.Contains(b.found.Roots, m.Source) {
			b.found.Roots = append(b.found.Roots, m.Source)
		}
	}
	return nil
}

// reachesHost reports whether a mount is writable and is not part of sbx's own state for this project.
func (b *preparation) reachesHost(m plan.Mount) bool {
	return m.Kind == plan.Write && !plan.Under(m.Source, filepath.Dir(string(b.store)))
}

func (b *preparation) cover(scan guard.Scan) (err error) {
	defer func() {
		if b.copies != nil {
			err = errors.Join(err, b.copies.Close())
		}
	}()
	hidden, err := b.findHidden(scan)
	if err == nil {
		err = b.protect(scan)
	}
	if err == nil {
		err = b.hide(hidden)
	}
	if err == nil && b.plan.Review {
		err = b.addLayer()
	}
	return err
}

// visible reports whether the sandbox sees the host's file at a path.
func (b *preparation) visible(path string) bool {
	m := plan.MountAt(b.given, path)
	return m.Source == m.Target && (m.Kind == plan.Read || m.Kind == plan.Write)
}

func (b *preparation) writable(path string) bool {
	return b.visible(path) && plan.MountAt(b.given, path).Kind == plan.Write
}

// add mounts something over a host path and pins the folders above it. Otherwise the sandbox could rename one of them
// and create the path again.
func (b *preparation) add(m plan.Mount, origin string) {
	m.Keep = true
	m.Origin = plan.Origin{File: origin}
	b.plan.Mounts = append(b.plan.Mounts, m)
	b.pinned[m.Target] = true
	// overlayfs itself refuses to rename a folder that the host has.
	for dir := filepath.Dir(m.Target); !b.plan.Review && dir != "/"; dir = filepath.Dir(dir) {
		if !b.pinned[dir] && b.writable(dir) {
			b.plan.Mounts = append(b.plan.Mounts, plan.Mount{Kind: plan.Pin, Target: dir, Keep: true, Origin: m.Origin})
			b.pinned[dir] = true
		}
	}
}

// resolve follows the symlinks in a path, as the host will, and keeps the sandbox from replacing any of them.
func (b *preparation) resolve(path, origin string) string {
	result, err := symlink.Walk(path, func(path string) (string, error) {
		target, _ := safefs.Plain.Readlink(path) // it is not a symlink, or does not exist yet
		return target, nil
	})
	for _, link := range result.Links {
		if !b.writable(link.Path) || slices.Contains(b.found.Links, link.Path) || b.covered(link.Path) {
			continue
		}
		b.found.Links = append(b.found.Links, link.Path)
		if !b.plan.Review || origin == originHide {
			b.add(plan.Mount{Kind: plan.Redirect, Target: link.Path, Data: []byte(link.Target)}, origin)
		}
	}
	if err != nil {
		return "/" // a loop leads nowhere, and the root is never covered
	}
	return result.Path
}

// closed is the error for a path that sbx cannot inspect, but that a sandbox could open with chmod.
func closed(path string) error {
	return fail.New(fail.Failed, "cannot inspect %s to protect or hide it", text.Line(path)).
		WithHint("run chmod u+rx on it and on the folders above it")
}
