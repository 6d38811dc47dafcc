package worktree

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/monitor"
	"sbx/internal/workspace/safefs"
)

// Finish is for the supervisor, after the monitor has finished. It removes the run's worktree if nothing was done in
// it, and returns a note that says so, or where the work is.
func Finish(p *plan.Plan) (notes []string) {
	if p.Worktree == nil {
		return nil
	}
	// Under --review, the supervisor cannot write to the repository.
	return release(layer.Store(p.Guard.Found.Store), p.ID, *p.Worktree, !p.Review)
}

// Tidy is for sbxctl, after a run under --review. It is like Finish, but says nothing of a worktree that stays.
func Tidy(p *plan.Plan) (notes []string) {
	if p.Worktree == nil || !p.Review {
		return nil
	}
	notes = release(layer.Store(p.Guard.Found.Store), p.ID, *p.Worktree, true)
	if safefs.Plain.Stat(p.Worktree.Top).Exists() {
		return nil
	}
	return notes
}

// Abandon takes back what a start that has failed did for its worktree, which may be nil.
func Abandon(store layer.Store, id string, tree *plan.Worktree) {
	if tree != nil {
		release(store, id, *tree, true)
		removeIfEmpty(filepath.Dir(tree.Top))
	}
}

func release(store layer.Store, id string, tree plan.Worktree, mayRemove bool) (notes []string) {
	p, err := Open(store, tree.Top)
	if err != nil {
		return []string{describe(tree)}
	}
	defer p.Close()
	switch {
	case !p.isOurs() && !safefs.Plain.Stat(tree.Top).Exists():
		return nil
	case !p.isOurs() || p.unclaim(id) || monitor.InUse(store, tree.Top) || !p.unchanged(tree.GitDir) || p.hasHeld():
		return []string{describe(tree)}
	case !mayRemove:
		return nil
	}
	if err := p.remove(tree.GitDir); err != nil {
		return []string{fmt.Sprintf("cannot remove the unchanged worktree %s: %v", text.Line(tree.Top), err)}
	}
	return []string{fmt.Sprintf("removed the worktree %s, because nothing was changed in it", text.Line(tree.Top))}
}

// hasHeld reports whether any project holds a change that belongs in the worktree.
func (p *Place) hasHeld() bool {
	for _, store := range p.store.All() {
		if store.HoldsBelow(p.Top) {
			return true
		}
	}
	return false
}

// remove takes away the worktree, its git folder, and its branch if that is sbx's.
func (p *Place) remove(gitDir string) error {
	if p.isOurs() {
		if err := errors.Join(safefs.Plain.RemoveAll(p.partial()), safefs.Plain.RenameNew(p.Top, p.partial())); err != nil {
			return err
		}
	}
	common := git.CommonOfLinked(gitDir)
	return errors.Join(safefs.Plain.RemoveAll(gitDir+"/gitdir"), safefs.Plain.RemoveAll(gitDir), p.setBranch(common, false),
		safefs.Plain.RemoveAll(p.partial()), p.store.ForgetBelow(p.Top))
}

func removeIfEmpty(dir string) {
	if strings.HasSuffix(dir, Folder("")) && safefs.Plain.Stat(dir).IsDir() {
		_ = safefs.Plain.Remove(dir) // it fails unless the folder is empty
	}
}

// describe says where the work is, and how to merge it.
func describe(tree plan.Worktree) string {
	top, branch := text.Line(tree.Top), git.CurrentBranch(tree.GitDir)
	if branch == "" {
		return fmt.Sprintf("the worktree %s is on no branch\nhint: give its work one: git -C %s switch -c NAME",
			top, text.Typed(tree.Top))
	}
	revision := branch
	if strings.HasPrefix(branch, "-") {
		revision = git.BranchPrefix + branch
	}
	return fmt.Sprintf("the worktree %s is on the branch %s\n"+
		"hint: to merge what is committed there: git -C %[3]s merge %[4]s\n"+
		"  to remove the worktree afterwards: git -C %[3]s worktree remove %[5]s",
		top, text.Line(branch), text.Typed(tree.Checkout), text.Typed(revision), text.Typed(tree.Top))
}
