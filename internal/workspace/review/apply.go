package review

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// Applied is what Apply did.
type Applied struct {
	Tally
	// Notes tell the user what was merged, overwritten or kept under another name. They are escaped.
	Notes []string
	// Trash is the entry of the trash that takes the apply back. It is set even if Apply fails after making it.
	Trash string
	// OnlyAdded is true if nothing was removed or replaced.
	OnlyAdded bool
	// Protected lists the protected paths that are still held. Left counts the other changes that are.
	Protected []string
	Left      Tally
}

// OpenToApply is like Open. Until Close, nothing else of sbx writes to the project, so the changes stay true.
func OpenToApply(places paths.User, r record.Record) (*Held, error) {
	store := layer.StoreOf(places, r.ProjectKey)
	if !safefs.Plain.Stat(string(store)).Exists() {
		return Open(places, r)
	}
	writes, err := snapshot.Open(string(store)).LockWrites()
	if err != nil {
		return nil, unfinished(r.ID, err)
	}
	h, err := Open(places, r)
	if err != nil {
		_ = writes.Close()
		return nil, err
	}
	h.writes = writes
	return h, nil
}

// Apply writes changes to the host: those at or below the named absolute paths or, if none is named, all that are not
// protected. A conflict stops it before anything is written, unless overwrite is set. h must be from OpenToApply.
func (h *Held) Apply(named []string, overwrite bool) (done Applied, err error) {
	if err := h.mustHaveEnded("apply"); err != nil || h.layer == nil {
		return done, err
	}
	chosen := h.choose(named)
	if len(named) == 0 || !h.areInPlace(chosen) {
		if err := h.mustBeInPlace(); err != nil {
			return done, err
		}
	}
	var conflicts []*Item
	done.OnlyAdded = len(chosen) > 0
	for _, item := range chosen {
		done.add(item)
		done.OnlyAdded = done.OnlyAdded && !item.Old.Exists()
		if item.Conflict {
			conflicts = append(conflicts, item)
		}
	}
	if err := h.mustSuitCheckouts(chosen); err != nil {
		return done, err
	}
	if err := h.mustBeInReach(chosen); err != nil {
		return done, err
	}
	if len(conflicts) > 0 && !overwrite {
		return done, h.conflictError(conflicts)
	}
	if err := h.mustBeUnlocked(chosen); err != nil {
		return done, err
	}
	if err := h.mustBeSound(chosen); err != nil {
		return done, err
	}
	if err := h.completeObjects(chosen); err != nil {
		return done, err
	}
	if done.Trash, err = h.saveToTrash(chosen); err != nil {
		return done, unfinished(h.id, err)
	}
	if err := h.write(chosen, &done); err != nil {
		return done, unfinished(h.id, err)
	}
	done.Notes = append(h.notesOn(chosen), done.Notes...)
	if err := h.finishApply(chosen, &done, len(named) == 0 || done.Git); err != nil {
		return done, unfinished(h.id, err)
	}
	snapshot.Open(string(h.store)).Finished(done.Trash)
	return done, nil
}

func unfinished(id string, err error) error {
	return fail.New(fail.Failed, "cannot apply the changes of %s: %s", id, text.Line(err.Error())).
		WithHint("nothing is lost: fix that, then run the same command again to finish")
}

// ProtectedPaths lists the paths that must be named to apply the protected changes.
func (h *Held) ProtectedPaths() (paths []string) {
	listed := map[string]bool{"": true}
	for _, item := range h.Items {
		if !listed[item.Protected] {
			listed[item.Protected] = true
			paths = append(paths, item.Protected)
		}
	}
	return paths
}

// Has reports whether a change lies at or below a path.
func (h *Held) Has(path string) bool {
	return slices.ContainsFunc(h.Items, func(item Item) bool { return plan.Under(item.Path, path) })
}

