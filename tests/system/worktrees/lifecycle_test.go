//go:build system

package worktrees_test

import (
	"fmt"
	"strings"
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// followHint runs the command that a hint gives after these words.
func followHint(t *testing.T, u *bed.User, run bed.Result, words string) bed.Result {
	t.Helper()
	_, command, _ := strings.Cut(run.Has(words).Stderr, words)
	command, _, _ = strings.Cut(command, "\n")
	return u.Sh(strings.Trim(command, "`"))
}

func TestAWorktreeIsMadeReusedAndMerged(t *testing.T) {
	t.Parallel()
	bed.EachVariant(t, map[string]string{
		"files": "", "sha256": "--object-format=sha256", "reftable": "--ref-format=reftable",
	}, func(t *testing.T, u *bed.User, format string) {
		u.Write(".gitconfig", gitconfig)
		p := &bed.Project{Name: "shop", Dir: u.Mkdir("src/my café"), User: u}
		p.SetPolicy(runs.Offline)
		if host(p, `git init -q $1`, format).Status != 0 {
			t.Skip("this git does not know " + format)
		}
		host(p, `put readme README; put {} .claude/settings.json; put '#!/bin/sh' tool; chmod +x tool; ln -s tool link
			commit first; put mine README`).OK()
		on(p, "idle").Start("git", "status", "--porcelain").OK().Prints("").Has(removed)
		nothingIsLeft(t, p)

		const branch = "agent/l'été"
		dir := place(p, "agent-l'été")
		once(on(p, branch), `pwd; cat README; ./link; put work new`).OK().Prints(dir+"\nreadme").Has(dir, branch)
		run := once(on(p, branch), `commit second`).OK()
		host(p, `git status --porcelain; git fsck --no-dangling`).OK().Prints("M README")
		followHint(t, u, run, "committed there: ").OK()
		followHint(t, u, run, "afterwards: ").OK()
		host(p, `cat new; git branch -qd "$1"`, branch).OK().Prints("work")
		nothingIsLeft(t, p)
	})
}

func TestAWorktreeWithAnyWorkStays(t *testing.T) {
	t.Parallel()
	bed.EachVariant(t, map[string]string{
		"edited":    `put README README`, // the same size
		"backdated": `touch -r README /tmp/time; put README README; touch -r /tmp/time README`,
		"filtered": `put '* filter=f' ~/attributes; put output README
			git -c core.attributesFile=~/attributes -c filter.f.clean='echo readme' add README`,
		"stashed":    `put work README; git stash -q`,
		"deleted":    `rm README`,
		"mode":       `chmod +x README`,
		"ignored":    `put data build/out`,
		"staged":     `put new file; git add file; rm file`,
		"reset away": `git commit -q --allow-empty -m lost; git reset -q --hard HEAD~`,
		"held":       `put {} .claude/settings.local.json`,
		"submodule":  `put work lib/file`,
	}, func(t *testing.T, u *bed.User, work string) {
		p := repository(u, "", `put build .gitignore; put {} .claude/settings.json; mkdir lib
			git update-index --add --cacheinfo "160000,$(printf %040d 1),lib"`)
		once(on(p, "task"), work).OK().Has("is on the branch task").Lacks(removed)
		if !u.Exists(place(p, "task/.git")) {
			t.Error("the worktree is gone")
		}
	})
}

func TestAWorktreeStaysWhileItIsNeeded(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", `put {} .claude/settings.json`)
		inMain, first := start(p), start(on(p, "task"))
		other := start(u.Project("other", runs.Offline).With("--dir", place(p, "task")))
		first.stop().Lacks(removed)
		other.run(`cat README`).Prints("readme")
		other.stop().Lacks(removed)

		last := start(on(p, "task"))
		inMain.stop()
		host(p, `ls -A .claude`).Prints("settings.json") // the other run needs no mount point here
		id := once(on(p, "task").With("--review"), `echo "$SBX_ID"; put work file`).OK().Lacks(removed).Out()
		last.stop().Lacks(removed)
		u.Sbxctl("discard", id).OK()
		dir := place(p, "task")
		id = once(p.With("--review", "--write", dir), `echo "$SBX_ID"; put work "$1/file"`, dir).OK().Out()
		on(p, "task").Start("true").OK().Lacks(removed)
		u.Sbxctl("discard", id).OK()
		on(p, "task").With("--review").Start("true").OK().Has(removed)
		u.Sbxctl("wait", on(p, "task").With("--review").Detach("true")).OK().Has(removed)
		runs.Ends(t, u, on(p, "forgotten").With("--review").Detach("true"), 0, "exit")
		on(p, "task").Start("true").OK().Has(place(p, "forgotten"))
		nothingIsLeft(t, p)

		host(p, `git worktree add -q -b users "$1"`, place(p, "users")).OK()
		on(p, "users").Start("pwd").OK().Prints(place(p, "users")).Lacks(removed)
	})
}

