//go:build system

package undo_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

var (
	seeds     = flag.Uint64("seeds", 8, "how many random scripts to try on each backend")
	firstSeed = flag.Uint64("first-seed", 0, "the first of them")
)

// In an operation, @A and @B stand for paths, @R for a ref and @N for a number. With few names, they often hit what
// an earlier one made.
var (
	fileOperations = []string{
		"echo @N > @A", "echo @N > @A", "echo @N >> @A", ": > @A", `printf '@N\0\377' > @A`, "seq @N0 > @A",
		"touch @A", "mkdir -p @A", "mkdir -p @A && echo @N > @A/b", "rm -f @A", "rm -rf @A", "rm -rf @A && mkdir @A",
		"mv -f @A @B", "mv -fT @A @B", "mv -fT @A t && mv -fT @B @A && mv -fT t @B", "cp -f @A @B", "ln -f @A @B",
		"ln -sfn @B @A", "chmod 700 @A", "chmod g+w @A", "test -f @A && chmod 444 @A", "echo @N > @A.log",
		"echo /a/ >> .gitignore",
	}
	gitOperations = []string{
		"git add -A", "git add @A", "git add -A; git commit -m @N", "git add -A; git commit -m @N",
		"git commit --amend --allow-empty -m @N", "git switch -c @R", "git switch -f @R", "git switch --detach",
		"git branch @R", "git branch -D @R", "git tag -f @R", "git tag -fam @N v@N", "git reset --hard HEAD~",
		"git merge -m @N @R", "git rebase @R", "git stash", "git stash -u", "git stash pop", "git stash clear",
		"git clean -fdx", "git pack-refs --all", "git gc", "git reflog expire --expire=now --all; git gc --prune=now",
	}
	// lastOperations leave little for others to work on.
	lastOperations = []string{
		"rm -rf ./* .[!.]*", "rm -rf .git", "rm -rf .git; git init; git add -A; git commit -m @N", "rm -rf .git/refs",
		"rm -rf .git/objects", "echo junk > .git/HEAD",
		"cd .git/objects; mkdir ee; : > ee/$(printf %038d @N); echo junk | tee pack/pack-0.{idx,pack}; cd -",
		"echo junk > .git/packed-refs", "git init @A",
		"chmod 555 @A", "chmod 0 @A", "mkfifo @A", "git worktree add w", "true", "true",
	}
)

func script(r *rand.Rand, length int, from ...[]string) string {
	path := func() string {
		parts := make([]string, 1+r.IntN(2)+r.IntN(2)*r.IntN(2))
		for i := range parts {
			parts[i] = []string{"a", "b", "c", "d é\xff"}[r.IntN(4)]
		}
		return "'" + strings.Join(parts, "/") + "'"
	}
	lines := "set +e; exec > /dev/null 2>&1\n"
	for range length {
		ref := []string{"main", "x", "x/y", "z"}[r.IntN(4)]
		operands := strings.NewReplacer("@A", path(), "@B", path(), "@R", ref, "@N", fmt.Sprint(r.IntN(999)))
		list := from[r.IntN(len(from))]
		lines += operands.Replace(list[r.IntN(len(list))]) + "\n"
	}
	return lines + "true\n"
}

func TestUndoRestoresEverythingAndTheTrashBringsItBack(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		configureGit(u)
		for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
			t.Run(fmt.Sprint(seed), func(t *testing.T) { tryScript(t, u.In(t), seed) })
		}
	})
}

func tryScript(t *testing.T, u *bed.User, seed uint64) {
	r := rand.New(rand.NewPCG(seed, uint64(len(u.Backend))))
	formats := refFormats(u)
	// An ignored folder has no snapshot, so only the run itself may ignore one.
	before := fileOperations[:len(fileOperations)-1]
	setup := "GIT_DEFAULT_REF_FORMAT=" + formats[r.IntN(len(formats))] + ` git init -q; echo '*.log' > .gitignore
				mkdir -p {a,b}/{a,c}; echo 1 | tee c {a,b}/b {a,b}/{a,c}/{a,b}; git add -A; git commit -qm first
				` + strings.ReplaceAll(script(r, 20, before, gitOperations), "git rebase", "git merge -m rebase")
	work := script(r, 30, fileOperations, gitOperations) + script(r, 2, lastOperations)
	story := fmt.Sprintf("seed %d\n%s# in the sandbox:\n%s", seed, setup, work)
	p := u.Project(fmt.Sprint("p", seed), runs.Offline)
	p.Outside(setup).OK()
	start := state(t, p)
	p.Sh(work).OK()
	end, endFiles := state(t, p), bed.Tree(t, p.Dir)

	undone := u.Sbxctl("undo", "--yes", p.Name)
	same(t, fmt.Sprintf("undone: %s\n%s", story, undone), state(t, p), start)
	undone.OK()
	if !strings.Contains(start, "fsck: 0") {
		t.Fatalf("git fsck fails after %s", story)
	}
	u.Sbxctl("undo", "--yes", p.Name).OK().Has("nothing to undo")
	if start == end {
		return
	}
	p.Outside(`git status > /dev/null; git prune`).OK()
	restored := restore(u, undone)
	story = fmt.Sprintf("restored: %s\n%s", story, restored)
	same(t, story, bed.Tree(t, p.Dir), endFiles)
	// git's objects are never removed, so a repository that the run broke may be less broken.
	if strings.Contains(end, "fsck: 0") {
		same(t, story, state(t, p), end)
	}
	restored.OK()
}
