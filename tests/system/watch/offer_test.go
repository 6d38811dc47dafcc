//go:build system

package watch_test

import (
	"strings"
	"testing"

	"sbx/tests/bed"
)

const (
	question = "Apply these changes? [y/N"
	// husky does what husky's step of `npm install` does.
	husky = `#!/bin/sh -e
git config core.hooksPath .husky/_
mkdir -p .husky/_
echo '*' > .husky/_/.gitignore
echo 'own=$(dirname "$0")/../$(basename "$0"); [ ! -f "$own" ] || sh -e "$own"' > .husky/_/h
for hook in pre-commit pre-merge-commit prepare-commit-msg commit-msg post-commit applypatch-msg pre-applypatch \
	post-applypatch pre-rebase post-rewrite post-checkout post-merge pre-push pre-auto-gc; do
	printf '#!/bin/sh\n. "$(dirname "$0")/h"\n' > .husky/_/$hook
	chmod +x .husky/_/$hook
done
`
	editHook = "#!/bin/sh\necho 'echo edited' > .husky/pre-commit\n"
	ownHook  = "echo the hook ran\n"
)

// terminalTest gets the line that starts the project, to which it adds a command.
type terminalTest func(t *testing.T, p *bed.Project, term *bed.Terminal, start string)

// atTerminal runs a test in a repository that has a committed hook, and the script as ./agent.
func atTerminal(t *testing.T, script string, test terminalTest) {
	t.Helper()
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", `network { mode = "none" }`)
		p.Write("agent", script)
		p.Write(".husky/pre-commit", ownHook)
		p.Outside(`git init -q; git config user.name Ada; git config user.email ada@example.com
			git add -A; git commit -qm first`).OK()
		term := u.Terminal()
		term.Type("cd src/demo")
		test(t, p, term, "sbxctl start --backend "+u.Backend+" demo")
	})
}

func wantHook(t *testing.T, p *bed.Project, want string) {
	t.Helper()
	if got := p.Read(".husky/pre-commit"); got != want {
		t.Errorf("the host's hook is %q, want %q", got, want)
	}
}

func TestOneKeyGivesTheHostItsHooks(t *testing.T) {
	atTerminal(t, husky, func(t *testing.T, p *bed.Project, term *bed.Terminal, start string) {
		term.Type(start + ` ./agent; echo "status $((0))$?"`)
		screen := term.WaitFor(question + "/d]")
		if !strings.Contains(screen, ".husky/_/pre-push") || strings.Contains(screen, "= .husky/_") {
			t.Errorf("want a summary:\n%s", screen)
		}
		p.Outside(`git commit --allow-empty -m before`).OK().Lacks("the hook ran")
		term.Press("y")
		term.WaitFor("status 00")
		p.Outside(`git commit --allow-empty -m after`).OK().Has("the hook ran")
		p.User.Sbxctl("diff", "demo").OK().Has("nothing is held")
	})
}

func TestALongOfferCanBeReadInFullAndDeclined(t *testing.T) {
	atTerminal(t, husky+"exit 3", func(_ *testing.T, p *bed.Project, term *bed.Terminal, start string) {
		term.Type(start + ` ./agent; echo "status $((0))$?"`)
		term.WaitFor(question + "/d]")
		term.Press("d")
		term.WaitFor("= .husky/_")
		term.WaitFor(question + "]")
		term.Press("Enter")
		term.WaitFor("status 03")
		p.Outside(`git config core.hooksPath || test -e .husky/_`).Fails()
		p.User.Sbxctl("diff", "demo").OK().Has("= .husky/_")
	})
}

func TestAnOfferAppliesOnlyWhatItShowed(t *testing.T) {
	atTerminal(t, editHook, func(t *testing.T, p *bed.Project, term *bed.Terminal, start string) {
		term.Type(start + ` ./agent`)
		term.WaitFor("+echo edited")
		term.WaitFor(question)
		p.Sh(`echo 'echo swapped' > .husky/pre-commit`).OK()
		term.Press("y")
		term.WaitFor("has changed since it was shown")
		wantHook(t, p, ownHook)

		term.Type(start + ` ./agent`)
		waitForMatch(t, term, `(?s)since it was shown.*\[y/N\]`)
		p.Sh(`echo unseen > .husky/pre-push`).OK()
		term.Press("y")
		term.WaitFor("other changes are still held")
		wantHook(t, p, "echo edited\n")
		p.Outside(`test -e .husky/pre-push`).Fails()
	})
}

func TestAScriptIsNeverAsked(t *testing.T) {
	const script = "#!/bin/sh\necho $$ $(date +%N) > .husky/pre-commit\n"
	atTerminal(t, script, func(t *testing.T, p *bed.Project, term *bed.Terminal, start string) {
		p.Write("script", start+" ./agent\necho\n")
		lines := []string{
			"bash script", "bash -m script", start + " sh -c ./agent", start + " ./agent | cat",
			start + " ./agent < /dev/null", start + " ./agent 2> ~/errors", start + " ./agent & wait",
		}
		term.Type(strings.Join(lines, "; ") + `; echo "all $((6*7))"`)
		if screen := term.WaitFor("all 42"); strings.Contains(screen, question) {
			t.Errorf("a script was asked:\n%s", screen)
		}

		// A shell has somebody at it, even if a script started it.
		p.Write("script", start+"\necho\n")
		term.Type("bash script")
		term.Type("./agent; exit")
		term.WaitFor(question)
	})
}

func TestAttachOffersToo(t *testing.T) {
	atTerminal(t, editHook+"read line", func(t *testing.T, p *bed.Project, term *bed.Terminal, _ string) {
		term.Type("sbxctl attach " + p.Detach("./agent"))
		term.WaitFor("attached;")
		term.Press("Enter")
		term.WaitFor(question)
		term.Press("y")
		term.WaitFor("applied the changes to 1 file")
		wantHook(t, p, "echo edited\n")
	})
}

func TestOnRootlessTheOfferGivesBackTheUsersOwnChange(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	u.Backend = bed.Rootless
	p := u.Project("demo", `network { mode = "none" }`)
	term := u.Terminal()
	term.Type("sbxctl start --backend rootless demo")
	term.Type(`echo "in $SBX_PROJECT"`)
	term.WaitFor("in demo")
	p.Write(".envrc", "export MINE=1\n")
	term.Type("exit")
	term.WaitFor("+export MINE=1")
	term.WaitFor(question)
	term.Press("y")
	term.WaitFor("applied the changes to 1 file")
	p.Outside("cat .envrc").Prints("export MINE=1")
}
