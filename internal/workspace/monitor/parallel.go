package monitor

import (
	"path/filepath"
	"slices"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/safefs"
)

// The runs of one project can work in different folders, such as the worktrees of its repository.

// rootsOfRun returns the writable folders of a run that has not been finished, and whether it is under --review.
func rootsOfRun(store layer.Store, id string) (roots []string, review bool) {
	table, _ := safefs.LoadTable(markerPath(store, id)) // it may have just ended
	if found, err := rules.Decode(table[RulesKey]); err == nil {
		roots = found.Found.Roots
	}
	return roots, table["review"] != ""
}

// InUse reports whether a run of any of the user's projects has been given a folder, or a part of it, to write.
func InUse(store layer.Store, dir string) bool {
	for _, each := range store.All() {
		ids, _ := safefs.Plain.Names(each.Path("runs"))
		for _, id := range ids {
			roots, _ := rootsOfRun(each, id)
			if slices.ContainsFunc(roots, func(root string) bool { return plan.Under(root, dir) }) {
				return true
			}
		}
	}
	return false
}

// unsharedTest returns the test for whether this run is the only one that may have a private copy mounted at a path.
// A run under --review mounts none.
func (p *project) unsharedTest() func(path string) bool {
	var shared []string
	for _, id := range p.others() {
		if roots, review := rootsOfRun(p.store, id); !review {
			shared = append(shared, roots...)
		}
	}
	return func(path string) bool { return p.rules.InRoots(path) && !plan.UnderAny(path, shared) }
}

// shieldOtherCheckouts is for a run in a worktree that is not the project's own directory. It makes the HEAD and the
// index of every other checkout read-only. One mount does that for all linked worktrees, so also for later ones.
func (p *project) shieldOtherCheckouts(top string) {
	gitDir := git.LinkedDir(top)
	if p.plan.Project.Main == "" || p.plan.Review || gitDir == "" || !p.writable(filepath.Dir(gitDir)) {
		return
	}
	shield := func(kind plan.MountKind, path string) plan.Mount {
		return plan.Mount{Kind: kind, Source: path, Target: path, Origin: originProtect, Lenient: true}
	}
	for _, m := range []plan.Mount{shield(plan.Read, filepath.Dir(gitDir)), shield(plan.Write, gitDir)} {
		p.covers[m.Target] = cover{Mount: m, on: p.access.Identify(m.Target)}
		if p.phase <= planning {
			p.mount(m, "")
		}
	}
	// git replaces these two. A cover from the plan would be made again from the file as it was at the start.
	if p.phase == running {
		p.mount(shield(plan.Read, git.CommonOfLinked(gitDir)+"/HEAD"), "")
		p.mount(shield(plan.Read, git.CommonOfLinked(gitDir)+"/index"), "")
	}
}
