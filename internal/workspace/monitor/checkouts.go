package monitor

import (
	"path/filepath"
	"strings"

	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/safefs"
)

// The folder rules.Worktrees lies in a protected folder, but holds checkouts of the project in which both sides work.
// So the host's folder is mounted into the private copy.

// inCheckout reports whether a path lies in one of those checkouts.
func inCheckout(path string) bool {
	return strings.Contains(filepath.Dir(path), "/"+rules.Worktrees+"/")
}

// borrowWorktrees creates the folder for the length of the run, if the folder above it is about to get a copy.
func (p *project) borrowWorktrees(copied string) {
	dir := p.rules.Dir + "/" + rules.Worktrees
	if filepath.Dir(dir) != copied || p.phase != planning || !p.sharesWorktrees(dir) {
		return
	}
	if !p.access.Stat(dir).Exists() && p.access.Stat(copied).Own() || p.copies.Borrowed(dir) {
		p.report.problem(p.copies.Borrow(dir, p.plan.ID))
	}
}

func (p *project) isEmpty(dir string) bool {
	names, err := p.access.Names(dir)
	return len(names) == 0 && (err == nil || safefs.Missing(err))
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
	project, rest, _ := strings.Cut(path, "/"+rules.Worktrees+"/")
	name, rel, _ := strings.Cut(rest, "/")
	if user.Exists() {
		return user.Clean && !p.access.Stat(project+"/"+rules.Worktrees+"/"+name).Exists()
	}
	original := p.history.of(project + "/" + rel).latest()
	return original.Exists() && original.Is(p.access, path)
}
