package layer

import (
	"slices"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/git"
)

// dropPruned leaves out the removal of a worktree's git folder if the worktree itself stays. `git worktree prune` does
// that to each one whose files the sandbox cannot see, and the host would lose its HEAD and what is staged there.
func (c *comparison) dropPruned() {
	pruned := map[string][]string{}
	c.changes = slices.DeleteFunc(c.changes, func(change Change) bool {
		overlaps := func(dir string) bool { return plan.Under(change.Path, dir) || plan.Under(dir, change.Path) }
		for _, common := range c.GitDirs(change.Path) {
			if change.New.Exists() || !plan.Under(change.Path, common+"/worktrees") {
				continue
			}
			if _, known := pruned[common]; !known {
				pruned[common] = c.prunedIn(common)
			}
			if slices.ContainsFunc(pruned[common], overlaps) {
				return true
			}
		}
		return false
	})
}

func (o *Overlay) prunedIn(common string) (gitDirs []string) {
	for gitDir, top := range git.Checkouts(o.access, common) {
		stays := git.LinkedDir(top) == gitDir && o.View(top+"/.git") == top+"/.git"
		if stays && o.Survives(common) && !o.Survives(gitDir) {
			gitDirs = append(gitDirs, gitDir)
		}
	}
	return gitDirs
}
