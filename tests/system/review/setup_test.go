//go:build system

// Package review_test shows that secrets in a project stay hidden, and that held changes reach the host only when they
// are applied.
package review_test

import (
	"testing"

	"sbx/tests/bed"
)

const offline = `network { mode = "none" }` + "\n"

// secret is the content of a .env file, and placeholder is what a sandbox reads instead.
const (
	secret      = "KEY=s3cret\n"
	placeholder = "KEY=hidden-by-sbx"
)

// plant configures git to run a program that creates ~/ran. In a sandbox, that goes to the project's own home.
const plant = `plant() { git config --file "$1" core.fsmonitor 'touch ~/ran; false'; }; `

// repository returns a project with one commit of everything that the script creates.
func repository(u *bed.User, name, policy, script string) *bed.Project {
	u.Write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n")
	p := u.Project(name, offline+policy)
	p.Outside("git init -q; echo readme > README\n" + script + "\ngit add -A; git commit -qm first").OK()
	return p
}

func newest(p *bed.Project) string {
	var shown struct{ ID string }
	p.User.Sbxctl("show", "--json", p.Name).OK().JSON(&shown)
	return shown.ID
}

// inside runs a script in a running sandbox.
func inside(u *bed.User, id, script string) bed.Result {
	return u.Sbxctl("exec", id, "bash", "-ec", script)
}

func same(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("%s\ngot:\n%s\nwant:\n%s", what, got, want)
	}
}

// runsNothing checks that git configurations on the host have lost what plant put in them.
func runsNothing(p *bed.Project, configs ...string) {
	p.Outside(`for file; do git config --file "$file" --list; done`, configs...).OK().Lacks("fsmonitor")
}

func absent(t *testing.T, u *bed.User, paths ...string) {
	t.Helper()
	for _, path := range paths {
		if u.Exists(path) {
			t.Fatalf("%s is on the host", path)
		}
	}
}
