//go:build system

package undo_test

import (
	"fmt"
	"path"
	"slices"
	"strings"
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

// Two runs go at once, in the main checkout and in the worktree a, while the host works in three more.
func TestRunsThatShareARepositoryOwnOnlyWhatTheyDid(t *testing.T) {
	t.Parallel()
	formats := map[string]string{"files": "files", "reftable": "reftable"}
	bed.EachVariant(t, formats, func(t *testing.T, u *bed.User, format string) {
		if !slices.Contains(refFormats(u), format) {
			t.Skip("this git has no reftables")
		}
		configureGit(u)
		main, a := u.Project("demo", runs.Offline), u.Project("a", runs.Offline)
		main.Outside(`GIT_DEFAULT_REF_FORMAT=$1 git init -q; echo readme > README; git add .; git commit -qm first
			git branch old; git branch moved; git worktree add -q ../a; git worktree add -q ../b
			cd ../a; echo mine > README; git stash -qm mine`, format).OK()
		const commit = `echo "$0" > "$0"; git add .; git commit -qm "$0"`
		inMain, inA := main.Detach("sleep", "600"), a.Detach("sleep", "600")
		u.Sbxctl("exec", inMain, "sh", "-ec", commit, "main").OK()
		main.Outside(`git worktree add -q ../gone; git worktree add -q ../taken
			for dir in b gone taken; do (cd ../$dir; sh -ec "$1" $dir); done
			git worktree remove ../gone; git worktree remove ../taken
			cd ../b; git branch -qD old; git branch -f moved; git branch new; git tag v1; git config branch.b.remote .
			echo b > README; git stash -qm others`, commit).OK()
		u.Sbxctl("exec", inA, "sh", "-ec", `git stash drop -q 'stash@{1}'; echo a > README; git stash -qm agents
			`+commit+`; git switch -q taken; `+commit+`; git switch -qc topic`, "a").OK()
		main.Outside(`git gc -q`).OK()
		u.Sbxctl("stop", inMain).OK()
		u.Sbxctl("stop", inA).OK()
		main.Outside(`cd ../b; echo later > README; git stash -qm later`).OK()

		wants := map[string]string{inMain: "1 commit: [main]", inA: "2 commit: [HEAD a stash taken topic]"}
		for id, want := range wants {
			var list struct{ Refs []struct{ Name string } }
			var shown struct{ Changes struct{ Commits int } }
			u.Sbxctl("changes", "--json", id).OK().JSON(&list)
			u.Sbxctl("show", "--json", id).OK().JSON(&shown)
			var names []string
			for _, ref := range list.Refs {
				names = append(names, path.Base(ref.Name))
			}
			slices.Sort(names)
			same(t, "the run's changes", fmt.Sprint(shown.Changes.Commits, " commit: ", names), want)
		}
		u.Sbxctl("changes", inMain).OK().Has("not counted", ".git/config").Lacks("PROTECTED")

		const all = `{ git for-each-ref --format='%(refname:short)=%(subject)' refs/heads refs/tags
			git stash list --format=%s | cut -d' ' -f3; git config branch.b.remote; git fsck --no-dangling
			for dir in demo a b; do git -C ../$dir status -sb --no-ahead-behind | cut -d. -f1; done; } | xargs`
		const others = "b=b gone=gone main=%s moved=b new=b taken=%s v1=b later %s . ## main ## %s ## b"
		before := main.Outside(all).OK().Out()
		undone := u.Sbxctl("undo", "--yes", inA).OK()
		main.Outside(all).Prints("a=first " + fmt.Sprintf(others, "main", "taken", "others mine", "a"))
		u.Sbxctl("undo", "--yes", inMain).OK()
		main.Outside(all).Prints("a=first " + fmt.Sprintf(others, "first", "taken", "others mine", "a"))
		restore(u, undone).OK()
		main.Outside(all).Prints(strings.Replace(before, "main=main", "main=first", 1))
		u.Sbxctl("undo", "--yes", inMain, ".git/refs/heads/old").OK()
		main.Outside(`git log --format=%s old`).Prints("first")
	})
}

func TestUndoSeesWhetherAnotherWorktreeWasInUse(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := repository(u, "", "")
	id := p.Detach("sleep", "600")
	p.Outside(`git worktree add -q ../gone; git -C ../gone commit -q --allow-empty -m gone
		git worktree remove ../gone`).OK()
	u.Sbxctl("stop", id).OK()
	u.Sbxctl("undo", "--yes", id).OK().Has("nothing to undo")
	p.Outside(`git worktree add -q ../idle`).OK()
	p.Sh(`git branch -qD gone; git tag v1`).OK().Has("2 refs changed")
	u.Sbxctl("undo", "--yes", "demo").OK()
	p.Outside(`git tag; git log --format=%s -1 gone`).Prints("gone")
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
