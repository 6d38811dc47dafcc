//go:build system

package worktrees_test

import (
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// plant makes the branch $1 from HEAD without touching a file. Each further argument is MODE:CONTENT:PATH.
const plant = `export GIT_INDEX_FILE=/tmp/index; branch=$1; shift; git read-tree HEAD
top=$(git rev-parse --show-toplevel)
for entry; do
	IFS=: read -r mode content path <<< "$entry"
	git -C "$top" rm -rq --cached --ignore-unmatch "$path"
	git -C "$top" update-index --add --cacheinfo "$mode,$(printf %s "$content" | git hash-object -w --stdin),$path"
done
git branch "$branch" "$(git commit-tree -p HEAD -m planted "$(git write-tree)")"`

func TestASymlinkInABranchGivesASandboxNothing(t *testing.T) {
	t.Parallel()
	bed.EachVariant(t, map[string]string{"project": "app", "beside": "lib"},
		func(_ *testing.T, u *bed.User, link string) {
			p := repository(u, "", `put code app/docs/file lib/file; put secret ~/private/file ~/private/docs/file`)
			p.Dir += "/app"
			p.SetPolicy(runs.Offline + "\n" + `filesystem { read = ["../lib", "docs"] }`)
			const probe = `cat ../lib/file docs/file`
			once(on(p, "plain"), probe).OK().Prints("code\ncode") // the control
			once(p, plant, "task", "120000:"+u.Path("private")+":"+link).OK()
			once(on(p, "task"), probe).Exits(125).Has("a sandbox could have made").Lacks("secret")
		})
}

func TestAMergedSymlinkDoesNotMoveAProject(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := repository(u, "", `put code app/file; put secret ~/private/file`)
	top := p.Dir
	p.Dir += "/app"
	p.SetPolicy(runs.Offline)
	once(p, `cat file; `+plant, "task", "120000:"+u.Path("private")+":app").OK().Prints("code")
	u.Run("git", "-C", top, "merge", "task").OK()
	u.Sbxctl("start", p.Name, "cat", "file").Exits(125).Has("a sandbox could have committed").Lacks("secret")
}

func TestAlternatesLeadToNothingThatTheSandboxCannotRead(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	u.Mkdir("lib")
	p := repository(u, `filesystem {
		read = ["~/lib"]
		hide = ["~/lib/hidden"]
	}`, "")
	commit := host(p, `git init -q ~/private; cd ~/private; put secret file; commit one; cd ~/lib
		git clone -q ~/private hidden; git clone -q --shared ~/private chained; git -C hidden rev-parse @`).OK().Out()
	for _, script := range []string{
		`put ~/lib/hidden/.git/objects info/alternates`,
		`put ~/lib/chained/.git/objects info/alternates`,
	} {
		once(p, `put "$1" .git/refs/heads/loot; cd .git/objects; `+script+`; not git show loot:file`, commit).OK()
		host(p, `git show loot:file`).Prints("secret") // the control
		if run := on(p, "loot").Start("cat", "file"); run.Status != 125 {
			t.Errorf("after `%s`, the sandbox printed %q", script, run.Stdout)
		}
	}
	host(p, `git clone -q ~/private ~/lib/open; put ~/lib/open/.git/objects .git/objects/info/alternates`).OK()
	on(p, "loot").Start("cat", "file").OK().Prints("secret")
}

func TestTheProtectedFilesOfABranchAreNamed(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := repository(u, "", `put {} .vscode/settings.json .mcp.json`)
	once(p, plant, "task", "100644:code:.envrc", "100644:code:.mcp.json", "100644:code:main.go").OK()
	on(p, "task").Start("true").OK().Has("automatically: .envrc, .mcp.json\n")
	on(p, "plain").Start("true").OK().Lacks("automatically")
}

func TestUndoLeavesTheCheckoutsInAWritePathAlone(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := repository(u, `filesystem { write = ["~/src"] }`, "")
		first := start(on(p, "first"))
		first.run(`put first file ~/src/beside; commit first`).OK()
		once(on(p, "later"), `put later file; commit later; put later draft`).OK()
		host(p, `put mine file; commit mine; put mine draft; mkdir out`).OK()
		u.Sbxctl("allow", "--once", first.id, "--write", p.Path("out")).OK()
		first.run(`put first "$1/file"`, p.Path("out")).OK()
		first.stop()
		u.Sbxctl("undo", "--yes", first.id).OK()
		host(p, `test ! -e ../beside; for dir in . "$PWD.worktrees"/{first,later}; do
			git -C "$dir" show -s --format=%s; git -C "$dir" status --porcelain; done; git rev-list --count first`).
			OK().Prints("mine\n?? draft\nfirst\nlater\n?? draft\n1")
	})
}

func TestApplyKeepsTheWorktreesThatASandboxPruned(t *testing.T) {
	t.Parallel()
	bed.EachVariant(t, map[string][]string{"checkout": {"--review"}, "worktree": {"--review", "--worktree=task"}},
		func(_ *testing.T, u *bed.User, flags []string) {
			p := repository(u, "", "")
			once(on(p, "other"), `put staged file; git add file`).OK()
			id := once(p.With(flags...), `echo "$SBX_ID"; put work new; git worktree prune -v`).
				OK().Has("Removing worktrees/other").Out()
			u.Sbxctl("apply", id).OK().Lacks("still held")
			host(p, `git -C "$1" status --porcelain`, place(p, "other")).OK().Prints("A  file")
		})
}
