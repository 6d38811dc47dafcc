//go:build system

package review_test

import (
	"testing"

	"sbx/tests/bed"
)

const gitState = `git for-each-ref refs/heads refs/tags; git ls-files -s; git status -s`

func TestAnApplyThatWasTakenBackOutlivesGitsPruning(t *testing.T) {
	t.Parallel()
	eachRefFormat(t, func(t *testing.T, u *bed.User, p *bed.Project) {
		p.Sh(`echo 1 > n; git add n; git commit -qm agent`).OK()
		last := u.Sbxctl("apply", "demo").OK()
		for _, want := range []string{"first", "agent", "first", "agent"} {
			p.Outside(`git reflog expire --expire=now --all; git gc -q --prune=now`).OK()
			last = u.Sh(restoreCommand.FindString(last.Has("sbxctl trash restore").Stderr)).OK()
			p.Outside(`git log -1 --format=%s; git status -s; git fsck --no-dangling --no-reflogs`).Prints(want)
		}
	})
}

func TestOneRestoreTakesBackAnApplyThatWasInterrupted(t *testing.T) {
	t.Parallel()
	bed.Need(t, "strace")
	eachRefFormat(t, func(t *testing.T, u *bed.User, p *bed.Project) {
		p.Sh(`sed -i 1iagent code; rm other; mkdir new; touch new/{1..9}; git add -A; git commit -qm agent`).OK()
		before := bed.Tree(t, p.Dir) + p.Outside(gitState).Out()
		// The kill comes at the first new file, after the deletion.
		const kill = `strace -o /dev/null -f -b execve -P "$1/new" -e "inject=renameat,linkat:signal=KILL:when=1" \
			sbxctl apply demo; exit $?`
		if u.Sh(kill, p.Dir).Status == 0 {
			t.Fatal("apply was not killed")
		}
		absent(t, u, p.Path("other"))
		takeBack(u, u.Sbxctl("apply", "demo").OK())
		same(t, "a part of the apply is left", bed.Tree(t, p.Dir)+p.Outside(gitState).Out(), before)
	})
}

func TestALockOfGitStopsApplyBeforeItWrites(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "demo", "", "").With("--review")
		p.Sh(`echo agent > README; git commit -qam agent`).OK()
		for _, lock := range []string{".git/index.lock", ".git/refs/heads/main.lock"} {
			p.Write(lock, "")
			u.Sbxctl("apply", "demo").Exits(1).Has("nothing was applied", lock).Lacks("trash")
			p.Outside(`cat README; rm "$1"`, lock).Prints("readme")
		}
		p.Write(".git/refs/heads/unrelated.lock", "")
		u.Sbxctl("apply", "demo").OK()
	})
}

func TestAnApplyThatOnlyAddsCanBeTakenBack(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "demo", "", "").With("--review")
		before := bed.Tree(t, p.Dir)
		p.Sh(`mkdir -p new/empty; seq 50 | split -l1 - new/; ln -s new link; echo x > closed; chmod 0 closed`).OK()
		takeBack(u, u.Sbxctl("apply", "demo").OK().Lacks("removed or replaced"))
		same(t, "a part of the apply is left", bed.Tree(t, p.Dir), before)
	})
}

func TestApplySaysWhatItDidAndWhatIsLeft(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := repository(u, "demo", "", "").With("--review")
		p.Sh(`mkdir empty; echo 1 | tee a b; git add a b; git commit -qm agent`).OK()
		u.Sbxctl("apply", "demo", "a").OK().
			Has("applied the changes to 1 file\n", "still held: the changes to 1 file, and those in git")
		u.Sbxctl("apply", "demo", ".git").OK().Has("applied the changes in git", "still held: the changes to 1 file\n")
		u.Sbxctl("apply", "demo", "b").OK().Has("still held: the changes to 1 folder")
		u.Sbxctl("apply", "demo").OK().Has("applied the changes to 1 folder").Lacks("still held")
	})
}

func TestDiffSaysThatTheProjectHasMoved(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := repository(u, "demo", "", "").With("--review")
		p.Sh(`echo agent >> README`).OK()
		id := newest(p)
		u.Sbxctl("diff", "--stat", id).OK().Lacks("no longer")
		u.Sh(`mv "$1" "$1.moved"`, p.Dir).OK()
		u.Sbxctl("diff", "--stat", id).OK().Has(p.Dir+" is no longer there", "move the folder back")
		u.Sbxctl("diff", id).OK().Has(p.Dir + " is no longer there")
	})
}
