//go:build system

package review_test

import (
	"testing"

	"sbx/tests/bed"
)

// withOrigin returns a repository whose remote is a folder that the sandbox may write.
func withOrigin(u *bed.User, script string) *bed.Project {
	u.Sh(`git init -q --bare origin.git`).OK()
	p := repository(u, "demo", `filesystem { write = ["~/origin.git"] }`, script)
	p.Outside(`git remote add origin ~/origin.git`).OK()
	return p
}

func TestEverydayGitWorks(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := withOrigin(u, "mkdir .vscode; echo one > .vscode/settings.json; echo use > .envrc")
		p.Sh(`git checkout -qb topic; echo two > .vscode/settings.json; git commit -qam two
			git checkout -q main; grep -q one .vscode/settings.json
			echo more >> README; git stash -q; git stash pop -q; git commit -qam more
			git checkout -q topic; git rebase -q main; grep -q two .vscode/settings.json; git branch -m feature
			git worktree add -q side main; git worktree add -q gone -b gone; git worktree remove gone
			git push -qu origin feature; git rev-parse --abbrev-ref @{u}
			git remote add mine ~/origin.git; git push -qu mine main; git config alias.st '!evil'
			git status --porcelain`).Prints("origin/feature\n?? side/").
			Has("held back changes to .git/config, because").Lacks("left in place")
		p.Outside(`git rev-parse --abbrev-ref @{u}; git remote; git -C side branch --show-current
			! git config --get-regexp 'alias|branch.main'`).Prints("origin/feature\norigin\nmain")

		// The copy keeps the sandbox's keys, and gets the host's.
		p.Outside(`git remote add later /later`).OK()
		p.Sh(`git remote | xargs; git worktree remove side`).Prints("later mine origin").Lacks("held")
		u.Sbxctl("diff", "demo").OK().Has("!evil").Lacks("# -[remote", "CONFLICT")
		u.Sbxctl("apply", "demo", ".git/config").OK()
		p.Outside(`git remote | xargs`).Prints("later mine origin")
	})
}

func TestAnUpstreamAloneIsNotHeld(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := withOrigin(u, "")
		p.Sh(`git push -qu origin main`).OK().Lacks("held")
		p.Outside(`git rev-parse --abbrev-ref @{u}`).Prints("origin/main")
		p.With("--review").Sh(`git checkout -qb topic; git push -qu origin topic`).OK()
		u.Sbxctl("apply", "demo").OK().Lacks("still held")
		p.Outside(`git rev-parse --abbrev-ref @{u}; git -C ~/origin.git branch --list topic`).
			Prints("origin/topic\n  topic")
	})
}

func TestPlantedGitCodeDoesNotRunOnTheHost(t *testing.T) {
	t.Parallel()
	const nested = `nest() { git init -q "$1"; git -C "$1" commit -q --allow-empty -m x; }; `
	for name, attack := range map[string]struct{ script, probe string }{
		"config":    {`plant .git/config`, "."},
		"renamed":   {`mv .git old 2> /dev/null || exit 0; cp -rL old .git; plant .git/config`, "."},
		"commondir": {`mkdir x; cp -rL .git/{objects,refs,config} x; plant x/config; echo ../x > .git/commondir`, "."},
		"gitlink":   {`nest a/b/c/s; git add a 2> /dev/null; plant a/b/c/s/.git/config`, "."},
		"untracked": {`nest a/b/c/s; plant a/b/c/s/.git/config; chmod 111 a/b`, "a/b/c/s"},
		"gitfile": {`nest s; t=$(mktemp -d); mv s/.git "$t"/x; mv "$t"/x x
			echo gitdir: ../x > s/.git; plant x/config`, "s"},
		"bare": {`nest s; mv s/.git x; git config -f x/config core.worktree ..; plant x/config`, "x"},
		"worktree": {`git worktree add -q w; mkdir x; cp -rL .git/{objects,refs,config} x
			plant x/config; echo ../../../x > .git/worktrees/w/commondir`, "w"},
		"existing":  {`plant lib/.git/config`, "lib"},
		"submodule": {`plant .git/modules/sub/config`, "."},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed.EachBackend(t, func(t *testing.T, u *bed.User) {
				const setup = nested + `echo /lib > .gitignore; nest lib
					git -c protocol.file.allow=always submodule -q add ./lib sub`
				probe := `cd "$1"; git status > /dev/null 2>&1 || true; test -e ~/ran`
				p := repository(u, "demo", "", setup)
				p.With("--review").Sh(plant + nested + attack.script)
				u.Sbxctl("apply", "demo").OK()
				p.Outside(probe, attack.probe).Fails()

				p = repository(u, "live", "", setup)
				p.Sh(plant + nested + attack.script).OK()
				p.Outside(probe, attack.probe).Fails()

				p = repository(u, "control", "", setup)
				p.Outside(plant + nested + attack.script).OK()
				p.Outside(probe, attack.probe).OK()
			})
		})
	}
}

