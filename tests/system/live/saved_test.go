//go:build system

package live_test

import (
	"regexp"
	"testing"

	"sbx/tests/bed"
)

// savedFile finds the one file that a message names as saved.
var savedFile = regexp.MustCompile(`is saved as (\S+)`)

func savedVersion(t *testing.T, p *bed.Project, result bed.Result) bed.Result {
	t.Helper()
	match := savedFile.FindStringSubmatch(result.Stderr)
	if match == nil {
		t.Fatalf("no file is named as saved: %s", result)
	}
	return host(p, `cat "$1"`, match[1])
}

func TestTheUsersUncommittedVersionIsSavedIfItIsNotRestored(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ path, script string }{
		"a folder in its place":  {".envrc", `rm .envrc; mkdir -p .envrc/x`},
		"a file in its parent's": {".github/mcp.json", `rm -r .github; put x .github`},
		"staged over":            {".envrc", `put agent .envrc; git add .envrc`},
		"staged over in a copy":  {".claude/notes", `put agent .claude/notes; git add .claude`},
		"reset in a copy":        {".claude/notes", `git reset -q --hard`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed.EachBackend(t, func(t *testing.T, u *bed.User) {
				p := repository(u, "", "put old "+c.path)
				host(p, `put precious "$1"`, c.path).OK()
				result := once(p, c.script).OK()
				replaced(u).Has("precious")
				if u.Backend == bed.Systemd {
					savedVersion(t, p, result).Prints("precious")
				}
			})
		})
	}
}

func TestTheUsersVersionIsKeptEvenIfTheShelfCannotBeWritten(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put old .claude/notes")
		host(p, `put precious .claude/notes`).OK()
		box := start(p)
		u.Sh(`cd .local/state/sbx/projects/*/review; touch replaced`).OK()
		box.run(`put agent .claude/notes; git add .claude`).OK()
		stopped := box.stop()
		once(p, `put more .claude/notes; git add .claude`).OK() // which prunes the store
		savedVersion(t, p, stopped).Prints("precious")
	})
}

func TestTheNextRunCannotDestroyAFileOfTheUsersThatWasSetAside(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	u.Backend = bed.Rootless
	p := repository(u, "", "")
	box := start(p)
	host(p, `put precious .vscode/settings.json`).OK()
	box.stop().Has("held back")
	once(p, `rm .vscode/settings.json`).OK()
	replaced(u).Has("precious")
}

func TestAFileThatTheUserRemovedBetweenRunsDoesNotComeBack(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "")
		host(p, `put mine .envrc`).OK()
		p.Start("true").OK()
		host(p, `rm .envrc`).OK()
		once(p, `put agent .envrc`).OK().Has("held back")
		absent(t, p, ".envrc")
	})
}

func TestAFileWithAFilterIsNeverReplacedByItsBlob(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", `for way in clean smudge; do git config filter.r.$way 'tr a-z n-za-m'; done
			printf '%s filter=r\n' '.claude/*' .envrc > .gitattributes; put old .claude/notes .envrc`)
		once(p, `put hello .claude/notes .envrc; commit next`).OK().Lacks("held back")
		host(p, `git status --porcelain; cat .claude/notes .envrc; git show @:.envrc`).Prints("hello\nhello\nuryyb")
	})
}

func TestAHugeProtectedFileIsNotStored(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "")
		host(p, `truncate -s 100M .envrc`).OK()
		p.Start("true").OK().Lacks(".envrc")
		u.Sh(`find .local/state/sbx -size +1M`).OK().Prints("")
	})
}
