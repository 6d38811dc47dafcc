package monitor

import (
	"errors"
	"path/filepath"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/rules"
)

// The folder rules.Worktrees lies in a protected folder, but holds checkouts of the project in which both sides work.
// So the host's folder is mounted into the private copy.

// checkoutOf returns the one of those checkouts that a path lies in, or "".
func (p *project) checkoutOf(path string) string {
	for _, root := range p.rules.Found.Roots {
		rest, below := strings.CutPrefix(path, root+"/"+rules.Worktrees+"/")
		if _, rel, inside := strings.Cut(rest, "/"); below && inside {
			return strings.TrimSuffix(path, "/"+rel)
		}
	}
	return ""
}

// borrowWorktrees makes sure that the folder exists for the length of the run, if the one above is about to get a
// copy. It gets a layer.Keeper, or `git clean` on the host would remove it and the mount with it.
func (p *project) borrowWorktrees(copied string) {
	dir := p.rules.Dir + "/" + rules.Worktrees
	entry := p.access.Stat(dir)
	usable := entry.IsDir() && entry.Own() || !entry.Exists() && p.access.Stat(copied).Own()
	if filepath.Dir(dir) == copied && p.phase == planning && usable && p.sharesWorktrees(dir) {
		p.report.problem(errors.Join(p.copies.Borrow(dir, p.plan.ID), p.copies.SetKeeper(dir, true)))
	}
}

// returnBorrowed is for the end of a run, or of a start that has failed.
func (p *project) returnBorrowed() {
	if p.plan.Review {
		return // its supervisor may not be able to write to the project
	}
	// git would have removed the folder above with its last tracked file.
	above := filepath.Dir(p.rules.Dir + "/" + rules.Worktrees)
	for path, tracked := range p.repos.wasTracked {
		if tracked && plan.Under(path, above) && p.everCovered[above] && p.access.Stat(above).IsDir() {
			p.report.problem(p.copies.Borrow(above, p.plan.ID))
			break
		}
	}
	p.copies.Return(p.plan.ID, p.unsharedTest())
}

// sharesWorktrees reports whether a path is a folder of checkouts that the sandbox may use directly. It must not be
// mounted over one that an earlier run has left in the copy.
func (p *project) sharesWorktrees(path string) bool {
	if !strings.HasSuffix(path, "/"+rules.Worktrees) || p.rules.Protected(path).Level != rules.Default {
		return false
	}
	if p.copies == nil {
		return true
	}
	held, _ := p.copies.ChangesBelow(path)
	return len(held) == 0
}

// comesWithCheckout reports whether a protected file in a checkout is as the user has it in the project itself, or
// has gone with the whole checkout. Neither is news to the user.
func (p *project) comesWithCheckout(path string, user version) bool {
	checkout := p.checkoutOf(path)
	switch {
	case checkout == "":
		return false
	case user.Exists() && p.phase == running: // the rest of the checkout may be about to go too
		return !p.access.Stat(path).Exists()
	case user.Exists():
		return !p.access.Stat(checkout).Exists()
	}
	original := strings.TrimSuffix(filepath.Dir(checkout), "/"+rules.Worktrees) + path[len(checkout):]
	users := p.history.of(original).latest()
	indexed, _ := p.indexed(original, original)
	checkedOut := users.Indexed == indexed.Object && p.staged(original, original, path)
	return users.Exists() && (checkedOut || users.Is(p.access, path))
}
