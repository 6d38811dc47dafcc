package monitor

import (
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

// git in a sandbox refuses to make a worktree that the host cannot use, but a program can go around that.

// inOwnHome returns where the host keeps a worktree that exists only in the sandbox's own home, or "".
func (p *project) inOwnHome(top string) string {
	home := plan.MountAt(p.given, top)
	if home.Target != p.plan.Home || home.Source == "" || safefs.Plain.Stat(top).Exists() {
		return ""
	}
	if kept := home.Source + strings.TrimPrefix(top, home.Target); safefs.Plain.Stat(kept + "/.git").IsFile() {
		return kept
	}
	return ""
}

// wasInMemory reports whether a worktree existed only in the sandbox's own /tmp.
func (p *project) wasInMemory(top string) bool {
	return plan.UnderAny(top, []string{"/tmp", "/var/tmp"}) && plan.MountAt(p.given, top).Source == "" &&
		!safefs.Plain.Stat(top).Exists()
}

// noteStranded says what has become of the files of each such worktree that the run has used.
func (p *project) noteStranded() {
	for _, common := range p.rules.Found.GitDirs {
		checkouts := git.Checkouts(safefs.Plain, common)
		for _, gitDir := range sortedKeys(checkouts) {
			top := checkouts[gitDir]
			switch kept := p.inOwnHome(top); {
			case !safefs.Plain.Stat(gitDir).ChangedSince(p.rules.Found.Began):
			case kept != "":
				p.report.note("the worktree %s exists only in the project's sandboxes; its files are in %s\n"+
					"hint: commit them there, and start with --worktree for one that the host can use",
					text.Line(top), text.Line(kept))
			case p.wasInMemory(top):
				p.report.note("the worktree %s has gone with the sandbox; only what was committed there is left\n"+
					"hint: `git worktree list` shows its last commit; start with --worktree for one that stays",
					text.Line(top))
			}
		}
	}
}
