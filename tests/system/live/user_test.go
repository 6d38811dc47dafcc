//go:build system

package live_test

import (
	"regexp"
	"strconv"
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// keeps ends the run, and checks that the user still has their unstaged version of a file. The rootless backend cannot
// tell who wrote it, so it sets the file aside and names it.
func keeps(p *bed.Project, box sandbox, name, text string) {
	stopped := box.stop()
	if p.User.Backend == bed.Rootless {
		stopped.Has(name)
		p.User.Sbxctl("apply", box.id, name).OK()
	} else {
		stopped.Lacks(name)
	}
	nothingIsHeld(p)
	p.User.Sbxctl("discard", box.id)
	host(p, `cat "$1"`, name).Prints(text)
}

func TestAProtectedFileThatTheUserCreatesStays(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "")
		box := start(p)
		host(p, `put mine .envrc`).OK()
		box.run(`cat .envrc`).Prints("mine")
		host(p, `cat .envrc; git status --porcelain`).Prints("mine\n?? .envrc")
		keeps(p, box, ".envrc", "mine")
	})
}

func TestAProtectedFileThatTheUserPullsStays(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "")
		host(p, `git clone -q . ~/theirs; cd ~/theirs; put theirs .pre-commit-config.yaml .idea/x; commit add`).OK()
		box := start(p)
		host(p, `git pull -q ~/theirs`).OK()
		box.sync()
		host(p, `put more README; git commit -qam work; git show --format= --name-only`).Prints("README")
		stopped := box.stop().Lacks("held")
		if u.Backend == bed.Systemd { // the rootless backend flags what the sandbox may have committed
			stopped.Lacks(".pre-commit-config.yaml", ".idea")
		}
		u.Sbxctl("discard", box.id)
		host(p, `git status --porcelain; cat .pre-commit-config.yaml .idea/x`).Prints("theirs\ntheirs")
	})
}

func TestSavingAProtectedFileWithVimKeepsIt(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put old .envrc")
		box := start(p)
		host(p, `vim mine .envrc`).OK()
		box.run(`cat .envrc`).Prints("mine")
		keeps(p, box, ".envrc", "mine")
	})
}

func TestTheSandboxSeesTheUsersSavesInAPrivateCopy(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put old .claude/{edited,saved,gone}")
		// The main command waits, because exec would bring the copy up to date by itself.
		client, _ := runs.Begin(t, p, `ready; until [ -e .claude/a/b/new ] && [ ! -e .claude/gone ] &&
			grep -q mine .claude/edited && grep -q mine .claude/saved; do sleep 0.02; done; echo seen`)
		host(p, `put mine .claude/{edited,a/b/new}; vim mine .claude/saved; rm .claude/gone`).OK()
		client.WaitFor("seen").Wait().OK()
		nothingIsHeld(p)
		host(p, `grep -rh . .claude`).Prints("mine\nmine\nmine")
	})
}

func TestTheEndOfARunRestoresTheUsersUnstagedVersion(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put old .envrc .mcp.json opencode.json")
		host(p, `put mine .envrc .mcp.json opencode.json lefthook.yml`).OK()
		once(p, `put agent .envrc; rm .mcp.json lefthook.yml`).OK().
			Has(".envrc", ".mcp.json", "lefthook.yml").Lacks("opencode.json")
		host(p, `cat .envrc .mcp.json opencode.json lefthook.yml`).Prints("mine\nmine\nmine\nmine")
	})
}

func TestStopNamesWhatIsHeldAndItsCommandsWork(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put old .claude/settings.json")
		box := start(p)
		box.run(`put agent .envrc .claude/settings.json`).OK()
		stopped := box.stop().Has(".envrc", ".claude/settings.json", "`sbxctl diff", "`sbxctl apply")
		for _, command := range regexp.MustCompile("`(sbxctl [^`]*)`").FindAllStringSubmatch(stopped.Stderr, -1) {
			host(p, command[1]).OK()
		}
		host(p, `cat .envrc .claude/settings.json`).Has("agent")
	})
}

func TestDiscardKeepsWhatItRemoves(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put old .mcp.json .claude/settings.json")
		once(p, `put new-file .envrc; put changed-file .mcp.json; put in-copy .claude/settings.json
			put new-folder .vscode/tasks.json; put new-hook .git/hooks/pre-push`).OK()
		u.Sbxctl("discard", p.Name).OK()
		nothingIsHeld(p)
		host(p, `git status --porcelain --ignored`).Prints("")
		var entries []struct{ Entry string }
		u.Sbxctl("trash", "list", "--json", p.Name).OK().JSON(&entries)
		u.Sbxctl("trash", "restore", p.Name, entries[0].Entry).OK()
		u.Sbxctl("diff", p.Name).OK().Has("new-file", "changed-file", "in-copy", "new-folder", "new-hook")
	})
}

