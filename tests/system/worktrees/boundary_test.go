//go:build system

package worktrees_test

import (
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

func TestOneAgentCannotReachAnothersUncommittedFiles(t *testing.T) {
	t.Parallel()
	for name, policy := range map[string]string{"default": "", "write above": `filesystem { write = ["~/src"] }`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
				p := repository(u, policy, "")
				host(p, `put private-main draft; put '#!/bin/sh' bin/tool; chmod +x bin/tool`).OK()
				u.Env = append(u.Env, "PATH="+p.Path("bin")+":/usr/local/bin:/usr/bin:/bin")
				first := start(on(p, "first"))
				later := start(on(p, "later"))
				first.run(`put private-first draft`).OK()
				later.run(`put private-later draft`).OK()
				host(p, `git add draft`).OK() // this replaces the index, and so the mount over it

				const probe = `repo=$1; grep -rhs --exclude-dir=.git ^private- ~/src | sort; test ! -e "$repo/bin/tool"
					for gitdir in "$repo/.git" "$repo/.git/worktrees/$2"; do
						not touch "$gitdir/HEAD"; not touch "$gitdir/index"; not mv "$gitdir/index" "$gitdir/gone"
					done
					put spoiled "$repo/draft" "../$2/draft"; rm -r "../$2"; not mv ~/src ~/moved
					not python3 -c 'import os, sys; os.rename(*sys.argv[1:])' "$repo.worktrees" ~/src/moved
					git worktree prune 2> /dev/null || true; git add draft; git gc -q`
				first.run(probe, p.Dir, "later").OK().Prints("private-first")
				later.run(probe, p.Dir, "first").OK().Prints("private-later")
				first.run(`cat "$PWD/draft"; git status --porcelain`).Prints("private-first\nA  draft")
				first.run(`cmp "$1/.git/index" <(base64 -d <<< "$2")`, p.Dir, host(p, `base64 .git/index`).Out()).OK()
				first.stop().Lacks("held", "changed protected")
				later.stop().Lacks("held", "changed protected")
				once(p.With("--dir", u.Mkdir("clone")), `not grep -rh --exclude-dir=.git ^private- ~/src`).OK()

				// The control: without a sandbox, all of that is within reach.
				host(p, `grep -rhs --exclude-dir=.git ^private- ~/src | sort
					touch .git/{,worktrees/first/}{HEAD,index}; git fsck --no-dangling`).
					OK().Prints("private-first\nprivate-later\nprivate-main")
			})
		})
	}
}

func TestAGrantAboveTheCheckoutsShowsNoneOfThem(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p, outsideHome := repository(u, "", ""), "/srv/"+u.Name
	bed.Root(t).Sh(`mv "$1" "$2"; touch "$2/beside"`, u.Path("src"), outsideHome).OK()
	p.Dir = outsideHome + "/shop"
	p.SetPolicy(runs.Offline)
	box := start(on(p, "task"))
	u.Sbxctl("allow", "--once", box.id, "--read", outsideHome).OK()
	box.run(`cd "$1"; cat beside; ls -A shop`, outsideHome).OK().Prints(".git")
}

func TestARunInTheCheckoutLeavesNewWorktreesAlone(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := repository(u, "", `put {} .claude/settings.json`)
		inMain := start(p)
		once(on(p, "task"), `put private draft; git add draft; put x .claude/held`).
			OK().Has("held back changes to .claude/held")
		on(p, "idle").Start("true").OK().Has(removed).Lacks("held")
		inMain.run(`not cat "$1/draft"; not touch .git/worktrees/task/index; touch .git/index`, place(p, "task")).OK()
		inMain.stop().Lacks("held", "protected")
		host(p, `git -C "$1" status --porcelain`, place(p, "task")).Prints("A  draft")
	})
}

// trap makes every program that git could run leave a file in the user's real home.
const trap = `put "#!/bin/sh
touch ~/ran; tr a-z A-Z" tools/trap; chmod +x tools/trap; put '*.up filter=up
*.bad filter=bad' .gitattributes; put quiet a.up b.bad; commit files
for hook in post-checkout reference-transaction post-index-change; do ln -s ../../tools/trap .git/hooks/$hook; done
git config filter.up.smudge 'tools/trap'; git config filter.up.clean 'tr A-Z a-z'
git config filter.bad.smudge false; git config filter.bad.clean cat; git config core.fsmonitor "touch ~/ran; false"`

func TestNothingThatARepositoryNamesRunsOnTheHost(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "")
		host(p, trap).OK()
		once(on(p, "task"), `cat a.up b.bad; rm ~/ran; git hook run post-checkout; test -e ~/ran`).
			OK().Prints("QUIET\nquiet").Has("the filter bad failed", removed)
		if u.Exists("ran") {
			t.Fatal("one of the repository's programs ran on the host")
		}
		host(p, `git worktree add -q ../control < /dev/null; test -e ~/ran`).OK()
	})
}

