package review

import (
	"slices"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// Discarded is what Discard did.
type Discarded struct {
	// What describes the changes. It is empty if there were none.
	What string
	// Trash is the entry of the trash that holds the changes again when it is restored.
	Trash string
	// Saved lists where the files are that could not go to the trash, because a running sandbox had just written them,
	// or their paths are too long.
	Saved layer.Shelves
}

// Discard moves held changes to the trash: those at or below the named absolute paths or, if none is named, all of
// them. Only the latter works on damaged state.
func (h *Held) Discard(named []string) (done Discarded, err error) {
	if h.inCopies {
		_ = safefs.Plain.Chmod(h.store.CopiesDir(), 0o700) // it may not exist yet
	}
	var unreadable error
	if !h.isRead {
		unreadable = h.read()
	}
	if err := h.mustHaveEnded("discard"); err != nil || !h.inCopies && !h.hasLayer {
		return done, err
	}
	if unreadable != nil && len(named) > 0 {
		return done, unreadable
	}
	trash, err := snapshot.Open(string(h.store)).NewTrash("discard " + h.id)
	if err != nil {
		return done, h.discardError(err)
	}
	defer trash.Close()
	gone, kept := layer.Split(h.changes(), named)
	switch {
	case len(named) == 0:
		gone, kept = kept, nil
	case len(gone) == 0:
		return done, nil
	}
	if h.inCopies {
		done, err = h.discardCopies(trash, named, gone, unreadable)
	} else {
		done, err = h.discardLayer(trash, named, gone, len(kept) == 0)
	}
	done.Trash = trash.ID
	if err != nil {
		return done, h.discardError(err)
	}
	return done, nil
}

func (h *Held) changes() []layer.Change {
	changes := make([]layer.Change, len(h.Items))
	for i, item := range h.Items {
		changes[i] = item.Change
	}
	return changes
}

func (h *Held) discardError(err error) error {
	if fail.From(err).Hint != "" {
		return err
	}
	return fail.New(fail.Failed, "cannot discard the changes of %s: %s", h.id, text.Line(err.Error())).
		WithHint("nothing is lost: fix that, then run the same command again")
}

func (h *Held) discardLayer(trash *snapshot.Trash, named []string, gone []layer.Change, all bool) (Discarded, error) {
	trash.Show(h.shown(gone))
	if all {
		if h.overlay != nil {
			h.overlay.Access().Close() // restores permissions while their paths still exist
		}
		err := h.store.TrashLayer(trash, h.layerID)
		if trash.ID == "" {
			return Discarded{}, err
		}
		return Discarded{What: "the changes of " + h.id}, err
	}
	for _, item := range h.Items {
		// Objects, refs and the index make sense only together.
		partOfGit := item.GitDir != "" && item.Protected == "" && !plan.UnderAny(item.GitDir, named)
		if partOfGit && plan.UnderAny(item.Path, named) {
			return Discarded{}, fail.New(fail.Failed, "cannot discard only some of git's own files").
				WithHint("to discard all of them: sbxctl discard %s %s", h.id, text.Typed(item.GitDir))
		}
	}
	return Discarded{What: "the changes to " + h.Names(named)}, h.overlay.DiscardPaths(trash, named, gone)
}

func (h *Held) discardCopies(
	trash *snapshot.Trash, named []string, gone []layer.Change, unreadable error,
) (done Discarded, err error) {
	copies, opened := h.layer.(*layer.Copies)
	if !opened {
		return done, unreadable
	}
	if len(named) == 0 && (unreadable != nil || copies.Damage() != nil) {
		if h.inUse {
			return done, fail.New(fail.Failed, "cannot discard damaged private copies while a sandbox uses them").
				WithHint("stop the project's sandboxes first; `sbxctl list` lists them")
		}
		trash.Show([]string{h.Dir()})
		return Discarded{What: "all private copies, which were damaged"}, copies.TrashAll(trash)
	}
	what := named
	if len(named) == 0 {
		what = slices.Sorted(slices.Values(h.ProtectedPaths()))
	}
	if len(gone) > 0 {
		done.What = "the changes to " + h.Names(what)
	}
	trash.Show(h.shown(gone))
	err = copies.Discard(trash, named, gone)
	done.Saved = copies.Shelved
	return done, err
}

// shown lists the project's paths by which the trash names changes. A git folder stands for all of git's own files.
func (h *Held) shown(changes []layer.Change) []string {
	gitDirs := map[string]string{}
	for _, item := range h.Items {
		if item.Protected == "" {
			gitDirs[item.Path] = item.GitDir
		}
	}
	var paths []string
	for i, change := range changes {
		isLeaf := i+1 == len(changes) || !plan.Under(changes[i+1].Path, change.Path)
		if gitDir := gitDirs[change.Path]; gitDir != "" {
			paths = append(paths, gitDir)
		} else if isLeaf {
			paths = append(paths, change.Path)
		}
	}
	if len(paths) == 0 {
		return []string{h.Dir()}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
