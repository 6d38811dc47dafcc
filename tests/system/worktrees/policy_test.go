//go:build system

package worktrees_test

import (
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

const policy = `
filesystem {
  read = ["../lib", "docs", "build"]
  hide = ["notes", "~/src/shop/plans", ".git/key"]
}
secret "STORED" { as = "env" }
secret "FROM_FILE" {
  as        = "env"
  from_file = ".env"
}`

func TestTheProjectsPolicyAppliesElsewhere(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := repository(u, policy, `put library ../lib/code; put manual docs/index; put FROM_FILE=file .env
			printf '.env\nbuild\nnotes\nplans\n' > .gitignore; mkdir build; put secret .git/key notes
			printf 'project {\n env { set = { TRUSTED = "yes" } }\n}' > .sbx.hcl`)
		p.SetSecret("STORED", "stored")
		u.Sbxctl("trust", "--yes", p.Name).OK()
		once(p, `put cached ~/cache`).OK()
		host(p, `git clone -q . ~/clone; git worktree add -q ~/linked; put x ~/clone/own
			printf 'project {\n filesystem { hide = ["own"] }\n}' > ~/clone/.sbx.hcl`).OK()
		once(on(p, "task"), `touch work`).OK()
		for _, dir := range []string{"clone", "linked", place(p, "task")} {
			u.Sh(functions+`put secret "$1/notes" "$1/plans"`, dir).OK()
		}
		const probe = `echo "$SBX_PROJECT $STORED $FROM_FILE $TRUSTED"; cat ~/cache ~/src/lib/code
			not touch docs/index; not cat notes; not cat plans; not cat own; not cat ~/src/shop/.env
			not cat ~/src/shop/.git/key`
		const want = "shop stored file yes\ncached\nlibrary"
		once(on(p, "task"), probe).OK().Has(want)
		once(p.With("--dir", "../../clone"), probe).OK().Has(want)
		byPath(u, "linked/docs", `cd ..; `+probe).OK().Has(want)
		host(p, `cat ~/clone/{own,notes,plans} .git/key`).Prints("x\nsecret\nsecret\nsecret")

		// What is hidden in the project's own directory stays so if the run is given that too.
		put := host(p, `put KEY=secret docs/.env; cat docs/.env`).Prints("KEY=secret")
		once(on(p, "task").With("--read", p.Dir), `cd "$1"; not cat notes; not cat docs/.env; cat README`, p.Dir).
			OK().Prints("readme").Lacks(put.Out())
	})
}

func TestHooksThatAreTrackedScriptsRunInAWorktree(t *testing.T) {
	t.Parallel()
	bed.EachVariant(t, map[string]string{
		"symlink": `ln -s ../../hooks/pre-commit .git/hooks`, "hooksPath": `git config core.hooksPath "$PWD/hooks"`,
	}, func(_ *testing.T, u *bed.User, install string) {
		p := repository(u, "", `printf '#!/bin/sh\necho refused; false' > check; install -D check hooks/pre-commit`)
		host(p, install).OK()
		once(on(p, "task"), `put work file; commit work`).Fails().Has("refused")
	})
}

func TestAPathWithAHomeOfItsOwnKeepsIt(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	u.Backend = bed.Rootless
	p := repository(u, "", "")
	host(p, `git worktree add -q ~/linked; mv "$1" ~/policy`, p.PolicyFile()).OK()
	byPath(u, "linked", `put mine ~/file`).OK()
	host(p, `mv ~/policy "$1"`, p.PolicyFile()).OK()
	byPath(u, "linked", `echo "$SBX_PROJECT"; cat ~/file`).Prints("linked\nmine")
}

func TestOtherLayoutsGetWorktrees(t *testing.T) {
	t.Parallel()
	type layout struct{ script, dir, where string }
	bed.EachVariant(t, map[string]layout{
		"subfolder": {``, "src/shop/app", "src/shop.worktrees/task/app"},
		"bare": {
			`git clone -q --bare . ~/r/.bare; git -C ~/r/.bare worktree add -q ../main`,
			"r/main", "r/main.worktrees/task",
		},
		"symlinks": {`ln -s src ~/link; mkdir ~/disk; ln -s ~/disk "$PWD.worktrees"`, "link/shop", "disk/task"},
		"crlf":     {`git config core.autocrlf true`, "src/shop", "src/shop.worktrees/task"},
	}, func(_ *testing.T, u *bed.User, l layout) {
		p := repository(u, "", `put code app/code`)
		host(p, l.script).OK()
		p.Dir = u.Path(l.dir)
		p.SetPolicy(runs.Offline)
		on(p, "idle").Start("git", "status", "--porcelain").OK().Prints("").Has(removed)
		once(on(p, "task"), `pwd; put work new; commit work`).OK().Prints(u.Path(l.where))
		byPath(u, l.where, `echo "$SBX_PROJECT"; git show --format= --name-only`).Has("shop\n", "new")
	})
}

func TestCommandsFindARunInAWorktree(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "")
		inMain, box := start(p), start(on(p, "task"))
		dir, notes := place(p, "task"), u.Write("notes/file", "granted")
		u.Sbxctl("exec", dir, "pwd").Prints(dir)
		u.Sbxctl("exec", p.Dir, "pwd").Prints(p.Dir)
		u.Sbxctl("list").Has("shop:task")
		if r := runs.Show(u, box.id); r.Dir != dir || r.MainDir != p.Dir {
			t.Errorf("the record has the folders %q and %q", r.Dir, r.MainDir)
		}
		u.Sbxctl("explain", dir).OK().Has("shop.hcl", dir)
		u.Sbxctl("explain", box.id).OK().Has(dir)
		u.Sbxctl("allow", dir, "--read", u.Path("notes")).OK()
		box.run(`cat "$1"`, notes).Prints("granted")
		u.Sbxctl("allow", "--once", box.id, "--write", u.Mkdir("out")).OK()
		u.Sbxctl("reload", p.Name).OK().Lacks("restart")
		box.run(`put work ~/out/file new; not touch "$1/.git/index"`, p.Dir).OK()
		inMain.stop()
		box.stop()
		u.Sbxctl("changes", dir).OK().Has("new")
		u.Sbxctl("undo", "--yes", dir, "new").OK()
		u.Sbxctl("trash", "list", p.Name).OK().Has("new")
		box = start(on(p, "task"))
		box.run(`put work kept`).OK()
		box.stop()
		u.Sbxctl("forget", "--yes", p.Name).OK()
		on(p, "task").Start("cat", "kept").OK().Prints("work")
	})
}
