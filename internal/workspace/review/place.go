package review

import (
	"fmt"
	"slices"
	"strings"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// Follow takes the directory that the project's policy names now. If that is the run's own folder under a new name,
// the changes of a layer go there. If it is any other folder, Apply refuses. A run in a worktree or with --dir stays
// where it was.
func (h *Held) Follow(dir string) error {
	if dir == h.Dir() || h.layer == nil || h.elsewhere {
		return nil
	}
	if h.overlay != nil && !h.running {
		if followed, err := h.overlay.Follow(dir); err != nil {
			return err
		} else if followed {
			_ = h.overlay.Close() // read locks it again
			h.secrets = nil
			return h.read()
		}
	}
	h.movedTo = dir
	return nil
}

// moveRules makes the rules of a layer fit the place to which it has followed its project.
func (h *Held) moveRules() {
	if h.overlay.Dir() == h.Dir() {
		return
	}
	h.rules = h.rules.Moved(h.overlay.Since(h.Dir()))
}

// mustBeInPlace fails if a change would go to another folder than the one that the run had.
func (h *Held) mustBeInPlace() error {
	move := h.describeMove()
	if move == "" {
		return nil
	}
	hint := fmt.Sprintf("%s, or take the changes from `sbxctl diff %s`", h.remedyForMove(), h.id)
	if branches := h.branchesInPlace(); len(branches) > 0 {
		hint += "\n  to apply only the commits: sbxctl apply " + h.id + " " + strings.Join(branches, " ")
	}
	return fail.New(fail.NotFound, "cannot apply the changes of %s: %s", h.id, move).WithHint("%s", hint)
}

// areInPlace reports whether these changes are all for folders that are still where the run had them, as the repository
// is after a worktree has been removed.
func (h *Held) areInPlace(items []*Item) bool {
	displaced := h.displaced()
	return h.overlay != nil && h.movedTo == "" &&
		!slices.ContainsFunc(items, func(item *Item) bool { return plan.UnderAny(item.Path, displaced) })
}

// branchesInPlace lists, as arguments for apply, the branches with new commits whose repository is still there.
func (h *Held) branchesInPlace() (args []string) {
	for i, item := range h.Items {
		isBranch := item.Ref != nil && item.Ref.New != "" && strings.HasPrefix(item.Ref.Name, git.BranchPrefix)
		if isBranch && h.areInPlace([]*Item{&h.Items[i]}) {
			args = append(args, text.Typed(item.Path))
		}
	}
	return args
}

// MoveWarning is for those who read the changes. It is empty unless the folder that the run had is gone.
func (h *Held) MoveWarning() (warning, hint string) {
	move := h.describeMove()
	if move == "" {
		return "", ""
	}
	return "files may wrongly show as new or as conflicts: " + move, h.remedyForMove()
}

func (h *Held) remedyForMove() string {
	if h.overlay == nil || h.elsewhere {
		return "move the folder back"
	}
	return "if you moved the project, set `dir` in its policy to the new place; otherwise move the folder back"
}

// describeMove returns "" if every change is for a folder that is still where the run had it.
func (h *Held) describeMove() string {
	if h.movedTo != "" && len(h.Items) > 0 {
		const format = "the changes were made in %s, but the project is now in %s"
		return fmt.Sprintf(format, text.Line(h.Dir()), text.Line(h.movedTo))
	}
	displaced := h.displaced()
	switch i := slices.IndexFunc(displaced, h.Has); {
	case i < 0:
		return ""
	case safefs.Plain.Stat(displaced[i]).Exists():
		return text.Line(displaced[i]) + " is no longer the folder that the run had"
	default:
		return text.Line(displaced[i]) + " is no longer there"
	}
}

func (h *Held) displaced() (dirs []string) {
	if h.overlay != nil {
		return h.overlay.Displaced()
	}
	if !safefs.Plain.Stat(h.Dir()).IsDir() {
		return []string{h.Dir()}
	}
	if run, err := snapshot.Open(string(h.store)).Run(h.id); err == nil {
		for dir, was := range run.Folders {
			if snapshot.HasMoved(dir, was) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}