// choose returns the items to apply, in their order.
func (h *Held) choose(named []string) (chosen []*Item) {
	isNamed := func(item *Item) bool {
		return len(named) == 0 && item.Protected == "" || slices.ContainsFunc(named, func(path string) bool {
			return plan.Under(item.Path, path) && (item.Protected == "" || plan.Under(path, item.Protected))
		})
	}
	var objects []string // a ref or an index is of no use without them
	for i := range h.Items {
		if item := &h.Items[i]; (item.Ref != nil || item.isIndex()) && isNamed(item) {
			objects = append(objects, git.CommonDir(h.layer.Access(), item.GitDir)+"/objects")
		}
	}
	objects = slices.Compact(objects)
	needed, kept := map[string]bool{}, map[string]bool{}
	for i := len(h.Items) - 1; i >= 0; i-- {
		item := &h.Items[i]
		wanted := isNamed(item) || item.Protected == "" && item.New.Exists() && plan.UnderAny(item.Path, objects)
		// A folder is created if anything goes into it, and is not deleted while anything stays in it.
		if item.New.IsDir() {
			wanted = wanted || needed[item.Path] && !item.Old.IsDir() && (item.Protected == "" || !item.Old.Exists())
		} else if kept[item.Path] && item.Ref == nil {
			wanted = false
		}
		if wanted {
			chosen = append(chosen, item)
		}
		if wanted && item.New.Exists() {
			markAbove(needed, item.Path)
		} else if !wanted && item.Old.Exists() {
			markAbove(kept, item.Path)
		}
	}
	slices.Reverse(chosen)
	return chosen
}

func markAbove(marked map[string]bool, path string) {
	for dir := filepath.Dir(path); !marked[dir]; dir = filepath.Dir(dir) {
		marked[dir] = true
	}
}

func (h *Held) conflictError(conflicts []*Item) error {
	const most = 20
	var lines strings.Builder
	for _, item := range conflicts[:min(len(conflicts), most)] {
		theirs := "the sandbox deleted it"
		if item.Ref != nil && item.New.Exists() {
			theirs = "the sandbox set it to " + git.Short(item.Ref.New)
		} else if item.New.Exists() {
			theirs = "the sandbox's version is " + item.Held
		}
		fmt.Fprintf(&lines, "\n  %s: %s", text.Line(h.Rel(item.Path)), text.Line(theirs))
	}
	if len(conflicts) > most {
		fmt.Fprintf(&lines, "\n  and %d more", len(conflicts)-most)
	}
	hint := "name the paths that you want, or add --overwrite, which puts your versions in the trash first"
	if h.overlay != nil {
		hint += "; --branch NAME takes only the commits"
	}
	count := text.Count(len(conflicts), "conflict")
	return fail.New(fail.Failed, "nothing was applied: %s with changes on the host%s", count, lines.String()).
		WithHint("%s", hint)
}

// notesOn says what has become of the user's own changes.
func (h *Held) notesOn(applied []*Item) (notes []string) {
	var merged, replaced, removed []string
	for _, item := range applied {
		switch {
		case item.Ref != nil:
			notes = append(notes, h.noteOnRef(item)...)
		case item.Merged && !item.Conflict && item.GitDir == "":
			merged = append(merged, item.Path)
		case !item.Conflict || !item.Old.Exists():
		case item.New.Exists():
			replaced = append(replaced, item.Path)
		case len(removed) == 0 || !plan.Under(item.Path, removed[len(removed)-1]):
			removed = append(removed, item.Path)
		}
	}
	note := func(format string, paths []string) {
		if len(paths) > 0 {
			notes = append(notes, fmt.Sprintf(format, h.Names(paths)))
		}
	}
	note("merged your changes and the sandbox's in %s", merged)
	note("overwrote %s; your version is saved in the trash", replaced)
	note("removed %s, which you had added or changed; your version is saved in the trash", removed)
	return notes
}

// finishApply counts what is still held, and removes the layer if nothing is.
func (h *Held) finishApply(applied []*Item, done *Applied, withGit bool) error {
	for _, gitDir := range h.rules.Found.GitDirs {
		if h.overlay != nil && withGit {
			if err := h.overlay.CarryUpstreams(gitDir + "/config"); err != nil {
				return fmt.Errorf("cannot set the upstreams of branches: %w", err)
			}
		}
	}
	if h.overlay != nil && len(applied) == h.listed {
		h.Items = nil
		return h.overlay.Discard()
	}
	if err := h.layer.Done(changesOf(applied)); err != nil {
		return err
	}
	h.Items = nil // a large list need not be in memory twice
	if err := h.list(); err != nil {
		return err
	}
	done.Protected = h.ProtectedPaths()
	for i := range h.Items {
		if item := &h.Items[i]; item.Protected == "" {
			done.Left.add(item)
		}
	}
	if h.overlay != nil && len(h.Items) == 0 {
		return h.overlay.Discard()
	}
	return nil
}
