package worktree

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/monitor"
	"sbx/internal/workspace/safefs"
)

// Finish is for the supervisor, after the monitor has finished. It removes the run's worktree if nothing was done in
// it, and returns a note that says so, or where the work is. The note may be empty.
func Finish(p *plan.Plan) (note string, err error) {
	if p.Worktree == nil {
		return "", nil
	}
	place, err := Open(layer.Store(p.Guard.Found.Store), p.Worktree.Top)
	if err != nil {
		return describe(*p.Worktree, p.Review), nil
	}
	defer place.Close()
	switch {
	case !safefs.Plain.Stat(place.Top).Exists():
		return "", nil
	case !place.release(p.ID, p.Worktree.GitDir):
		return describe(*p.Worktree, place.hasHeld()), nil
	case p.Review: // its supervisor cannot write to the repository
		place.notes[idleKey] = place.Top
		_ = place.save() // then the worktree stays
		return "", nil
	}
	return place.removeAndTell(p.Worktree.GitDir)
}

// Tidy removes what a supervisor cannot: the worktrees that runs under --review have left unchanged, for each of which
// it returns a note, and their folder once that is empty.
func Tidy(store layer.Store) (notes []string) {
	names, _ := safefs.Plain.Names(store.Path(notesFolder)) // most projects have none
	for _, name := range names {
		noted, _ := safefs.LoadTable(store.Path(notesFolder, name, notesFile))
		if noted[folderKey] != "" {
			defer removeFolder(store, noted[folderKey])
		}
		if noted[idleKey] == "" {
			continue
		}
		place, err := Open(store, noted[idleKey])
		if err != nil {
			continue
		}
		wasIdle, gitDir := place.notes[idleKey] != "", git.LinkedDir(place.Top)
		delete(place.notes, idleKey)
		if wasIdle && place.release("", gitDir) {
			note, err := place.removeAndTell(gitDir)
			if err != nil {
				note = err.Error()
			}
			notes = append(notes, note)
		}
		place.Close()
	}
	return notes
}

// Abandon takes back what a start that has failed did for its worktree, which may be nil.
func Abandon(store layer.Store, id string, tree *plan.Worktree) {
	if tree == nil {
		return
	}
	place, err := Open(store, tree.Top)
	if err != nil {
		return
	}
	defer place.Close()
	if place.release(id, tree.GitDir) && place.removeIfIdle(tree.GitDir) == nil {
		removeFolder(store, filepath.Dir(tree.Top))
	}
}

// release ends a sandbox's claim, and reports whether the worktree can go.
func (p *Place) release(id, gitDir string) (unneeded bool) {
	return p.isOurs() && !p.unclaim(id) && gitDir != "" && git.LinkedDir(p.Top) == gitDir && p.isIdle(p.Top, gitDir)
}

// isIdle reports whether nobody has a use for the worktree, whose files are in the folder files.
func (p *Place) isIdle(files, gitDir string) bool {
	return !monitor.InUse(p.store, p.Top) && p.unchanged(files, gitDir) && !p.hasHeld()
}

var errUsed = errors.New("it has just been used")

// removeIfIdle looks again once the files are out of reach, because an editor or a start by path can have come since
// release looked.
func (p *Place) removeIfIdle(gitDir string) error {
	if err := p.moveAside(); err != nil {
		return err
	}
	if !p.isIdle(p.partial(), gitDir) {
		if err := safefs.Plain.RenameNew(p.partial(), p.Top); err != nil {
			return fmt.Errorf("%w, and its files are in %s: %w", errUsed, text.Line(p.partial()), err)
		}
		return errUsed
	}
	return p.remove(gitDir)
}

func (p *Place) moveAside() error {
	_ = safefs.Plain.RemoveAll(p.partial()) // then the rename fails
	return safefs.Plain.RenameNew(p.Top, p.partial())
}

func (p *Place) removeAndTell(gitDir string) (note string, err error) {
	if err := p.removeIfIdle(gitDir); err != nil {
		return "", fmt.Errorf("cannot remove the worktree %s: %w", text.Line(p.Top), err)
	}
	return fmt.Sprintf("removed the worktree %s, because nothing was changed in it", text.Line(p.Top)), nil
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

// remove takes away a worktree that has been moved aside, its git folder, and its branch if that is sbx's.
func (p *Place) remove(gitDir string) error {
	return errors.Join(
		safefs.Plain.Remove(gitDir+"/gitdir"), // from here on, git takes no notice of the rest
		safefs.Plain.RemoveAll(gitDir),
		p.setBranch(git.CommonOfLinked(gitDir), false),
		safefs.Plain.RemoveAll(p.partial()),
		p.store.ForgetBelow(p.Top),
	)
}

// describe says where the work is, and how to merge it. git knows nothing of held changes, and would remove their
// worktree without a question.
func describe(tree plan.Worktree, held bool) string {
	top, branch := text.Line(tree.Top), git.CurrentBranch(tree.GitDir)
	if branch == "" {
		return fmt.Sprintf("the worktree %s is on no branch\nhint: give its work one: git -C %s switch -c NAME",
			top, text.Typed(tree.Top))
	}
	revision := branch
	if strings.HasPrefix(branch, "-") {
		revision = git.BranchPrefix + branch
	}
	inCheckout := "git -C " + text.Typed(tree.Checkout)
	steps := []string{
		"to merge what is committed there: " + inCheckout + " merge " + text.Typed(revision),
		"to remove the worktree afterwards: " + inCheckout + " worktree remove " + text.Typed(tree.Top),
	}
	if safefs.Plain.Stat(tree.GitDir + "/modules").Exists() {
		steps[1] = "push what was committed in its submodules: `git worktree remove --force` would delete that"
	}
	if held {
		steps = slices.Insert(steps, 0, "first apply or discard its held changes, which need the worktree")
	}
	hint := strings.Join(steps, "\n  ")
	return fmt.Sprintf("the worktree %s is on the branch %s\nhint: %s", top, text.Line(branch), hint)
}
