//go:build system

package live_test

import (
	"strconv"
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// twoBranches leaves main checked out. The branch newer changes, adds and deletes protected files and folders.
const twoBranches = `put old .envrc .mcp.json .pre-commit-config.yaml .claude/{settings.json,gone} .husky/pre-commit
	put MODE=old .env.development; commit old; git switch -qc newer
	put new .mcp.json .pre-commit-config.yaml .claude/{settings.json,added} .vscode/tasks.json
	put MODE=new .env.development; git rm -qr .envrc .claude/gone .husky; commit new
	git switch -q main; put main code`

// isClean checks that neither side has a change that is not committed.
func isClean(p *bed.Project, box sandbox) {
	box.run(`git status --porcelain`).OK().Prints("")
	host(p, `git status --porcelain`).OK().Prints("")
}

func TestTheAgentsCommitKeepsWhatTheUserPulled(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put old .claude/{settings.json,gone} .husky/pre-commit")
		host(p, `git clone -q . ~/theirs; cd ~/theirs
			put new .claude/{settings.json,added} .husky/pre-commit; rm .claude/gone; commit new`).OK()
		box := start(p)
		host(p, `git pull -q ~/theirs`).OK()
		box.run(`put more README; git commit -qam work; git show --format= --name-only`).Prints("README")
		isClean(p, box)
	})
}

func TestACommitAfterASwitchKeepsTheBranchsProtectedFiles(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", twoBranches)
		once(p, `git switch -q newer; put more README; git commit -qam work`).OK().Has(".pre-commit-config.yaml")
		host(p, `git show --format= --name-only; git status --porcelain --ignored; cat .pre-commit-config.yaml`).
			Prints("README\nnew")
		absent(t, p, ".husky", ".envrc")
		nothingIsHeld(p)
	})
}

func TestResetSwitchAndRebaseWorkOnProtectedFiles(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", twoBranches)
		box := start(p)
		const read = `cat .mcp.json .env.development .claude/settings.json`
		edited := ".mcp.json .claude/settings.json"
		if u.Backend == bed.Systemd { // the rootless backend hides an edit that may be the user's secret
			edited += " .env.development"
		}
		for _, step := range []struct{ command, want string }{
			{`put edit ` + edited + `; git reset -q --hard`, "old\nMODE=old\nold"},
			{`git switch -q newer`, "new\nMODE=new\nnew"},
			{`git switch -q main`, "old\nMODE=old\nold"},
			{`git rebase -q newer`, "new\nMODE=new\nnew"},
			{`git reset -q --hard ORIG_HEAD`, "old\nMODE=old\nold"},
			{`put ours .mcp.json .claude/settings.json; commit ours
			  git rebase -q newer && exit 1; git rebase --abort`, "ours\nMODE=old\nours"},
		} {
			box.run(step.command+" > /dev/null\n"+read).OK().Has(step.want).Lacks("busy", "unable to")
			host(p, read).Prints(step.want)
			isClean(p, box)
		}
	})
}

func TestSwitchingBranchesAndBackOnTheHostLosesNothing(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", twoBranches)
		before := readTree(t, p.Dir, ".git")
		box := start(p)
		for _, branch := range []string{"newer", "main"} {
			host(p, `git switch -q "$1"`, branch).OK()
			isClean(p, box)
		}
		box.stop().Lacks("held", "staged")
		sameTree(t, "the project", readTree(t, p.Dir, ".git"), before)
		nothingIsHeld(p)
	})
}

func TestADeepRepositoryKeepsItsConfiguration(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put /a .gitignore")
		const deep = `cd a/b/c/d; `
		host(p, `git init -q a/b/c/d; `+deep+`put 1 code; commit one; git remote add origin .; git fetch -q
			git config core.pager mine; git config alias.mine '!true'; put mine .git/hooks/pre-push`).OK()
		box := start(p)
		host(p, deep+`git switch -qc users --track origin/main`).OK()
		box.run(deep + `git switch -qc agents --track origin/main`).OK()
		want := host(p, deep+`git config --local --list`).Has("core.pager=mine", "branch.users.remote").Out()
		box.run(deep + `git config core.fsmonitor planted`).OK() // the control
		box.stop()
		host(p, deep+`git config --local --list`).Prints(want).Has("branch.agents.remote")
		host(p, deep+`cat .git/hooks/pre-push`).Prints("mine")
	})
}

func TestPruneInsideKeepsAWorktreeThatTheUserAdds(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "")
		box := start(p)
		for _, name := range []string{"first", "second"} { // .git/worktrees is new only for the first
			host(p, `git worktree add -q "../$1"; cd "../$1"; put work staged; git add staged`, name).OK()
			box.run(`git worktree add -q own; rm -r own; git worktree prune; git branch -qD own`).OK()
			host(p, `git -C "../$1" status --porcelain`, name).Prints("A  staged")
		}
		host(p, `git worktree remove --force ../second`).OK()
		box.stop()
		host(p, `ls .git/worktrees; git worktree remove --force ../first`).OK().Prints("first")
	})
}

