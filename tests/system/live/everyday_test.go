//go:build system

package live_test

import (
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// conflicting leaves main checked out. It and the branch other change the same line of three files.
const conflicting = `all() { put "MODE=$1" .claude/settings.json .mcp.json .env.development; }
	all base; commit base; git switch -qc other; all theirs; commit theirs; git switch -q main; all ours`

func TestBothSidesSeeAMergeConflict(t *testing.T) {
	t.Parallel()
	const markers = `grep -l '^<<<<<<<' .claude/settings.json .mcp.json .env.development | wc -l`
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", conflicting)
		box := start(p)
		host(p, `git merge other`).Fails()
		box.run(markers).Prints("3")
		box.run(`git status -s; git merge --abort`).OK()
		isClean(p, box)
		box.run(`git merge other`).Fails()
		box.run(markers).Prints("3")
		box.stop().Lacks("held back", "hid ")
		host(p, markers).Prints("3")
	})
}

func TestASecretThatIsAddedToAConflictIsHidden(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", conflicting)
		host(p, `git merge other`).Fails()
		once(p, `cat .env.development`).Has("MODE=theirs")
		host(p, `echo KEY=s3cret >> .env.development`).OK()
		once(p, `cat .env.development`).OK().Lacks("s3cret")
	})
}

func TestANewWorktreeInAProtectedFolderIsOnTheHost(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put old .claude/settings.json")
		once(p, `git stash -u; git clean -fd`).OK()
		absent(t, p, ".claude/worktrees")
		once(p, `git worktree add -q .claude/worktrees/a; cd .claude/worktrees/a; put work README .envrc
			git worktree add -q ../b; git worktree remove ../b`).
			OK().Has("held back changes to .claude/worktrees/a/.envrc,").Lacks("settings.json")
		host(p, `ls .claude/worktrees; git -C .claude/worktrees/a status --porcelain`).Prints("a\n M README")
		box := start(p)
		host(p, `git worktree add -q .claude/worktrees/users`).OK()
		box.run(`git worktree remove -f .claude/worktrees/a; cat .claude/worktrees/users/README`).Prints("readme")
		box.stop().Lacks("staged", "held back")
		host(p, `ls .claude/worktrees`).Prints("users")
	})
}

func TestGarbageCollectionWorksBesideTheUsersWorktree(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "")
		host(p, `git worktree add -q ../other`).OK()
		once(p, `git gc -q`).OK().Lacks("error")
	})
}

func TestOrdinaryWorkEndsWithoutAWord(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", `put MODE=old .env.development; put /.husky/_ .gitignore; commit old
			git switch -qc newer; put MODE=new .env.development .env.test; commit new; git switch -q main; put 1 code`)
		host(p, `put generated .husky/_/h`).OK()
		box := start(p)
		for _, branch := range []string{"newer", "main"} {
			host(p, `git switch -q "$1"`, branch).OK()
			box.sync()
		}
		box.run(`rm .husky/_/h; put generated .husky/_/h`).OK()
		host(p, `rm -r .husky/_`).OK()
		box.stop().Lacks("hid ", "held", "saved")
	})
}

func TestAnEmptyFileInAPrivateCopyIsApplied(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put old .claude/settings.json")
		once(p, `put code .claude/hooks/a.py; touch .claude/hooks/__init__.py`).OK()
		u.Sbxctl("apply", p.Name, ".claude").OK()
		host(p, `ls .claude/hooks`).Has("__init__.py", "a.py")
	})
}

func TestSavingAStrictFileWithVimKeepsIt(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, `filesystem { protect = ["Makefile"] }`, "put old Makefile")
		box := start(p)
		host(p, `mv Makefile Makefile~; sleep 0.02; put mine Makefile; rm Makefile~`).OK()
		box.run(`cat Makefile; put agent Makefile`).Prints("mine")
		box.stop()
		host(p, `cat Makefile`).Prints("mine")
	})
}

func TestTheFolderOfWorktreesOutlastsACleanAndLeavesNothing(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "commit bare; git branch bare; put old .envrc .claude/settings.json")
		host(p, `put '[broken' .git/config.worktree`).OK()
		p.Start("true").Exits(125)
		absent(t, p, ".claude/worktrees")
		host(p, `rm .git/config.worktree; put mine .envrc`).OK()
		box := start(p)
		host(p, `git clean -qfd`).OK()
		box.run(`git worktree add -q .claude/worktrees/a`).OK()
		host(p, `put local .claude/worktrees/a/.claude/settings.local.json`).OK()
		box.run(`git worktree remove -f .claude/worktrees/a`).OK()
		stopped := box.stop().Lacks("held")
		if u.Backend == bed.Systemd { // It knows that the user wrote the file.
			stopped.Lacks("changed")
		}
		box = start(p)
		host(p, `git switch -qf bare`).OK()
		box.stop()
		absent(t, p, ".claude")
	})
}

func TestAProjectThatIsAWorktreeOfAnotherGetsPrivateCopies(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		outer := repository(u, "", "put old .husky/pre-commit")
		host(outer, `git worktree add -q .claude/worktrees/a`).OK()
		p := &bed.Project{Name: "inner", Dir: outer.Path(".claude/worktrees/a"), User: u}
		p.SetPolicy(runs.Offline)
		start(p).run(`put planted README .husky/pre-commit`).OK()
		host(p, `cat README .husky/pre-commit`).Prints("planted\nold")
	})
}
