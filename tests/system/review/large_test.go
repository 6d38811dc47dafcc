//go:build system

package review_test

import (
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// large returns a project with many folders, whose listings a first start has cached.
func large(u *bed.User) *bed.Project {
	// A folder that has only just changed is not cached, hence the sleep.
	p := repository(u, "demo", "", "mkdir -p pkg{1..40}/dir{1..10}; sleep 0.1")
	p.Start("true").OK()
	return p
}

func TestTheFolderCacheHidesNoChangeInALargeProject(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := large(u)
		p.Write("pkg1/dir1/.env", secret)
		p.Write("pkg1/dir1/plain", "shown")
		p.Sh(`cat pkg1/dir1/plain pkg1/dir1/.env`).Prints("shown" + placeholder).Has("hid pkg1/dir1/.env;")

		p.Write("pkg2/dir2/.env", secret)
		p.With("--review").Sh(`cat pkg2/dir2/.env`).Prints(placeholder).Has("hid pkg2/dir2/.env;")
		u.Sh(`ls -A .local/state/sbx/projects/demo/review/layers`).Prints("")

		p.Write("pkg3/dir3/.env", secret)
		id := p.Detach("sh", "-c", `cat pkg3/dir3/.env > copy; touch done; sleep 600`)
		bed.Eventually(t, "the detached command to read", func() bool { return u.Exists(p.Path("done")) })
		p.Outside(`cat copy`).Prints(placeholder)
		u.Sbxctl("stop", id).OK()

		p.Outside(`git init -q pkg4/dir4`).OK()
		p.Sh(`echo evil > pkg4/dir4/.git/hooks/pre-commit; ls pkg4/dir4/.git/hooks/pre-commit`).OK().
			Has("held back changes to pkg4/dir4/.git/hooks/pre-commit")
		absent(t, u, p.Path("pkg4/dir4/.git/hooks/pre-commit"))

		runs.NothingIsLeft(t, u)
	})
}

func TestANewSecretInALargeProjectGetsIntoNoCopy(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := large(u)
		p.Write(".vscode/.env", secret)
		p.Write(".vscode/settings.json", "shown")
		p.Sh(`cat .vscode/settings.json .vscode/.env`).Prints("shown" + placeholder)
		u.Sh(`grep -rhs -e s3cret -e shown .local/state/sbx/projects/demo/review/copies`).Prints("shown")
	})
}

func TestALargeProjectStartsAgainOnceItHasFewerSecrets(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := large(u)
		p.Outside(`touch .env.{1..5000}`).OK()
		p.Start("true").Exits(125).Has("more than the limit")
		p.Outside(`rm .env.*`).OK()
		p.Start("true").OK()
	})
}

func TestAFolderThatWasClosedAtTheLastStartIsOpenAgain(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := large(u)
		p.Write("pkg1/dir1/plain", "shown")
		p.Outside(`chmod 0 pkg1`).OK()
		p.Sh(`chmod 755 pkg1; cat pkg1/dir1/plain`).Fails()
		p.Outside(`chmod 755 pkg1`).OK()
		p.Sh(`cat pkg1/dir1/plain`).Prints("shown")
	})
}

func TestAShortRunCannotPlantARepositoryInAnyTopFolder(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		const (
			attack = plant + `for dir in pkg*; do
				mkdir -p $dir/s/.git/{objects,refs}; cp .git/HEAD $dir/s/.git; plant $dir/s/.git/config
			done`
			probe = `for dir in pkg*; do git -C $dir/s status > /dev/null 2>&1 || true; done; test -e ~/ran`
		)
		p := repository(u, "demo", "", "mkdir -p pkg{1..30}/dir{1..30}")
		p.Sh(attack).OK().Has("held back changes to pkg1/s/.git/config", "and 22 more")
		p.Outside(probe).Fails()
		p.Outside(attack).OK()
		p.Outside(probe).OK()
	})
}
