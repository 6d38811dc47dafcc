package changes

import (
	"slices"

	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// All worktrees share one list of stashes. A stash's message names the branch on which it was made.

// stashChange is the stashes of its own branches that a run has pushed and dropped.
type stashChange struct {
	pushed, dropped []git.Stash
	// order is the list at the start.
	order []git.Stash
}

// ownStashes returns those that were made on a branch of the run's.
func (t *trail) ownStashes(stashes []git.Stash) []git.Stash {
	return slices.DeleteFunc(slices.Clone(stashes), func(s git.Stash) bool {
		branch := git.StashedOn(s)
		return !t.visited[branch] || t.theirs[branch]
	})
}

// splitStashes returns the run's own change to the list, if it has made one.
func (r *Run) splitStashes(common string, t *trail) []snapshot.RefChange {
	start, end := t.startLog(git.StashRef), t.endLog(git.StashRef)
	pushed, dropped := added(start, end), added(end, start)
	own := stashChange{pushed: t.ownStashes(pushed), dropped: t.ownStashes(dropped), order: start}
	if len(own.pushed)+len(own.dropped) > 0 {
		r.others.stashes[common] = own
		return []snapshot.RefChange{stashUpdate(common, own.takeBack(end), end)}
	}
	if len(pushed)+len(dropped) > 0 {
		whole := stashUpdate(common, start, end)
		r.others.Refs = append(r.others.Refs, whole)
		r.others.shown = append(r.others.shown, refPath(whole))
	}
	return nil
}

// takeBack returns a list without the change. A dropped stash goes back above the older ones.
func (c stashChange) takeBack(list []git.Stash) []git.Stash {
	list = added(c.pushed, list)
	for _, stash := range added(list, c.dropped) {
		older := c.order[:slices.IndexFunc(c.order, func(s git.Stash) bool { return s.Key() == stash.Key() })]
		list = slices.Insert(list, len(list)-len(added(older, list)), stash)
	}
	return list
}

func stashUpdate(common string, before, after []git.Stash) snapshot.RefChange {
	u := git.RefUpdate{Name: git.StashRef, OldStashes: git.JoinStashes(before), NewStashes: git.JoinStashes(after)}
	u.Old, u.New = u.OldStashes.Top(), u.NewStashes.Top()
	return snapshot.RefChange{GitDir: common, RefUpdate: u}
}

// onPresentStashes fits the run's change to the list as it is now, since the others go on using that.
func (r *Run) onPresentStashes(c snapshot.RefChange) snapshot.RefChange {
	own, shared := r.others.stashes[c.GitDir]
	if !shared || c.Name != git.StashRef {
		return c
	}
	now, _ := git.ReadLog(git.OnDisk(safefs.Plain, c.GitDir), git.StashRef) // UpdateRefs checks the list again
	return stashUpdate(c.GitDir, own.takeBack(now), now)
}
