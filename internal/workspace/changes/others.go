package changes

import (
	"slices"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/snapshot"
)

// A snapshot does not know who wrote a file, and all worktrees of a repository write to one git folder. So where others
// were at work, the rule is reversed: a change is the run's only if it can be traced to one of the run's checkouts.
// The rest is taken out of the delta, and so is neither counted nor undone unless it is named.
//
// The files that store the shared refs hold everyone's changes, so they are never put back. The refs are, one by one.

// others is what has been taken out of a run's delta.
type others struct {
	snapshot.Delta
	// shown lists the paths that the user is told of.
	shown []string
	// commits has, by the common git folder, commits that the run did not make.
	commits map[string][]string
	// stashes has, by the same, what the run did to the list of stashes.
	stashes map[string]stashChange
}

func (r *Run) setOthersApart() {
	r.commons = r.commonDirs()
	r.others = others{commits: map[string][]string{}, stashes: map[string]stashChange{}}
	for _, common := range r.commons {
		w := r.worktreesOf(common)
		t := r.newTrail(w)
		// A repository that has been destroyed is put back as a whole, whoever did that.
		if r.isRepository(r.end, common) && r.isShared(w, t) && t.isReadable() {
			r.splitFiles(w)
			r.splitRefs(w, t)
		}
	}
	slices.Sort(r.others.shown)
}

// isShared reports whether anyone may have used a repository from another checkout during the run. Idle worktrees do
// not count against the main one, but the user is likely to be at work in that.
func (r *Run) isShared(w worktrees, t *trail) bool {
	inOther := func(c snapshot.Change) bool {
		own, known := w.own[w.checkoutOf(c.Path)]
		return plan.Under(c.Path, w.common) && known && !own
	}
	movedByOther := func(c snapshot.RefChange) bool { return c.GitDir == w.common && t.movedByOther(c.Name) }
	return w.linked || slices.ContainsFunc(r.delta.Changes, inOther) ||
		slices.ContainsFunc(r.delta.Refs, movedByOther) ||
		len(w.own) > 1 && r.store.Overlaps(r.run, r.end.Began)
}

func (r *Run) splitFiles(w worktrees) {
	repacked := slices.ContainsFunc(r.delta.Changes, func(c snapshot.Change) bool {
		return c.GitDir == w.common && !c.Before.Exists() && strings.HasSuffix(c.Path, ".pack")
	})
	r.delta.Changes = slices.DeleteFunc(r.delta.Changes, func(c snapshot.Change) bool {
		checkout := w.checkoutOf(c.Path)
		switch {
		case c.GitDir == "" || !plan.Under(c.Path, w.common):
			return false
		case c.GitDir == w.common && isAdditive(c):
			return repacked && !c.After.Exists() // it comes back as a spare if a ref needs it
		case c.GitDir == w.common && (git.StoresRefs(c.InGit()) || strings.HasPrefix(c.InGit(), "logs/refs")):
			return true
		case w.own[checkout]:
			return false
		case checkout == "" && len(listed(r.rules, []snapshot.Change{c})) > 0:
			r.others.shown = append(r.others.shown, c.Path)
		}
		r.others.Changes = append(r.others.Changes, c)
		return true
	})
}

func (r *Run) splitRefs(w worktrees, t *trail) {
	var own []snapshot.RefChange
	for _, c := range r.delta.Refs {
		checkout := w.checkoutOf(refPath(c))
		if !plan.Under(c.GitDir, w.common) || w.own[checkout] {
			own = append(own, c)
			continue
		}
		if checkout == "" && c.Name == git.StashRef {
			continue
		}
		r.others.Refs = append(r.others.Refs, c)
		if checkout != "" {
			continue
		}
		if c.Old = t.before(c.RefUpdate); c.Old != c.New {
			own = append(own, c)
		} else {
			r.others.shown = append(r.others.shown, refPath(c))
		}
		if commit := t.othersCommit(c.Name); commit != "" {
			r.others.commits[w.common] = append(r.others.commits[w.common], commit)
		}
	}
	r.delta.Refs = slices.Concat(own, r.splitStashes(w.common, t))
}

// withNamed returns the run's delta, with those of the others' changes that are named. A git folder's own name stands
// only for the run's changes.
func (r *Run) withNamed(named []string) snapshot.Delta {
	delta := snapshot.Delta{Changes: slices.Clone(r.delta.Changes)}
	for _, c := range r.others.Changes {
		if r.namesInGit(named, c.Path) {
			delta.Changes = append(delta.Changes, c)
		}
	}
	isOwn := map[string]bool{}
	for _, c := range r.delta.Refs {
		isOwn[refPath(c)] = true
		delta.Refs = append(delta.Refs, r.onPresentStashes(c))
	}
	for _, c := range r.others.Refs {
		if !isOwn[refPath(c)] && r.namesInGit(named, refPath(c)) {
			delta.Refs = append(delta.Refs, c)
		}
	}
	return delta
}

func (r *Run) namesInGit(named []string, path string) bool {
	return slices.ContainsFunc(named, func(name string) bool {
		holds := func(common string) bool { return name != common && plan.Under(name, common) }
		return plan.Under(path, name) && slices.ContainsFunc(r.commons, holds)
	})
}

// elsewhere lists what an undo of the named paths, or of everything, leaves to the others.
func (r *Run) elsewhere(named []string) (paths []string) {
	for _, path := range r.others.shown {
		if (len(named) == 0 || plan.UnderAny(path, named)) && !r.namesInGit(named, path) {
			paths = append(paths, r.rules.Rel(path))
		}
	}
	return paths
}
