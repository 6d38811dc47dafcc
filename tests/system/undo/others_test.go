//go:build system

package undo_test

import (
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

func TestUndoLeavesOtherWorktreesAlone(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		main := repository(u, "", "")
		p := u.Project("a", runs.Offline)
		main.Outside(`git worktree add -q ../a; git worktree add -q ../b`).OK()
		id := p.Detach("sleep", "600")
		const commit = `echo "$0" > README; git commit -qam "$0"`
		u.Sbxctl("exec", id, "sh", "-ec", commit, "agent").OK()
		main.Outside(`git worktree add -q ../new
			for dir in demo b new; do (cd ../$dir; sh -ec "$1" $dir); done`, commit).OK()
		u.Sbxctl("stop", id).OK()
		const all = `for dir in a demo b new; do cd ../$dir; git log --format=%s -1; git status -s; done | xargs`
		u.Sbxctl("undo", "--yes", id, ".git/refs/heads/a").OK()
		main.Outside(all).Prints("first M README demo b new")
		u.Sbxctl("undo", "--yes", "--overwrite", id).OK().Has("refs/heads/b", "another worktree")
		main.Outside(all + `; git fsck --no-dangling`).OK().Prints("first demo b new")
		u.Sbxctl("undo", "--yes", id, ".git/refs/heads/b").OK()
		main.Outside(`git log --format=%s -1 b`).Prints("first")
	})
}

func TestUndoLeavesTheUserOnABranchThatTheyHaveCommittedOn(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := repository(u, "", "")
		p.Sh(`git switch -qc feature; echo agent > README; git commit -qam agent`).OK()
		p.Outside(`touch mine; git add mine; git commit -qm mine`).OK()
		u.Sbxctl("undo", "--yes", "demo").Exits(1).Has("except for the conflicts")
		p.Outside(`git branch --show-current; git status -s`).Prints("feature\n M README")
	})
}

func TestUndoKeepsANewBranchThatTheUserHasCheckedOut(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := repository(u, "", "")
		p.Sh(`git branch feature`).OK()
		p.Outside(`git switch -q feature`).OK()
		u.Sbxctl("undo", "--yes", "demo").Exits(1).Has("keep      refs/heads/feature")
		p.Outside(`git log --format=%s; git switch -q main`).Prints("first")
		u.Sbxctl("undo", "--yes", "demo").OK()
		p.Outside(`git branch`).Prints("* main")
	})
}

func TestTheTrashHasOldCommitsThatTheRunFoundAgain(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := repository(u, "", "")
		dangling := p.Outside(`git commit-tree -m old HEAD^{tree}`).OK().Out()
		p.Sh(`git branch found "$1"`, dangling).OK()
		undone := u.Sbxctl("undo", "--yes", "demo").OK()
		p.Outside(`git prune; git cat-file -e "$1"`, dangling).Fails()
		restore(u, undone).OK()
		p.Outside(`git log --format=%s found`).Prints("old")
	})
}

func TestUndoLeavesTheUsersEditOfAHiddenFile(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		p.Outside(`mkdir src; echo KEY=old | tee .env src/.env`).OK()
		id := p.Detach("sleep", "600")
		u.Sbxctl("exec", id, "sh", "-ec", `mv src moved; mkdir src; echo KEY=agent > src/.env`).OK()
		p.Outside(`sed -i s/old/rotated/ .env`).OK()
		u.Sbxctl("stop", id).OK()
		u.Sbxctl("changes", "--patch", id).OK().Lacks("rotated", "KEY=old")
		u.Sbxctl("undo", "--yes", id).OK().Has("leaving .env,")
		p.Outside(`cat .env src/.env`).Prints("KEY=rotated\nKEY=old")
		u.Sbxctl("undo", "--yes", id, ".env").OK()
		p.Outside(`cat .env`).Prints("KEY=old")
	})
}

func TestAProjectThatIsStartedByItsPath(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	configureGit(u)
	u.Sh(`git init -q 'my café'; cd 'my café'; mkdir src; echo 0 > src/a; git add src; git commit -qm first
		for i in 1 2; do echo $i > src/a; git stash -q; done`).OK()
	u.Sh(`cd 'my café'; sbxctl start . git stash drop 'stash@{1}'`).OK().Has("1 file changed")
	undone := u.Sh(`cd 'my café'/src; sbxctl undo --yes .; git stash list | wc -l`).OK().Has("\n2\n")
	u.Sh(`cd 'my café'/src; sbxctl trash list .`).OK().Has("logs/refs/stash")
	restore(u, undone).OK()
	u.Sbxctl("projects").OK().Has("without a policy file", "sbxctl forget")
}
