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
		p := repository(u, "", `put KEY=old {plain,executable,a}/.env large/code; chmod +x executable/.env
			seq -f K%g=v 20000 > large/.env`)
		host(p, `for file in */.env; do echo KEY=new >> "$file"; done`).OK()
		box := start(p)
		box.run(`cat */.env`).OK().Lacks("new")
		for _, names := range []string{"a b", "b a", "a moved"} {
			box.run(`git mv ` + names).OK()
		}
		host(p, `git commit -qam mine`).OK()
		box.run(`git status --porcelain; cat */.env | grep -c KEY=new; rm */.env`).OK().Prints("4")
	})
}

func TestWhatTheUserDoesToASecretBlocksNoStart(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ firstRun, between, secondRun string }{
		"saves it with a hard link": {between: "ln .env ~/other", secondRun: "sed -i s/KEY/NEW/ .env"},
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
