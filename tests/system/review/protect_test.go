//go:build system

package review_test

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"sbx/internal/workspace/rules"
	"sbx/tests/bed"
)

// examples returns a file for each name that a pattern of rules.DefaultProtect stands for.
func examples(u *bed.User, pattern string) []string {
	names := strings.Fields(u.Sh(`set -f; echo ` + pattern).OK().Out())
	for i, name := range names {
		names[i] = strings.ReplaceAll(name, "*", "local")
		if name == "mise/conf.d" || !strings.Contains(name[1:], ".") && name != ".envrc" {
			names[i] += "/file"
		}
	}
	return names
}

func TestChangesToWhatTheHostRunsAreHeld(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "demo", "", "")
		files := append(examples(u, strings.Join(rules.DefaultProtect, " ")), ".git/hooks/pre-commit")
		for _, name := range files {
			p.Write(name, "old\n")
		}
		p.Sh(`git status --porcelain`).Prints(p.Outside(`git status --porcelain`).Out()).Lacks("held")
		p.Sh(`for file; do echo new > "$file"; done; echo new > README`, files...).OK().
			Has("held back", ".aider.conf.yml", "sbxctl diff", "sbxctl apply")
		p.Outside(`cat README; cat "$@" | uniq`, files...).Prints("new\nold")
		// The next run has the private copies of the folders, and the host's single files.
		p.Sh(`grep -l new "$@" | xargs`, files...).Lacks("held").
			Prints(p.Outside(`printf '%s\n' "$@" | grep -E '/(file|pre-commit)$' | xargs`, files...).Out())

		diff := u.Sbxctl("diff", "demo").OK().Has("# PROTECTED: .envrc", "+new", "# +++ b/.git/hooks/pre-commit")
		for _, name := range files {
			diff.Has("+++ b/" + name + "\n")
		}
		u.Sbxctl("apply", "demo").OK().Has("only if you name it")
		u.Sbxctl("apply", "demo", ".", ".git").OK()
		p.Outside(`cat "$@" | uniq`, files...).Prints("old")
		u.Sbxctl("apply", "demo", ".envrc", ".vscode").OK()
		p.Outside(`cat .envrc .vscode/file .idea/file`).Prints("new\nnew\nold")
		u.Sbxctl("discard", "demo").OK().Has(".agents")
		p.Sh(`cat .envrc .idea/file .mcp.json`).Prints("new\nold\nold")
		u.Sbxctl("diff", "demo").Prints("").Has("nothing is held")
	})
}

func TestCopiesFollowTheHostAndKeepWhatThatReplaces(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", offline)
		p.Outside(`mkdir .vscode; cd .vscode; echo old | tee both user gone dropped > ../.envrc`).OK()
		p.Sh(`echo agent > .vscode/both; rm .vscode/dropped`).OK().Has(".vscode/both, .vscode/dropped")
		p.Outside(`cd .vscode; echo user | tee both user added > ../.envrc; rm gone`).OK()
		u.Sbxctl("apply", "demo", ".vscode").Exits(1).Has("1 conflict", ".vscode/both")
		p.Outside(`cat .vscode/both .vscode/dropped`).Prints("user\nold")

		next := p.Sh(`grep . .envrc .vscode/*`).
			Prints(".envrc:user\n.vscode/added:user\n.vscode/both:user\n.vscode/user:user")
		shelved := u.Sh(`find ~/.local/state/sbx/projects/*/review/replaced -type f`).Out()
		next.Has("has replaced the one that was held", shelved)
		same(t, "the sandbox's version", u.Read(shelved), "agent\n")
		u.Sbxctl("apply", "demo", ".vscode").OK()
		p.Outside(`grep . .vscode/*`).Prints(".vscode/added:user\n.vscode/both:user\n.vscode/user:user")
	})
}