func TestGitsNewerFormatsWork(t *testing.T) {
	t.Parallel()
	for _, kind := range append(formats[1:],
		format{name: "index-v4", command: "git update-index --index-version 4"},
		format{name: "sparse-index", command: "git sparse-checkout set --sparse-index .claude .husky .vscode"},
		format{name: "worktree-config", command: "git config extensions.worktreeConfig 1; git config --worktree a.b c"},
	) {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			bed.EachBackend(t, func(t *testing.T, u *bed.User) {
				if kind.name == "reftable" && !hasReftable(u) {
					t.Skip("this version of git has no reftable")
				}
				u.Write(".gitconfig", gitconfig)
				p := u.Project("demo", runs.Offline)
				host(p, "git init -q "+kind.flags+"; put far away/file; "+twoBranches).OK()
				host(p, "commit main; "+kind.command).OK()
				once(p, `git switch -q newer; cat .env.development; put staged .claude/added; git add -u
					put unstaged .mcp.json .claude/settings.json
					git config --worktree core.fsmonitor planted`).
					OK().Prints("MODE=new").Lacks("cannot read", "cannot finish")
				host(p, `git status --porcelain; cat .mcp.json .claude/{added,settings.json}
					git config core.fsmonitor`).Prints("M  .claude/added\nnew\nstaged\nnew")
			})
		})
	}
}

func TestAnUnknownFormatIsReportedAndNothingIsDestroyed(t *testing.T) {
	t.Parallel()
	const setIndexVersion = `python3 -c '
import hashlib
data = bytearray(open(".git/index", "rb").read()[:-20])
data[7] = 9
open(".git/index", "wb").write(data + hashlib.sha1(data).digest())'`
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", twoBranches)
		host(p, `cp -a .git ~/good`).OK()
		for word, script := range map[string]string{
			"index":  setIndexVersion,
			"sha512": `git config core.repositoryFormatVersion 1; git config extensions.objectFormat sha512`,
		} {
			host(p, "rm -rf .git; cp -a ~/good .git; "+script).OK()
			before := readTree(t, p.Dir)
			p.Start("true").Has(word)
			sameTree(t, "the project", readTree(t, p.Dir), before)
		}
	})
}

func TestWhatIsStagedReachesTheHostUnlessThePolicyIsStrict(t *testing.T) {
	t.Parallel()
	names := []string{".envrc", ".claude/settings.json", ".mcp.json", ".vscode/tasks.json"}
	for name, policy := range map[string]string{
		"default": "",
		"preset":  `use = ["strict"]`,
		"protect": `filesystem { protect = [".envrc", ".claude", ".mcp.json", ".vscode"] }`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed.EachBackend(t, func(t *testing.T, u *bed.User) {
				p := repository(u, policy, "put old .envrc .claude/settings.json")
				box := start(p)
				box.run(`put agent "$@"; commit planted`, names...).OK()
				if policy != "" {
					host(p, `cat .envrc .claude/settings.json`).Prints("old\nold")
				}
				box.stop().Has(".envrc", ".claude/settings.json", ".mcp.json", ".vscode")
				want := "old\nold"
				if policy == "" {
					want = "agent\nagent\nagent\nagent"
				}
				host(p, `cat "$@"`, names...).Prints(want)
			})
		})
	}
}

func TestTheHostGetsGitsVersionOfAFileThatIsEditedAtOnce(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", twoBranches)
		// While the supervisor is suspended, it sees only the last version.
		client, id := runs.Begin(t, p, functions+`ready; until [ -e go ]; do sleep 0.02; done
			git switch -q newer; put unstaged .claude/settings.json; echo switched`)
		supervisor := u.Run("ps", "-o", "ppid=", strconv.Itoa(runs.Show(u, id).PID)).OK().Out()
		bed.Root(t).Sh(`grep -x sbx-supervisor "/proc/$1/comm"; kill -STOP "$1"`, supervisor).OK()
		host(p, `touch go`).OK()
		client.WaitFor("switched")
		bed.Root(t).Run("kill", "-CONT", supervisor).OK()
		client.Wait().OK().Has("held back changes to .claude/settings.json")
		host(p, `git status --porcelain; cat .claude/settings.json`).Prints("?? go\nnew")
	})
}

func TestAModeThatIsHeldDoesNotTakeGitsFileWithIt(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "commit bare; git branch bare; put tracked .envrc")
		host(p, `git switch -q bare`).OK()
		once(p, `git switch -q main; chmod +x .envrc`).OK().Has("held back changes to .envrc")
		host(p, `git status --porcelain; cat .envrc`).Prints("tracked")
	})
}

func TestADeletionThatIsNoLongerStagedStaysHeld(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put old .claude/{settings.json,agents/a.md}")
		box := start(p)
		box.run(`git rm -qr .claude/agents`).OK()
		absent(t, p, ".claude/agents")
		host(p, `git restore --staged .`).OK()
		box.stop().Has(".claude/agents")
		host(p, `cat .claude/agents/a.md`).Prints("old")
		u.Sbxctl("apply", p.Name, ".claude/agents/a.md").OK()
		absent(t, p, ".claude/agents/a.md")
	})
}

func TestAStashBringsBackTheUsersDeletion(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put old .claude/{a,b}.md")
		box := start(p)
		host(p, `rm .claude/a.md`).OK()
		box.run(`git stash -q`).OK()
		host(p, `cat .claude/a.md`).Prints("old")
		box.run(`git stash pop -q`).OK()
		absent(t, p, ".claude/a.md")
		box.stop().Lacks("held")
	})
}
