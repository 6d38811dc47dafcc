//go:build system

package worktrees_test

import (
	"testing"

	"sbx/tests/bed"
)

// refused checks that a git command fails and names the flag.
const refused = `refused() {
	! git "$@" 2> ~/said && grep -q -e --worktree ~/said || { echo "not refused: $*"; exit 1; }
}
`

func TestGitInsideStrandsNoWorktree(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", `put {} .claude/settings.json`)
		once(p, refused+`refused worktree add ../sibling; refused worktree add -fb trees ~/a/b main
			refused -c a.b=c -C .claude worktree add --lock --reason why -- copied; refused worktree add --detach /tmp/x
			refused worktree add /opt/x; ln -s /tmp link; refused worktree add link/x; rm link
			git init -q /tmp/own; cd /tmp/own; git commit -q --allow-empty -m ' worktree add x'
			git worktree add -q ../its`).OK()
		once(on(p, "task"), refused+`refused worktree add below`).OK()
		once(p.With("--use", "strict"), refused+`refused worktree add .claude/worktrees/held`).OK()
		nothingIsLeft(t, p)

		once(p.With("--write", u.Mkdir("trees")), refused+`git worktree add -q -b x in/side
			git worktree add -q ~/trees/a; refused worktree move in/side ../out
			put work in/side/file ~/trees/a/file`).OK()
		host(p, `for dir in in/side ~/trees/a; do git -C "$dir" status --porcelain; done`).Prints("?? file\n?? file")

		// A program that goes around git's wrapper is told where the files are, and they can still be committed.
		once(p, `/usr/bin/git worktree add -q ../around; put work ../around/file`).
			OK().Has(u.Path(".local/state/sbx/projects/shop/home/src/around"), "--worktree")
		once(p, `cd ../around; commit work`).OK()
		host(p, `git show around:file`).Prints("work")
		once(p, `/usr/bin/git worktree add -q "$1"`, "/tmp/"+u.Name).OK().Has("has gone with the sandbox", "--worktree")
		once(p, `true`).OK().Lacks("has gone")
	})
}

func TestAWorktreeThatClaudeCodeMadeOnTheHostIsWritable(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := repository(u, "", "")
		host(p, `git worktree add -q .claude/worktrees/task`).OK()
		byPath(u, p.Path(".claude/worktrees/task"), `put one a; commit one`).OK()
		once(on(p, "task"), `put two b; commit two; not cat ../../../README`).OK()
		host(p, `git log --format=%s task`).Prints("two\none\nfirst")
	})
}
