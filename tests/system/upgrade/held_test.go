//go:build system

package upgrade_test

import (
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// protectedPaths are the paths that must be named to apply what leaveChanges did.
var protectedPaths = []string{".envrc", ".mcp.json", ".claude", ".vscode", ".git/config", ".git/hooks"}

// showProtected prints what those paths hold. It prints unchanged before leaveChanges, and changed after it.
const (
	showProtected = `grep -s . .envrc .mcp.json .claude/* .vscode/* .git/hooks/pre-push || true
		git config alias.mine || true`
	unchanged = ".envrc:old\n.claude/dropped:old\n.claude/settings.json:old"
	inCopies  = ".claude/settings.json:new-settings\n.vscode/tasks.json:new-tasks\n.git/hooks/pre-push:new-hook\n" +
		"!new-alias"
	changed = ".envrc:new-envrc\n.mcp.json:new-mcp\n" + inCopies
)

// leaveChanges changes each kind of protected path and some ordinary files in a new project, and returns the run's id.
func leaveChanges(u *bed.User, name string, flags ...string) string {
	p := u.Project(name, runs.Offline)
	p.Outside(`git init -q; mkdir .claude; echo old | tee changed removed .envrc .claude/{settings.json,dropped}
		git add -A; git commit -qm first`).OK()
	p.With(flags...).Sh(`echo new > changed; rm removed; echo created > added; git commit -qm second changed
		echo new-envrc > .envrc; echo new-mcp > .mcp.json
		echo new-settings > .claude/settings.json; rm .claude/dropped
		mkdir .vscode; echo new-tasks > .vscode/tasks.json
		echo new-hook > .git/hooks/pre-push; chmod +x .git/hooks/pre-push; git config alias.mine '!new-alias'`).OK()
	p.Outside(showProtected).Prints(unchanged)
	return runs.Show(u, name).ID
}

// diff checks that the diff of a run has all of its protected changes, and returns it.
func (f fixture) diff(id string) bed.Result {
	return f.user.Sbxctl("diff", id).OK().Lacks("CONFLICT").
		Has("+new-envrc", "+new-mcp", "+new-settings", "a/.claude/dropped", "+new-tasks", "+new-hook", "!new-alias")
}

// applyProtected checks that the protected changes of a run are applied only when they are named.
func (f fixture) applyProtected(p *bed.Project, id string) {
	f.user.Sbxctl("apply", id).OK().Has("still held")
	p.Outside(showProtected).Prints(unchanged)
	f.user.Sbxctl(append([]string{"apply", id}, protectedPaths...)...).OK().Lacks("still held")
	p.Outside(showProtected + "; test -x .git/hooks/pre-push").OK().Prints(changed)
	f.user.Sbxctl("diff", id).Prints("").Has("nothing is held")
}

func (f fixture) checkHeldChanges(*testing.T) {
	p := f.project("held")
	before := f.diff(f.held).Out()
	// A new run has the private copies of folders and of git's files, and the host's single files.
	p.Sh(showProtected).Prints(".envrc:old\n"+inCopies).Lacks("replaced", "cannot")
	p.Outside(showProtected).Prints(unchanged)
	f.diff(f.held).Prints(before)
	f.applyProtected(p, f.held)
}

func (f fixture) checkResumedLayer(*testing.T) {
	p := f.project("resumed")
	p.Outside(`echo user > later`).OK()
	p.With("--resume", f.resumed).Sh(`echo more >> added; echo agent > later; git commit -qam third; ` + showProtected).
		Prints(changed)
	f.diff(f.resumed)
	f.applyProtected(p, runs.Show(f.user, "resumed").ID)
	p.Outside("cat *; git log --format=%s").Prints("created\nmore\nnew\nagent\nthird\nsecond\nfirst")
}

func (f fixture) checkReviewLayer(*testing.T) {
	p := f.project("reviewed")
	before := f.diff(f.reviewed).Has("a/removed", "+new\n", "+created", "second", "PROTECTED: .envrc").Out()
	p.Sh(showProtected).Prints(unchanged)
	p.With("--review").Sh(showProtected).Prints(unchanged)
	p.Outside("grep . *").Prints("changed:old\nremoved:old")
	f.diff(f.reviewed).Prints(before)
	f.applyProtected(p, f.reviewed)
	p.Outside("grep . *; git log --format=%s").Prints("added:created\nchanged:new\nsecond\nfirst")
}
