package changes

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/monitor"
	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// Trash is what undo, discard and apply have removed or replaced in one project.
type Trash struct {
	state layer.Store
	store *snapshot.Store
	rules *rules.Rules
}

// TrashEntry is what one command removed or replaced, as `trash list --json` prints it.
type TrashEntry struct {
	Entry  string    `json:"entry"`
	Time   time.Time `json:"time"`
	Reason string    `json:"reason"`
	Paths  []string  `json:"paths"`
}

// OpenTrash returns the trash of the project in dir.
func OpenTrash(state layer.Store, dir string) Trash {
	return Trash{state: state, store: snapshot.Open(string(state)), rules: rules.New(dir, plan.Guard{})}
}

// List returns the entries, newest first. After an error it still returns those that can be read.
func (t Trash) List() ([]TrashEntry, error) {
	entries := []TrashEntry{}
	ids, err := t.store.TrashIDs()
	for _, id := range ids {
		trashed, failure := t.store.Trashed(id)
		if failure == nil {
			entries = append(entries, t.describe(trashed))
		} else if !safefs.Missing(failure) {
			err = errors.Join(err, failure)
		}
	}
	slices.SortFunc(entries, func(a, b TrashEntry) int { return b.Time.Compare(a.Time) })
	return entries, err
}

func (t Trash) describe(trashed snapshot.Trashed) TrashEntry {
	entry := TrashEntry{Entry: trashed.ID, Time: time.Unix(0, trashed.Time).UTC(), Reason: trashed.Reason}
	paths := slices.Clone(trashed.Shown)
	if len(paths) == 0 {
		for _, c := range listed(t.rules, trashed.Changes) {
			paths = append(paths, c.Path)
		}
		for _, ref := range trashed.Refs {
			paths = append(paths, refPath(ref))
		}
	}
	entry.Paths = make([]string, len(paths))
	for i, path := range paths {
		entry.Paths[i] = t.rules.Rel(path)
	}
	return entry
}

// Restore is the restoring of an entry.
type Restore struct {
	// Undo takes back the command that made the entry.
	*Undo
	// Held says that the entry is of discarded changes. They are held again, and not written to the project.
	Held bool

	trashed snapshot.Trashed
}

// PlanRestore finds out how to restore an entry. It changes nothing.
func (t Trash) PlanRestore(id string, overwrite bool) (*Restore, error) {
	trashed, err := t.store.Trashed(id)
	if safefs.Missing(err) {
		return nil, fail.New(fail.NotFound, "the trash has no entry %q", id)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the trash: %w", err)
	}
	held := len(trashed.Shown) > 0 || trashed.Taken != ""
	for dir, was := range trashed.Folders {
		if !held && snapshot.HasMoved(dir, was) && !overwrite {
			return nil, movedError("restore "+id, dir)
		}
	}
	hiding := t.rules
	if trashed.Rules != "" {
		if hiding, err = rules.Decode(trashed.Rules); err != nil {
			return nil, fmt.Errorf("cannot read the trash: %w", err)
		}
	}
	undo, err := newUndo(request{
		state: t.state, store: t.store, rules: t.rules, hiding: hiding, delta: trashed.Delta, ended: trashed.Time,
		reason: "restore " + id, overwrite: overwrite,
	})
	return &Restore{Undo: undo, Held: held, trashed: trashed}, err
}

// Do is like Undo.Do.
func (r *Restore) Do() (trashEntry string, err error) {
	overlay, err := r.lockLayer()
	if err != nil {
		return "", err
	} else if overlay != nil {
		defer overlay.Close()
	}
	if r.trashed.Taken != "" {
		if err := r.request.store.Return(r.trashed); err != nil {
			return "", fmt.Errorf("cannot %s: %w", r.request.reason, err)
		}
	}
	return r.Undo.Do()
}

// lockLayer keeps runs out of the layer that discarded changes are to go back to, if there is one.
func (r *Restore) lockLayer() (*layer.Overlay, error) {
	state := r.request.state
	for _, name := range state.Overlays() {
		inLayer := func(c snapshot.Change) bool { return plan.Under(c.Path, state.LayerDir(name)) }
		if !slices.ContainsFunc(r.trashed.Changes, inLayer) {
			continue
		}
		overlay, err := layer.OpenOverlay(state, name)
		if err != nil { // then no run can start in it
			continue
		}
		if err = overlay.LockSoon(); err == nil {
			err = monitor.MustBeUnused(state, overlay, "restore the changes of "+name)
		}
		if err != nil {
			_ = overlay.Close()
			return nil, err
		}
		return overlay, nil
	}
	return nil, nil
}

// RestoreCommand returns the command that restores an entry of the trash of a run's project.
func RestoreCommand(r record.Record, entry string) string {
	return "sbxctl trash restore " + ProjectArgument(r) + " " + entry
}

// ProjectArgument returns how to name a run's project in a command.
func ProjectArgument(r record.Record) string {
	if r.Project == r.ProjectKey {
		return text.Typed(r.Project)
	}
	return text.Typed(r.Dir)
}