func TestGitLFSFilesAreCheckedOut(t *testing.T) {
	t.Parallel()
	bed.Need(t, "git-lfs")
	p := repository(bed.NewUser(t), "", `git lfs install; git lfs track -- '*.bin'; put large a.bin`)
	once(on(p, "task"), `cat a.bin; git status --porcelain`).OK().Prints("large").Has(removed)
}

func TestTheHostFollowsNothingThatASandboxPlanted(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "")
		commit := host(p, `git init -q ~/private; cd ~/private; put secret file; commit one
			git gc -q; git rev-parse @`).OK().Out()
		once(p, `echo "$1" > .git/refs/heads/loot
			echo ~/private/.git/objects > .git/objects/info/alternates`, commit).OK()
		host(p, `git show loot:file`).Prints("secret") // the control
		on(p, "loot").Start("cat", "file").Exits(125).Has("borrows objects")
		once(p, `rm .git/objects/info/alternates; rmdir .git/objects/pack
			ln -s ~/private/.git/objects/pack .git/objects`).OK()
		host(p, `git show loot:file`).Prints("secret")
		on(p, "loot").Start("cat", "file").Exits(125).Has("not a plain file")
		host(p, `rm .git/objects/pack .git/refs/heads/loot`).OK()

		once(p.With("--write", u.Path("src")), `ln -s ~/private "$PWD.worktrees"`).OK()
		on(p, "task").Start("true").Exits(125).Has("a sandbox could have made")
		host(p, `rm "$PWD.worktrees"`).OK()
		on(p, "task").Start("cat", "README").OK().Prints("readme")

		once(p, `for to in private unmade; do
			put "ref: refs/heads/$to" .git/worktrees/$to/HEAD
			put "$HOME/$to/.git" .git/worktrees/$to/gitdir; done`).OK()
		on(p, "private").Start("cat", "file").Exits(125).Has("is no worktree")
		on(p, "unmade").Start("true").Exits(125).Has("is gone")
		u.Sh(`ls -A private; test ! -e unmade`).OK().Prints(".git\nfile")
	})
}

func TestASandboxCannotMakeAFolderPassForAWorktree(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		// Otherwise the monitor would hold the forgeries.
		const unprotect = "\n" + `filesystem { unprotect = ["~/tmp/**", "~/lib/**", ".git"] }`
		p := repository(u, `env { set = { WHOSE = "shop" } }`+unprotect, "")
		const whose = `echo "${WHOSE-nobody}"`
		evil := u.Project("evil", runs.Offline+unprotect).With("--write", u.Mkdir("tmp"))
		host(p, `git worktree add -q ~/genuine; git worktree add -q ~/tmp/stale; rm -r ~/tmp/stale`).OK()
		once(evil, `put "gitdir: $1/.git/worktrees/genuine" ~/tmp/copy/.git
			put "gitdir: $1/.git/worktrees/stale" ~/tmp/stale/.git`, p.Dir).OK()
		u.Sh(`for dir in tmp/*; do git -C $dir symbolic-ref --short HEAD; done`).Prints("genuine\nstale")
		byPath(u, "genuine", whose).Prints("shop") // the control
		byPath(u, "tmp/copy", whose).Prints("nobody")
		on(p, "stale").Start("true").Exits(125).Has("could have made")
		byPath(u, "tmp/stale", whose).Prints("nobody").Has("gets no project's policy", "--dir")

		// The project's own sandbox writes both ends, to get a folder again that it was given once.
		once(p.With("--write", u.Mkdir("lib")), `put "gitdir: $PWD/.git/worktrees/lib" ~/lib/.git; cd .git/worktrees
			put ~/lib/.git lib/gitdir; put ../.. lib/commondir; put "ref: refs/heads/lib" lib/HEAD`).OK()
		host(p, `git -C ~/lib symbolic-ref --short HEAD`).Prints("lib")
		on(p, "lib").Start("true").Exits(125).Has("could have made")

		// The same for a folder of the project, in which the policy's patterns would mean other files.
		once(p, `git worktree add -q config`).OK()
		on(p, "config").Start("true").Exits(125).Has("could have made", "--dir")
		p.With("--dir", "config").Start("true").OK()
		on(p, "config").Start("true").OK()

		// Another project claims the repository.
		once(evil, `put "gitdir: $1/.git" .git`, p.Dir).OK()
		host(evil, `git log --format=%s`).Prints("first")
		host(p, `git worktree add -q ~/second`).OK()
		byPath(u, "second", whose).Prints("shop")
	})
}
