//go:build system

package live_test

import (
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

func TestWhatALinkInAProtectedFolderLeadsToIsProtected(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, `filesystem { protect = ["ci"] }`, `
			put old scripts/{plain,shallow,deep,strict,chained,inner} tools/run; mkdir -p .claude/a/b ci/a/b
			ln -s ../scripts/shallow .claude/shallow; ln -s ../../../scripts/deep .claude/a/b/deep
			ln -s ../../../scripts/strict ci/a/b/strict; ln -s ../../scripts/missing .claude/a/dangling
			ln -s chained scripts/hop; ln -s ../../scripts/hop .claude/a/chain
			ln -s ../../tools .claude/a/folder; ln -s ../scripts/inner tools/inner`)
		const plant = `put planted scripts/{plain,shallow,deep,strict,chained,inner,missing} tools/{run,new}`
		const search = `grep -Rsl planted .claude ci scripts/plain`
		once(p.With("--review"), plant).OK()
		u.Sbxctl("apply", p.Name).OK()
		host(p, search).Prints("scripts/plain")
		host(p, `git restore scripts/plain`).OK()
		once(p, plant).OK().Has("scripts/deep")
		host(p, search).Prints("scripts/plain")
	})
}

func TestANewLinkDoesNotLeadAProtectedNameToPlantedCode(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, `filesystem { protect = ["hooks.d/*.sh", "jobs/*/run.sh", "deep/**/*.mk"] }`,
			"put old jobs/a/run.sh deep/a/b/old.mk")
		const plant = `put planted plain/{a.sh,run.sh,x.mk,tasks.json,hooks/a.json}; ln -s plain ordinary
			ln -s plain hooks.d; ln -s ../plain jobs/b; ln -s ../../plain deep/a/c
			ln -s plain .vscode; ln -s plain .github; ln -s plain/a.sh .envrc`
		const search = `grep -sl planted ordinary/a.sh hooks.d/a.sh jobs/b/run.sh deep/a/c/x.mk .vscode/tasks.json \
			.github/hooks/a.json .envrc`
		once(p.With("--review"), plant).OK()
		u.Sbxctl("apply", p.Name).OK()
		host(p, search).Prints("ordinary/a.sh")
		host(p, `git clean -qfd`).OK()
		once(p, plant).OK().Has("hooks.d")
		host(p, search).Prints("ordinary/a.sh")
	})
}

// hooksAreHeld checks both a folder of hooks that exists at the start and one that does not.
func hooksAreHeld(t *testing.T, u *bed.User, configure string) {
	t.Helper()
	p := repository(u, "", "")
	host(p, configure).OK()
	const plant = `put 'touch ~/ran' tools/hooks/pre-commit; chmod +x tools/hooks/pre-commit`
	const runsHook = `git commit -q --allow-empty -m next; rm ~/ran`
	host(p, plant+"; "+runsHook+"; rm -r tools").OK() // the control
	for _, before := range []string{"true", "put old tools/hooks/README"} {
		host(p, before).OK()
		once(p, plant).OK().Has("tools/hooks")
		host(p, runsHook).Fails().Has("No such file")
		u.Sbxctl("discard", p.Name).OK()
	}
}

const hooksPath = `hooks() { git config --file "$1" core.hooksPath tools/hooks; }; `

func TestHooksAreHeldWhereverHooksPathIsSet(t *testing.T) {
	t.Parallel()
	for name, configure := range map[string]string{
		"local":    `hooks .git/config`,
		"worktree": `git config extensions.worktreeConfig true; hooks .git/config.worktree`,
		"global":   `hooks ~/.gitconfig`,
		"xdg":      `mkdir -p ~/.config/git; hooks ~/.config/git/config`,
		"included": `git config --global include.path a; git config -f ~/a includeIf.gitdir:~/src/.path b; hooks ~/b`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed.EachBackend(t, func(t *testing.T, u *bed.User) { hooksAreHeld(t, u, hooksPath+configure) })
		})
	}
}

// This test runs alone, because it changes git's configuration for the whole box.
func TestHooksAreHeldIfTheSystemSetsHooksPath(t *testing.T) {
	root := bed.Root(t)
	root.Sh(hooksPath + `hooks /etc/gitconfig`).OK()
	t.Cleanup(func() { root.Sh(`git config --system --unset core.hooksPath`).OK() })
	bed.EachBackendInTurn(t, func(t *testing.T, u *bed.User) { hooksAreHeld(t, u, "true") })
}

func TestTheHostRunsNoCommandFromTheSandboxsRebase(t *testing.T) {
	t.Parallel()
	const stopRebase = `cd "$1"; GIT_SEQUENCE_EDITOR="sed -i 1s/^pick/edit/" git rebase -qi HEAD~2
		printf '%s touch ~/ran\n' exec x $'\t exec' >> "$(git rev-parse --git-path rebase-merge/git-rebase-todo)"`
	const finish = `cd "$1"; git rebase --continue; git log --format=%s -2 | xargs; ! test -e ~/ran`
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", `printf '/a\n/linked\n' > .gitignore; commit 1; put 2 code; commit 2; put 3 code`)
		host(p, `git clone -q . a/b/c/nested; git worktree add -q linked`).OK()
		host(p, stopRebase, ".").OK()
		host(p, finish, ".").Fails() // the control
		u.Sh(`rm ran`).OK()
		for _, dir := range []string{".", "linked", "a/b/c/nested"} {
			once(p, stopRebase, dir).OK().Has("git-rebase-todo")
			host(p, finish, dir).OK().Has("first 2")
		}
	})
}

func TestRebaseRunsTheCommandsOfTheSideThatStartedIt(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", `commit 1; put 2 code; commit 2; put 3 code`)
		host(p, `git rebase -q --exec 'test -e ~/go && echo users' HEAD~2`).Fails()
		p.Start("true").OK()
		host(p, `touch ~/go; git rebase --continue`).OK().Prints("users")
		// While the first command waits, sbx has seen the list of the remaining ones.
		client, id := runs.Begin(t, p, `git rebase -q HEAD~2 \
			--exec 'echo "$SBX_ID is ready"; until [ -e go ]; do sleep 0.02; done; echo agents >> log'`)
		sandbox{u, id}.run(`touch go`).OK()
		client.Wait().OK()
		host(p, `cat log`).Prints("agents\nagents")
	})
}

func TestHooksOfAgentsAndOfLefthookAreHeld(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put old .github/workflows/ci.yml")
		const names = `.github/hooks/a.json {,.,.config/}lefthook{,-local}.{yml,yaml,toml,json} .github/README`
		for _, before := range []string{"true", "put old " + names} {
			host(p, before).OK()
			once(p, "put planted "+names).OK()
			host(p, "grep -sl planted "+names).Prints(".github/README")
			u.Sbxctl("discard", p.Name).OK()
		}
	})
}

func TestAWriteThroughAnotherHardLinkIsHeld(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put old plain .envrc; mkdir node_modules")
		box := start(p)
		box.run(`ln plain .envrc node_modules`).OK()
		box.run(`echo planted | tee node_modules/{plain,.envrc}`).OK()
		p.Start("true").OK() // which must not take what it finds for the user's
		box.stop().Has("held back changes to .envrc")
		host(p, `cat plain .envrc`).Prints("planted\nold")
	})
}
