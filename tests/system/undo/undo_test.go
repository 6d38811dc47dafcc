//go:build system

package undo_test

import (
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

func TestUndoShowsWhatItWillDoAndAsks(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "mkdir src; echo code > src/main")
		p.Outside(`echo mine > src/notes; git branch unpushed`).OK()
		start := state(t, p)
		p.Sh(`rm -rf src .git || true; touch junk`).OK()
		u.Sbxctl("undo", "demo").Exits(1).Has("restore   src/notes", "remove    junk", "unpushed", "own edits", "--yes")
		terminal := u.Terminal()
		terminal.Type(`sbxctl undo demo; echo status $?`)
		terminal.WaitFor("[y/N]")
		terminal.Type("")
		terminal.WaitFor("status 1")
		p.Outside(`ls`).Prints("README\njunk")

		terminal.Type(`clear; echo again $?; sbxctl undo demo; echo second $?`)
		terminal.WaitFor("again 0")
		terminal.WaitFor("[y/N]")
		terminal.Type("y")
		terminal.WaitFor("second 0")
		same(t, "undone", state(t, p), start)
	})
}

func TestUndoKeepsWhatChangedAfterTheRun(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline) // not a repository
		const all = `grep -r . | sort | xargs`
		p.Outside(`mkdir dir; echo old | tee edited clean touched deleted removed kind dir/file`).OK()
		p.Sh(`rm -r deleted kind dir; mkdir new kind
			echo agent | tee edited clean touched removed added {new,kind}/file`).OK()
		p.Outside(`mkdir ~/outside; ln -s ~/outside dir; rm removed; cp touched t; mv t touched
			echo user | tee edited deleted added new/mine kind/mine`).OK()
		u.Sbxctl("undo", "--yes", "demo").Exits(1).Has("keep      edited (CONFLICT)", "6 conflicts", "--overwrite")
		kept := "added:user clean:old deleted:user edited:user kind/mine:user new/mine:user touched:old"
		p.Outside(all + `; ls ~/outside`).Prints(kept)

		overwritten := u.Sbxctl("undo", "--yes", "--overwrite", "demo").OK().Has("came later")
		p.Outside(all + `; ls ~/outside`).
			Prints("clean:old deleted:old dir/file:old edited:old kind:old new/mine:user removed:old touched:old")
		restore(u, overwritten).OK()
		p.Outside(all).Prints(kept)

		// A restore is as careful as an undo.
		again := u.Sbxctl("undo", "--yes", "--overwrite", "demo", "edited").OK()
		p.Write("edited", "latest\n")
		restore(u, again).Exits(1).Has("CONFLICT")
		restore(u, restore(u, again, "--overwrite").OK()).OK()
		p.Outside(`cat edited`).Prints("latest")
		u.Sbxctl("trash", "restore", "demo", "../runs").Exits(1).Has("no entry", "sbxctl trash list demo")
	})
}

func TestUndoOfSinglePaths(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "mkdir -p a/b c; echo old | tee a/b/{1,2} c/{1,2}")
		p.Outside(`git switch -qc side; git commit -q --allow-empty -m side; git switch -q main`).OK()
		p.Sh(`rm -r a; echo file > a; echo agent | tee c/{1,2}; git branch -D side; git commit -qam agent
			git reflog expire --expire=now --all; git gc -q --prune=now`).OK()
		u.Sbxctl("undo", "--yes", "demo", "README").Exits(1).Has("no recorded change")
		p.Outside(`cd c; sbxctl undo --yes demo 1 ../a/b/2 .git/refs/heads/side`).OK().Lacks("own edits")
		p.Outside(`grep -r . a c | sort | xargs; git log --format=%s -1 side; git log --format=%s -1; git fsck`).
			OK().Prints("a/b/2:old c/1:old c/2:agent\nside\nagent")
	})
}

func TestUndoLeavesTheUsersLaterWorkInGit(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		configureGit(u)
		const refs = `git fsck --no-dangling; git for-each-ref --format='%(refname:short):%(subject)' | xargs`
		for _, format := range refFormats(u) {
			p := u.Project(format, runs.Offline)
			p.Outside(`GIT_DEFAULT_REF_FORMAT=$1 git init -q; touch a; git add a; git commit -qm first
				git branch deleted; git branch both`, format).OK()
			p.Sh(`git branch -D deleted; echo agent > a; git commit -qam agent
				git branch added; git branch -f both`).OK()
			p.Outside(`git branch mine; git tag v1; git branch -f both "$(git commit-tree -p both -m user both^{tree})"
				git gc -q; touch a; git status`).OK()
			u.Sbxctl("undo", "--yes", format).Exits(1).Has("keep      refs/heads/both", "1 conflict")
			p.Outside(refs + `; git status -s`).OK().Prints("both:user deleted:first main:first mine:agent v1:agent")

			overwritten := u.Sbxctl("undo", "--yes", "--overwrite", format).OK().Has("refs/sbx/backup/heads/both-")
			p.Outside(`git reflog expire --expire=now --all; git gc -q --prune=now; ` + refs).OK().Has("both:first")
			restore(u, overwritten).OK()
			p.Outside(refs).OK().Has("both:user", "mine:agent")
		}
	})
}