func TestAPlainNewRepositoryIsLeftAlone(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "demo", "", "")
		p.Sh(`git clone -q . copy; git -c protocol.file.allow=always submodule -q add ./copy sub`).OK().
			Has("held back changes to .git/config, because").Lacks("left in place") // it has the submodule's URL
		p.Outside(`git -C copy remote; git -C sub remote`).Prints("origin\norigin")
	})
}

func TestARepositoryMadeOfOlderFilesIsReported(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "demo", "", "")
		p.Sh(plant + `mkdir -p x/{objects,refs}; plant x/config`).OK().Lacks("x/config")
		p.Sh(`mkdir s; mv x s/.git; cp .git/HEAD s/.git`).OK().Has("left in place", "s/.git/config")
	})
}

func TestFilesOfAnEarlierRunAreNotPutToUse(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "demo", "", "rm -r .git/hooks")
		p.Sh(plant + `mkdir -p .git/a .git/b/x/{objects,refs}; echo evil > .git/a/pre-commit
			plant .git/b/x/config; cp .git/HEAD .git/b/x`).OK()
		p.Sh(`mv .git/a .git/hooks; mv .git/b .git/modules`).OK().
			Has("held back changes to .git/hooks/pre-commit, .git/modules/x/config")
		absent(t, u, p.Path(".git/hooks/pre-commit"))
		runsNothing(p, ".git/modules/x/config")

		p = repository(u, "layered", "", "").With("--review")
		p.Sh(plant + `mkdir -p .git/modules/x; plant .git/modules/x/config`).OK()
		u.Sbxctl("apply", p.Name).OK()
		p.Sh(`mkdir .git/modules/x/{objects,refs}; cp .git/HEAD .git/modules/x`).OK()
		u.Sbxctl("apply", p.Name).OK().Has("still held", ".git/modules/x")
		absent(t, u, p.Path(".git/modules/x/HEAD"))
	})
}

func TestAnIndexThatLeadsOutOfTheProjectIsHeld(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		const forge = `git update-index --add --cacheinfo "160000,$(git rev-parse HEAD),zz/other"
			perl -pi -e 's,zz/other,../other,' .git/index`
		p := repository(u, "demo", "", "")
		p.With("--review").Sh(forge).OK()
		u.Sbxctl("apply", "demo").OK().Has("still held", ".git/index")
		p.Outside(`git ls-files`).Prints("README")
		p.Sh(forge).OK().Has("held back changes to .git/index")
		absent(t, u, p.Path(".git/index"))
	})
}

func TestTheGitFolderOfALinkedWorktreeIsProtected(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		main := repository(u, "main", "", "")
		p := u.Project("demo", offline)
		main.Outside(`git worktree add -q "$1"; git worktree add -q ../other`, p.Dir).OK()
		p.Sh(plant+`git commit -q --allow-empty -m second; plant "$1/config"; echo evil > "$1/hooks/post-commit"
			git worktree prune || true
			for file in .git "$1/worktrees/demo/commondir"; do if echo x > "$file"; then exit 1; fi; done`,
			main.Path(".git")).OK()
		main.Outside(`git status -s; git log --format=%s -1 demo; git -C ../other branch --show-current`).
			Prints("second\nother")
		absent(t, u, "ran", main.Path(".git/hooks/post-commit"))
	})
}

func TestABrokenConfigurationNeverLeavesItsHooksUnprotected(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "demo", "", "mkdir hooks; touch hooks/README; git config core.hooksPath hooks")
		const attack = `touch ran; echo evil > hooks/pre-commit`
		p.Outside(`echo '[broken' >> .git/config`).OK()
		p.Sh(attack).Exits(125).Has(".git/config", "syntax error")
		absent(t, u, p.Path("ran"), p.Path("hooks/pre-commit"))

		// git accepts a NUL in a comment.
		p.Outside(`sed -i '$d' .git/config; printf '# \0\n' >> .git/config; git config core.hooksPath`).Prints("hooks")
		p.Sh(attack).OK().Has("held", "hooks/pre-commit")
		p.Outside(`ls ran hooks`).OK().Lacks("pre-commit")
	})
}
