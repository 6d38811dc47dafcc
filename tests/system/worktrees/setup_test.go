//go:build system

// These tests run a project outside its own directory: in git worktrees, and with --dir.
package worktrees_test

import (
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

const gitconfig = `[user]
name = Test
email = test@example.com
[init]
defaultBranch = main
`

// functions are for scripts on either side. put writes a line to files.
const functions = `
put() { local f; for f in "${@:2}"; do [[ $f != */* || -d ${f%/*} ]] || mkdir -p "${f%/*}"; echo "$1" > "$f"; done; }
commit() { git add -A && git commit -qm "$1"; }
not() { if "$@" 2> /dev/null; then echo "did not fail: $*"; exit 1; fi; }
`

// removed is what the end of a run says of a worktree in which nothing was done.
const removed = "removed the worktree"

// repository returns the project shop, with one commit of everything that the script creates.
func repository(u *bed.User, policy, script string) *bed.Project {
	u.Write(".gitconfig", gitconfig)
	p := u.Project("shop", runs.Offline+"\n"+policy)
	host(p, "git init -q; put readme README\n"+script+"\ncommit first").OK()
	return p
}

// host runs a script as the user, in the project.
func host(p *bed.Project, script string, args ...string) bed.Result {
	return p.Outside(functions+script, args...)
}

// once runs a script in a new sandbox.
func once(p *bed.Project, script string, args ...string) bed.Result {
	return p.Sh(functions+script, args...)
}

func on(p *bed.Project, branch string) *bed.Project { return p.With("--worktree=" + branch) }

// place returns where sbx puts the worktree with this name.
func place(p *bed.Project, name string) string { return p.Dir + ".worktrees/" + name }

// byPath starts a sandbox from a folder, without naming a project.
func byPath(u *bed.User, dir, script string) bed.Result {
	return u.Sh(`cd "$1"; sbxctl start --backend "$2" . bash -ec "$3"`, dir, u.Backend, functions+script)
}

// sandbox is a running sandbox.
type sandbox struct {
	user *bed.User
	id   string
}

func start(p *bed.Project) sandbox { return sandbox{p.User, p.Detach("sleep", "infinity")} }

func (s sandbox) run(script string, args ...string) bed.Result {
	return s.user.Sbxctl(append([]string{"exec", s.id, "bash", "-ec", functions + script, "bash"}, args...)...)
}

func (s sandbox) stop() bed.Result { return s.user.Sbxctl("stop", s.id).OK() }

// nothingIsLeft checks that the repository has only its own checkout and branch.
func nothingIsLeft(t *testing.T, p *bed.Project) {
	t.Helper()
	host(p, `git for-each-ref --format='%(refname)' refs/heads; git worktree list --porcelain | grep -c ^worktree
		find "$PWD.worktrees" .git/worktrees -mindepth 1 2> /dev/null || true
		git config --get-regexp ^branch || true`).
		OK().Prints("refs/heads/main\n1")
}