func TestARepositoryOfTheRunStaysOnceTheUserHasWorkedInIt(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		configureGit(u)
		p := u.Project("demo", runs.Offline)
		p.Sh(`for r in used unused; do git init -q $r; touch $r/a
			git -C $r add a; git -C $r commit -qm agent; done`).OK()
		p.Outside(`git -C unused status; git -C used branch mine`).OK()
		u.Sbxctl("undo", "--yes", "demo").Exits(1).Has("keep      used/.git")
		p.Outside(`ls; git -C used fsck; git -C used log --format=%s mine main`).OK().Prints("used\nagent")
		overwritten := u.Sbxctl("undo", "--yes", "--overwrite", "demo").OK()
		p.Outside(`ls -A`).Prints("")
		restore(u, overwritten).OK()
		p.Outside(`git -C used fsck; git -C used log --format=%s mine main`).OK().Prints("agent")
	})
}

func TestUndoDoesNotBringBackWhatAnotherSandboxPlanted(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := repository(u, "", "")
		first := p.Detach("sleep", "600")
		u.Sbxctl("exec", first, "sh", "-c", "echo planted > .envrc").OK()
		second := p.Detach("sleep", "600")
		u.Sbxctl("stop", first).OK()
		u.Sbxctl("stop", second).OK()
		u.Sbxctl("undo", "--yes", second).Exits(1).Has("kept .envrc", "another sandbox")
		p.Outside(`cat .envrc`).Fails()
		u.Sbxctl("undo", "--yes", second, "--", ".envrc").OK()
		p.Outside(`cat .envrc`).Prints("planted")
	})
}

func TestUndoNeverWritesToWhereTheProjectWas(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := repository(u, "", "")
		p.Sh(`rm README`).OK()
		u.Sh(`mv src/demo moved; mkdir src/demo`).OK()
		u.Sbxctl("undo", "--yes", "demo").Exits(1).Has("move it back")
		u.Sh(`rmdir src/demo; mv moved src/demo`).OK()
		undone := u.Sbxctl("undo", "--yes", "demo").OK()
		u.Sh(`mv src/demo moved; cp -a moved src/demo`).OK()
		restore(u, undone).Exits(1).Has("move it back")
		u.Sh(`cat {moved,src/demo}/README`).Prints("readme\nreadme")
	})
}

func TestUndoBringsBackObjectsThatGitHasPrunedSince(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "")
		p.Outside(`git switch -qc side; echo side > README; git commit -qam side; git switch -q main
			echo stashed > README; git stash -q`).OK()
		start := state(t, p)
		p.Sh(`git branch -D side; git stash drop`).OK()
		p.Outside(`git reflog expire --expire=now HEAD; git gc -q --prune=now`).OK()
		u.Sbxctl("undo", "--yes", "demo").OK()
		same(t, "undone", state(t, p), start)
	})
}

func TestUndoAfterAKilledSupervisorKeepsLaterCommits(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "")
		id := p.With("--write", u.Mkdir("out")).Detach("sleep", "600")
		u.Sbxctl("exec", id, "rm", "README").OK()
		u.Sh(`kill -9 "$(pgrep -u "$UID" -x sbx-supervisor)"; rmdir out`).OK()
		bed.Eventually(t, "the end", func() bool { return len(runs.IDs(u)) == 0 })
		p.Outside(`git switch -qc mine; git commit -q --allow-empty -m mine`).OK()
		u.Sbxctl("undo", "--yes", id).Exits(1).Has("without a last snapshot")
		u.Sbxctl("undo", "--yes", "--overwrite", id).OK().Has("refs/sbx/backup/heads/mine")
		u.Sbxctl("undo", "--yes", "--overwrite", id).OK()
		p.Outside(`cat README; git log --all --format=%s | sort | xargs`).Prints("readme\nfirst mine")
	})
}