func TestBranchesAreChosenAsGitWould(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := repository(u, "", "")
	host(p, `git clone -q . ~/origin; git -C ~/origin switch -qc theirs; (cd ~/origin; put theirs file; commit theirs)
		git remote add origin ~/origin; git fetch -q; git branch old; put newer README; commit newer`).OK()
	once(on(p, "theirs"), `cat file; git rev-parse --abbrev-ref @{u}`).OK().Prints("theirs\norigin/theirs").Has(removed)
	once(on(p, "old"), `cat README`).OK().Prints("readme").Has(removed)
	for branch, why := range map[string]string{
		"main": "is checked out in " + p.Dir, "old/er": "cannot have both", "-f": "cannot be the name",
		"../up": "cannot be the name", "two words": "cannot be the name", "HEAD": "cannot be the name",
		"": "cannot be empty",
	} {
		on(p, branch).Start("true").Exits(125).Has(why)
	}
	host(p, `git branch -qd old`).OK() // it was the user's, so it has stayed
	nothingIsLeft(t, p)

	once(on(p, "a/b"), `git switch -qc renamed`).OK().Has("merge renamed")
	on(p, "a/b").Start("git", "branch", "--show-current").OK().Prints("renamed")
	on(p, "a-b").Start("true").Exits(125).Has("the worktree of another branch")
	host(p, `rm -r "$1"`, place(p, "a-b")).OK()
	followHint(t, u, on(p, "renamed").Start("true").Exits(125), "hint: run ").OK()
	on(p, "renamed").Start("true").OK()
}

func TestAPartialCloneSaysHowToGetItsWorktree(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := repository(u, "", `commit old; git branch old; put newer README; git config uploadpack.allowFilter true`)
	host(p, `mv "$PWD" ~/origin; git clone -q --filter=blob:none "file://$HOME/origin" "$1"; cd "$1"
		git branch -q --unset-upstream`, p.Dir).OK()
	run := on(p, "old").Start("true").Exits(125)
	nothingIsLeft(t, p)
	followHint(t, u, run, "fetch the files: ").OK()
	on(p, "old").Start("cat", "README").OK().Prints("readme")
}

func TestARefusedStartLeavesNothing(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", `put {} .claude/settings.json`)
		on(p, "task").With("--read", "missing").Start("true").Exits(125).Has("missing")
		nothingIsLeft(t, p)
		p.SetPolicy(`network { allow = ["example.test"] }`)
		on(p, "task").With("--publish", "1:3000").Start("true").Exits(125) // the backend cannot listen there
		nothingIsLeft(t, p)

		p.SetPolicy(runs.Offline)
		ceiling := `ceiling %[1]q {
			users = [%[1]q]
			filesystem { within = [%q] }
		}`
		bed.AdminPolicy(t, u.Name+".hcl", fmt.Sprintf(ceiling, u.Name, p.Dir))
		on(p, "task").Start("true").Exits(125).Has("allows writes only under")
		p.With("--dir", u.Mkdir("src/clone")).Start("true").Exits(125).Has("allows writes only under")
		nothingIsLeft(t, p)
		bed.AdminPolicy(t, u.Name+".hcl", fmt.Sprintf(ceiling, u.Name, "~/src"))
		on(p, "task").Start("true").OK().Has(removed)
		p.With("--dir", u.Path("src/clone")).Start("true").OK()
		onTrial := strings.Replace(ceiling, "users", "enforce = false\nusers", 1)
		bed.AdminPolicy(t, u.Name+".hcl", fmt.Sprintf(onTrial, u.Name, "~/src"))
		on(p, "task").Start("true").OK().Has(removed)
	})
}

func TestTheBusTakesAWorktreeAndADirectory(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := repository(u, "", "")
	call := func(script string, options ...string) bed.Result {
		return u.Sh(`set -o pipefail; busctl -- call io.sbx.Manager1 /io/sbx/Manager1 io.sbx.Manager1 Start \
			'sasa{sv}' shop 3 sh -c "$@" | cut -d '"' -f 2`, append([]string{script}, options...)...)
	}
	u.Sbxctl("wait", call("test -f README", "1", "worktree", "s", "idle").OK().Out()).OK()
	nothingIsLeft(t, p)
	p.SetPolicy(`network { allow = ["example.test"] }`)
	call("true", "2", "worktree", "s", "refused", "publish", "as", "1", "1:3000").Fails()
	nothingIsLeft(t, p)
	u.Sbxctl("wait", call("pwd > where", "1", "dir", "s", u.Mkdir("clone")).OK().Out()).OK()
	u.Sh(`cat clone/where`).Prints(u.Path("clone"))
}