func TestRecoveryTouchesNothingWrittenAfterTheRun(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put old .envrc .claude/settings.json; mkdir -p a/b/c")
		box := start(p)
		box.run(`put agent .envrc lefthook.yml .claude/settings.json`).OK()
		supervisor := u.Run("ps", "-o", "ppid=", strconv.Itoa(runs.Show(u, box.id).PID)).OK().Out()
		bed.Root(t).Sh(`grep -x sbx-supervisor "/proc/$1/comm"; kill -KILL "$1"`, supervisor).OK()
		bed.Eventually(t, "the end", func() bool { return len(runs.IDs(u)) == 0 })

		host(p, `put mine .envrc .mcp.json .vscode/tasks.json .claude/settings.json .git/hooks/pre-push
			git init -q a/b/c/d; git -C a/b/c/d config core.pager mine; put mine a/b/c/d/.git/hooks/pre-push`).OK()
		want := readTree(t, p.Dir, "index", ".sbx-keep")
		delete(want, "lefthook.yml") // the control: recovery does set the sandbox's file aside
		p.Start("true").OK()
		u.Sbxctl("diff", p.Name).OK().Has("lefthook.yml")
		u.Sbxctl("discard", p.Name).OK()
		sameTree(t, "the project", readTree(t, p.Dir, "index", ".sbx-keep"), want)
	})
}

func TestOneSandboxsWritesAreNotTheUsersToAnother(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put old .envrc .mcp.json .claude/settings.json")
		for _, order := range [][]int{{0, 1}, {1, 0}} {
			boxes := []sandbox{start(p)}
			boxes[0].run(`put first .envrc .mcp.json lefthook.yml .claude/settings.json`).OK()
			boxes = append(boxes, start(p)) // It finds the first one's files in place.
			boxes[1].run(`put second .envrc opencode.json .claude/new`).OK()
			boxes[0].run(`put first opencode.json .vscode/tasks.json`).OK()
			boxes[1].sync()
			for _, i := range order {
				boxes[i].stop()
			}
			host(p, `git status --porcelain --ignored`).Prints("")
			u.Sbxctl("diff", p.Name).OK().
				Has(".envrc", ".mcp.json", "lefthook.yml", "opencode.json", ".claude/new", ".vscode/tasks.json")
			u.Sbxctl("discard", p.Name).OK()
		}
	})
}

func TestAnotherProjectsSandboxHoldsItsOwnChanges(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put old .envrc")
		other := u.Project("other", runs.Offline).With("--write", p.Dir)
		box, visitor := start(p), start(other)
		visitor.run(`put visitor "$1"`, p.Path(".envrc")).OK()
		box.run(`cat .envrc`).Prints("visitor")
		visitor.stop().Has(".envrc")
		box.stop()
		host(p, `cat .envrc`).Prints("old")
	})
}

func TestWorktreesInAProtectedFolderAreNotCopied(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put copied .claude/settings.json; put .claude/worktrees .gitignore")
		host(p, `git worktree add -q .claude/worktrees/a; put bulk .claude/worktrees/a/bulk`).OK()
		const stored = `find ~/.local/state/sbx -path '*/review/*' -type f -exec grep -hx -e copied -e bulk {} +`
		box := start(p)
		box.run(`cat .claude/worktrees/a/bulk`).Prints("bulk")
		u.Sh(stored).Has("copied").Lacks("bulk")
		box.stop()
		u.Sh(stored).Lacks("bulk")
		host(p, `cat .claude/worktrees/a/bulk`).Prints("bulk")
	})
}

func TestAFileThatTheUserMakesProtectedDuringARunIsTheirs(t *testing.T) {
	t.Parallel()
	for name, protect := range map[string]string{
		"link":      `ln -s ../../scripts/pre-commit .git/hooks; ln -s ../../scripts/pre-push .git/hooks`,
		"folder":    `ln -s ../scripts .claude/skills`,
		"hooksPath": `git config core.hooksPath scripts`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed.EachBackend(t, func(t *testing.T, u *bed.User) {
				p := repository(u, "", "put old scripts/pre-push .claude/settings.json")
				box := start(p)
				host(p, "put mine scripts/pre-{commit,push}").OK()
				if u.Backend == bed.Rootless {
					box.sync() // Otherwise it cannot tell that the files were written before they were protected.
				}
				host(p, protect).OK()
				box.run(`put planted scripts/pre-push`).OK()
				box.stop().Has("held back changes to scripts/pre-push,")
				host(p, `cat scripts/pre-{commit,push}`).Prints("mine\nmine")
			})
		})
	}
}

func TestTheUsersFileThatIsHiddenAndProtectedIsNotLost(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, `filesystem { hide = [".envrc"] }`, "put .envrc .gitignore; put old .envrc")
		box := start(p)
		host(p, `mv .envrc .envrc~; sleep 0.02; put mine .envrc; rm .envrc~; put KEY=mine .gemini/.env`).OK()
		box.sync()
		stopped := box.stop()
		if u.Backend == bed.Rootless {
			host(p, regexp.MustCompile("install [^`]*").FindString(stopped.Has("set aside").Stderr)).OK()
		}
		host(p, `cat .envrc .gemini/.env`).Prints("mine\nKEY=mine")
	})
}

func TestTheUsersUntrackedFileIsKeptEvenIfGitOnceTrackedIt(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put old .envrc .claude/{kept,untracked,rewritten}")
		box := start(p)
		host(p, `git rm -q --cached .envrc .claude/untracked; git rm -q .claude/rewritten; git commit -qm untrack`).OK()
		box.sync()
		host(p, `put mine .claude/rewritten`).OK()
		box.run(`rm .envrc .claude/{untracked,rewritten}`).OK()
		host(p, `cat .claude/{untracked,rewritten}`).Prints("old\nmine")
		box.stop().Has("held back", ".envrc")
		host(p, `cat .envrc .claude/{untracked,rewritten}`).Prints("old\nold\nmine")
	})
}