func TestProtectAndUnprotectFollowThePolicy(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", offline+`filesystem {
			protect   = ["ci/jobs/Makefile", "**/*.mk", "tools/run"]
			unprotect = [".vscode", ".claude/commands"]
		}`)
		held := []string{"ci/jobs/Makefile", "a/b/c/x.mk", ".claude/settings.json"}
		live := []string{".vscode/x", ".claude/commands/x"}
		for _, name := range append(held, live...) {
			p.Write(name, "old\n")
		}
		p.Sh(`for file; do echo new > "$file"; done
			perl -e 'for (qw(ci ci/jobs a/b .claude)) { die $_ if rename $_, "moved" }'
			mkdir other; echo new | tee other/run > a/new.mk; ln -s other tools`, append(held, live...)...).
			OK().Has("held back", "a/new.mk", "tools").Has(held...)
		p.Outside(`cat "$@" | uniq`, held...).Prints("old")
		p.Outside(`cat "$@" | uniq`, live...).Prints("new")
		absent(t, u, p.Path("a/new.mk"), p.Path("tools/run"))
	})
}

func TestWhatAProtectedPathLeadsToIsProtected(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "demo", "", `mkdir scripts hooks editor
			echo '#old' | tee scripts/check hooks/pre-push editor/tasks.json > shared.ini
			ln -s ../../scripts/check .git/hooks/pre-commit; ln -s editor .vscode
			git config core.hooksPath hooks; git config include.path ../shared.ini`)
		files := []string{"scripts/check", "hooks/pre-push", ".vscode/tasks.json", "shared.ini"}
		p.Sh(`for file; do echo '#new' > "$file"; done; cat "$@" | uniq; ! rm .vscode`, files...).Prints("#new")
		p.Outside(`cat "$@" | uniq`, files...).Prints("#old")
	})
}

func TestANewProtectedFileIsSetAsideAndComesBack(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "demo", "", "")
		p.Sh(`touch .envrc; mkdir .codex .idea; touch .idea/x`).OK().Lacks("held")
		p.Outside(`rm -r .envrc .codex .idea`).OK()

		p.Sh(`(umask 777; echo one > .mcp.json); mkdir -p .vscode/a; echo task > .vscode/a/tasks.json
			chmod 0 .vscode/a`).OK().Has("held back changes to .mcp.json, .vscode/a/tasks.json")
		absent(t, u, p.Path(".mcp.json"), p.Path(".vscode/a"))
		p.Outside(`git status --porcelain`).Prints("")
		p.Sh(`chmod 755 .vscode/a; cat .vscode/a/tasks.json; echo two > .mcp.json`).
			Prints("task").Has("a newer version of .mcp.json has replaced")
		u.Sh(`find .local/state/sbx/projects/*/review/replaced -name .mcp.json -exec chmod 600 {} \; -exec cat {} +`).
			Has("one")
		u.Sbxctl("apply", "demo", ".mcp.json").OK()
		p.Outside(`cat .mcp.json`).Prints("two")
		u.Sbxctl("discard", "demo").OK()
		p.Outside(`ls -A`).Prints(".git\n.mcp.json\nREADME")
	})
}

func TestNoRunLeavesAWayInForTheNext(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "demo", "", "mkdir .claude; touch .claude/x")
		p.Sh(`touch second; ln second .envrc; ln -s .mcp.json .env.planted; ln -s .env.loop .env.loop
			git init -q s; ln s/.git/config third; chmod 0 .git/hooks "$(dirname "$(readlink .git/config)")"
			cd .claude; for _ in {1..30}; do mkdir "$1"; cd "$1"; done; echo deep > file`,
			strings.Repeat("x", 200)).OK()
		u.Sbxctl("discard", "demo").OK()
		p.Sh(`echo evil | tee second > .mcp.json; echo '[core] fsmonitor = evil' >> third
			git status > /dev/null; ls -I worktrees .claude`).Prints("x")
		absent(t, u, p.Path(".envrc"), p.Path(".mcp.json"))
		runsNothing(p, "s/.git/config")
		p.Outside(`git config --file third core.fsmonitor; git -C s config --local core.bare`).Prints("evil\nfalse")
	})
}

func TestADiffThatNobodyReadsDoesNotBlockAStart(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := repository(u, "demo", "", "mkdir .vscode; touch .vscode/x")
	p.Sh(`seq 200000 > .vscode/x`).OK()
	bed.Begin(t, u.Command("sh", "-c", `sbxctl diff demo | { head -n 1; sleep 600; }`)).WaitFor("PROTECTED")
	p.Sh(`tail -n 1 .vscode/x`).Prints("200000")
}

func TestWhatGitRunsIsHeldAtOnceAndTheRestAtTheEnd(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "demo", "", "")
		id := p.Detach("sleep", "600")
		p.Outside(`ls -A; git status --porcelain --ignored`).Prints(".git\nREADME")
		p.Outside(`echo "the user's" > .mcp.json`).OK()
		inside(u, id, `mkdir .claude; echo allow > .claude/settings.json; echo .. > .git/commondir`).OK()
		bed.Eventually(t, "commondir to be removed", func() bool { return !u.Exists(p.Path(".git/commondir")) })
		inside(u, id, `echo more >> .claude/settings.json; cat .claude/settings.json`).Prints("allow\nmore")
		p.Outside(`cat .mcp.json .claude/settings.json`).Prints("the user's\nallow\nmore")

		stop := u.Sbxctl("stop", id).OK().Has("held back", ".claude/settings.json", ".git/commondir")
		absent(t, u, p.Path(".claude"))
		if u.Backend == bed.Rootless {
			stop.Has(".mcp.json", "cannot tell whether you or the sandbox")
			u.Sbxctl("apply", id, ".mcp.json").OK()
		} else {
			stop.Lacks(".mcp.json")
		}
		p.Outside(`cat .mcp.json`).Prints("the user's")
		p.Sh(`cat .claude/settings.json`).Prints("allow\nmore")
	})
}

func supervisorOf(t *testing.T, u *bed.User, id string) int {
	var shown struct{ PID int }
	u.Sbxctl("show", "--json", id).OK().JSON(&shown)
	status, err := os.ReadFile("/proc/" + strconv.Itoa(shown.PID) + "/status")
	bed.Check(t, err)
	_, parent, _ := strings.Cut(string(status), "PPid:")
	supervisor, err := strconv.Atoi(strings.Fields(parent)[0])
	bed.Check(t, err)
	u.Sh(`cat /proc/$1/comm`, strconv.Itoa(supervisor)).Prints("sbx-supervisor")
	return supervisor
}

func TestTheRunOfAKilledSupervisorIsFinishedLater(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "demo", "", "mkdir -p a/b/c/{d,e}")
		id := p.Detach("sleep", "600")
		inside(u, id, plant+`echo planted > .envrc; git init -q a/b/c/d; plant a/b/c/d/.git/config`).OK()
		bed.Eventually(t, "the writes to be recorded", func() bool {
			return strings.Contains(u.Sbxctl("diff", id).Stdout, "fsmonitor")
		})
		supervisor := supervisorOf(t, u, id)
		bed.Check(t, syscall.Kill(supervisor, syscall.SIGKILL))
		bed.Eventually(t, "the end", func() bool { return !strings.Contains(u.Sbxctl("list").Stdout, id) })

		// Nothing tells these from writes that the sandbox made just before the kill.
		p.Outside(plant + `echo later > .mcp.json; git init -q a/b/c/e; plant a/b/c/e/.git/config`).OK()
		p.Outside(`cat .envrc`).Prints("planted")
		u.Sbxctl("diff", id).OK().Has("held back changes to .envrc", "+planted", "fsmonitor",
			".mcp.json, a/b/c/e/.git/config changed during or after a run that was killed")
		absent(t, u, p.Path(".envrc"))
		runsNothing(p, "a/b/c/d/.git/config")
		p.Outside(`cat .mcp.json; grep -c fsmonitor a/b/c/e/.git/config`).Prints("later\n1")
	})
}

func TestManyRunsOfOneProjectShareTheCopies(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "demo", "", "mkdir .claude; touch .claude/0 .env")
		var runs []*bed.Process
		for i := range 8 {
			cmd := p.Command("sh", "-ec", `cat .env; echo x > .claude/$0`, strconv.Itoa(i+1))
			runs = append(runs, bed.Begin(t, cmd))
		}
		for _, run := range runs {
			run.Wait().OK().Lacks("cannot")
		}
		p.Sh(`ls -I worktrees .claude | xargs`).Prints("0 1 2 3 4 5 6 7 8")
		p.Outside(`ls .claude`).Prints("0")
	})
}
