package review

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/guard"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/safefs"
)

// maxLinks is how many symlinks one path may lead through, as for the kernel.
const maxLinks = 40

// Where the mounts of this package come from, for explain.
const (
	originHide    = "hide"
	originProtect = "protect"
)

// preparation adds to one plan.
type preparation struct {
	plan   *plan.Plan
	rules  *guard.Rules
	found  *plan.Found
	store  layer.Store
	dryRun bool
	// given are the planner's mounts.
	given   []plan.Mount
	copies  *layer.Copies
	overlay *layer.Overlay
	// standing has the targets that cannot be renamed.
	standing map[string]bool
	// alone says that no other sandbox of the project runs.
	alone bool
	// guessed says that the search is yet to be made, and may find more to hide.
	guessed bool
	notes   []string
}

func (b *preparation) begin() error {
	if slices.Contains(slices.Concat(b.rules.Hide, b.rules.AlwaysHide, b.rules.Protect, b.rules.AlwaysProtect), ".") {
		return fail.New(fail.InvalidPolicy, "hide and protect cannot name the whole project").WithHint("to hold every change, start with --review")
	}
	if !b.dryRun {
		if _, err := b.store.Make("runs"); err != nil {
			return fmt.Errorf("cannot make the folder for held changes: %w", err)
		}
		var running int
		b.notes, running = guard.Recover(b.store)
		b.alone = running == 0
	}
	b.found.Store, b.found.Began, b.found.Roots = string(b.store), safefs.Now(), []string{b.rules.Dir}
	b.plan.Guard.Writable = append(b.plan.Guard.Writable, string(b.store))
	for _, m := range b.given {
		b.standing[m.Target] = true
		if m.Kind == plan.Redirect {
			b.found.Links = append(b.found.Links, m.Target)
		}
		if b.reachesHost(m) && m.Source == m.Target && !slices.Contains(b.found.Roots, m.Source) && safefs.Plain.Stat(m.Source).IsDir() {
			b.found.Roots = append(b.found.Roots, m.Source)
		}
	}
	return nil
}

// reachesHost is true of the writable mounts that are not sbx's own for this project.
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

// add mounts something over a path of the host's, and pins the folders above it.
// Otherwise the sandbox could rename one, and make the path anew.
func (b *preparation) add(m plan.Mount, origin string) {
	m.Keep, m.Origin = true, plan.Origin{File: origin}
	b.plan.Mounts, b.standing[m.Target] = append(b.plan.Mounts, m), true
	// overlayfs itself refuses to rename a folder that the host has.
	for dir := filepath.Dir(m.Target); !b.plan.Review && dir != "/"; dir = filepath.Dir(dir) {
		if !b.standing[dir] && b.writable(dir) {
			b.plan.Mounts, b.standing[dir] = append(b.plan.Mounts, plan.Mount{Kind: plan.Pin, Target: dir, Keep: true, Origin: m.Origin}), true
		}
	}
}

// resolve follows the symlinks in a path, as the host will, and keeps the sandbox from swapping any of them.
func (b *preparation) resolve(path, origin string) string {
	if entry := safefs.Plain.Stat(path); !entry.IsLink() && (entry.Exists() || slices.Contains(b.found.Roots, filepath.Dir(path))) {
		return path
	}
	done, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		if links == maxLinks {
			return "/" // which is never covered
		}
		next := filepath.Join(done, rest[0])
		rest = rest[1:]
		to, err := safefs.Plain.Readlink(next)
		if err != nil {
			done = next
			continue
		}
		if links++; b.writable(next) && !slices.Contains(b.found.Links, next) && !b.covered(next) {
			b.found.Links = append(b.found.Links, next)
			if !b.plan.Review || origin == originHide {
				b.add(plan.Mount{Kind: plan.Redirect, Target: next, Data: []byte(to)}, origin)
			}
		}
		if rest = append(strings.Split(to, "/"), rest...); filepath.IsAbs(to) {
			done = "/"
		}
	}
	return done
}

// closed is the refusal of a path that a sandbox could open with chmod, after sbx had found nothing there.
func closed(path string) error {
	return fail.New(fail.Failed, "cannot look at %s to protect or hide it", text.Line(path)).
		WithHint("let yourself read and search it and the folders above it, as with chmod u+rx")
}
