//go:build system

package live_test

import (
	"testing"
	"time"

	"sbx/tests/bed"
)

// The sandbox would otherwise go on seeing the old version, and its next commit would bring that back.
func TestATrackedEnvFileIsUncoveredOnceTheUserCommitsIt(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", `put KEY=old {plain,executable,a}/.env {large,linked}/code; chmod +x executable/.env
			ln plain/.env linked
			seq -f K%g=v 20000 > large/.env`)
		host(p, `for file in */.env; do grep -q new "$file" || echo KEY=new >> "$file"; done`).OK()
		box := start(p)
		box.run(`cat */.env`).OK().Lacks("new")
		for _, names := range []string{"a b", "b a", "a moved"} {
			box.run(`git mv ` + names).OK()
		}
		host(p, `mv executable/.env ~/away`).OK()
		box.sync()
		host(p, `mv ~/away executable/.env`).OK()
		box.sync()
		host(p, `git commit -qam mine`).OK()
		box.run(`git status --porcelain; cat */.env | grep -c KEY=new; rm */.env`).OK().Prints("5")
	})
}

func TestWhatTheUserDoesToASecretBlocksNoStart(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ firstRun, between, secondRun string }{
		"saves it with a hard link":   {between: "ln .env ~/other", secondRun: "sed -i s/KEY/NEW/ .env"},
		"links it and saves it":       {secondRun: "ln .env ~/other; sed -i s/KEY/NEW/ .env"},
		"moves it out of the project": {secondRun: "mv .env ~/other"},
		"moves it to a revealed name": {
			secondRun: "mv .env .env.test; sleep 0.2; sed -i s/s3cret/public/ .env.test",
		},
		"replaces it with a symlink": {firstRun: "mv .env prod", between: "mv prod ~; ln -s ~/prod prod"},
		"commits and removes it": {
			firstRun: "mv .env settings", between: "put KEY=public settings; commit public",
			secondRun: "git rm settings",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed.EachBackend(t, func(t *testing.T, u *bed.User) {
				p := repository(u, `filesystem { reveal = [".env.test"] }`, "")
				host(p, `put KEY=s3cret .env`).OK()
				box := start(p)
				host(p, c.firstRun).OK()
				box.stop()
				host(p, c.between).OK()
				box = start(p)
				host(p, c.secondRun).OK()
				box.sync()
				once(p, `grep -Rs . . --exclude-dir=.git || true`).OK().Has("readme").Lacks("s3cret")
			})
		})
	}
}

func TestAFilePlantedWhereTheUserRemovedAHiddenOneIsSetAside(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, `filesystem { hide = [".envrc"] }`, "")
		host(p, `put KEY=s3cret .envrc`).OK()
		box := start(p)
		host(p, `rm .envrc`).OK()
		box.sync()
		time.Sleep(400 * time.Millisecond) // longer than an editor takes to save
		box.run(`put planted new; mv new .envrc`).OK()
		box.stop().Has(".envrc")
		absent(t, p, ".envrc")
	})
}

func TestAReviewRunThatEndsLastLeavesNoFolderOfWorktrees(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put old .claude/settings.json")
		box := start(p.With("--review"))
		p.Start("test", "-d", ".claude/worktrees").OK()
		p.With("--review").Start("true").OK()
		box.stop()
		absent(t, p, ".claude/worktrees")
	})
}

func TestMovingTheFolderOfAChangedEnvFileCommitsGitsVersion(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put KEY=old d0/.env")
		host(p, `put KEY=s3cret d0/.env`).OK()
		box := start(p)
		box.run(`for n in {1..20}; do git mv d$((n - 1)) d$n; git commit -qam moved; done; mv d20 last`).OK()
		box.run(`commit moved; git show HEAD:last/.env`).Prints("KEY=old")
		host(p, `git log -p`).OK().Lacks("hidden-by-sbx", "s3cret")
		host(p, `cat last/.env`).Prints("KEY=s3cret")
	})
}
