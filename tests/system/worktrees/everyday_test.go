//go:build system

package worktrees_test

import (
	"testing"

	"sbx/tests/bed"
)

func TestARunIsNamedAsListShowsIt(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := repository(u, "", "")
	start(on(p, "one"))
	start(on(p, "two"))
	u.Sbxctl("exec", "shop", "pwd").Exits(125).Has("shop:one", "shop:two")
	u.Sbxctl("exec", "shop:two", "pwd").OK().Prints(place(p, "two"))
	u.Sbxctl("stop", "shop:one", "shop:two").OK()
	u.Sbxctl("show", "shop:one").OK().Has(place(p, "one"))
}

func TestANewBranchDoesNotTakeTheNameOfAnotherRef(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := repository(u, "", "")
	commit := host(p, `git tag v1; git remote add origin /nowhere; git update-ref refs/remotes/origin/old HEAD
		git rev-parse HEAD; put newer README; commit newer`).OK().Out()
	on(p, "origin/old").Start("true").Exits(125).Has("--worktree old")
	for _, name := range []string{"v1", "refs/heads/main", commit} {
		on(p, name).Start("true").Exits(125).Has("branch NAME " + name)
	}
	nothingIsLeft(t, p)
	on(p, "old").Start("cat", "README").OK().Prints("readme")
}

func TestTheHeldCommitsOfARemovedWorktreeCanBeApplied(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "")
		const work = `echo "$SBX_ID"; put work file; commit work; put more left`
		id := once(on(p, "task").With("--review"), work).OK().Out()
		host(p, `git worktree remove "$1"`, place(p, "task")).OK()
		u.Sbxctl("apply", id, place(p, "task/left")).Exits(1).Has("is no longer there")
		followHint(t, u, u.Sbxctl("apply", id).Exits(1), "only the commits: ").OK()
		host(p, `git show task:file; git fsck --no-dangling; git status --porcelain`).OK().Prints("work")
		u.Sbxctl("diff", id).OK().Has("+more")
		if u.Exists(place(p, "task")) {
			t.Error("apply has made the folder again")
		}
	})
}

func TestAnotherRunsMountPointIsNoChange(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := repository(u, "", `put {} .claude/settings.json`)
	first, second := start(p), start(p)
	for _, s := range []sandbox{first, second} {
		s.stop()
		u.Sbxctl("changes", s.id).OK().Prints("")
	}
}

func TestTheEndOfARunWarnsOfWhatARemovalWouldLose(t *testing.T) {
	t.Parallel()
	const applyFirst = "first apply or discard"
	u := bed.NewUser(t)
	p := repository(u, "", "")
	once(on(p, "plain"), `put work file`).OK().Has("worktree remove").Lacks(applyFirst, "submodules")
	once(on(p, "reviewed").With("--review"), `put work file`).OK().Has(applyFirst)
	once(on(p, "protected"), `put {} .mcp.json`).OK().Has(applyFirst)
	once(on(p, "nested"), `git init -q /tmp/lib; (cd /tmp/lib; put lib file; commit lib)
		git -c protocol.file.allow=always submodule add -q /tmp/lib`).OK().Has("submodules").Lacks("afterwards")
}

func TestQuietSaysNothingOfTheWorktree(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	quiet := on(repository(u, "", ""), "task").With("--quiet")
	quiet.Start("true").OK().Lacks("sbxctl")
	quiet.With("--review").Start("true").OK().Lacks("sbxctl")
	quiet.Start("touch", "file").OK().Lacks("sbxctl")
	u.Sbxctl("show", "shop").Has("is on the branch task")
}

func TestOnlyAFolderThatSbxMadeGoesWithItsLastWorktree(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := repository(u, "", "")
		last := start(on(p, "last"))
		on(p, "task").Start("true").OK().Has(removed)
		last.run(`cat README`).Prints("readme")
		writer := start(p.With("--write", place(p, "")))
		last.stop().Has(removed)
		writer.run(`test -d "$1"`, place(p, "")).OK()
		writer.stop()
		host(p, `not test -e "$PWD.worktrees"; mkdir ~/shop.worktrees; ln -s ~/shop.worktrees ..`).OK()
		on(p, "task").Start("true").OK().Has(removed)
		on(p, "task").With("--read", "missing").Start("true").Exits(125)
		host(p, `test -d ~/shop.worktrees`).OK()
	})
}

func TestAMissingCommandIsNotBlamedOnTheWorktree(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := repository(u, "", `git config filter.same.smudge cat`)
	on(p, "task").With("--quiet").Start("nowhere").Exits(127).Has("nowhere: not found").Lacks(place(p, "task"))
}
