//go:build system

package review_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"sbx/tests/bed"
)

func TestUnderReviewEveryWriteGoesToALayer(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		u.Write("lib/code", "old\n")
		u.Write("notes.txt", "old\n")
		p := repository(u, "demo", `filesystem { write = ["~/lib", "~/notes.txt"] }`, "echo old > code").
			With("--review")
		const all = `code ~/lib/code ~/notes.txt`
		p.Sh(`git status -s; pwd`).Prints(p.Dir).Lacks("held")
		one := p.Detach("sleep", "600")
		two := p.Detach("sleep", "600")
		inside(u, one, `echo one | tee `+all).OK()
		inside(u, two, `cat `+all+` | uniq; echo two > code`).Prints("old")
		u.Sbxctl("diff", one).OK().Has("+one", "lib/code", "notes.txt").Lacks("two")
		u.Sbxctl("apply", one).Exits(1).Has("while it runs", "sbxctl stop")
		u.Sbxctl("discard", one).Exits(1).Has("while it runs")
		u.Sbxctl("stop", one).OK()
		u.Sbxctl("stop", two).OK()
		p.Outside(`cat ` + all + ` | uniq`).Prints("old")

		u.Sbxctl("apply", one).OK().Has("3 files")
		p.Outside(`cat ` + all + ` | uniq`).Prints("one")
		u.Sbxctl("apply", two).Exits(1).Has("conflict")
		u.Sbxctl("discard", two).OK()
		u.Sh(`ls -A .local/state/sbx/projects/*/review/layers`).Prints("")
	})
}

func TestAFileSystemThatCannotStoreALayerIsRefused(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "demo", "", "mkdir .claude; touch .claude/x")
		u.Env = append(u.Env, "XDG_STATE_HOME="+u.Mkdir("/var/opt/"+u.Name)) // the box's root is an overlay
		p.With("--review").Sh(`touch ran`).Exits(125).Has("overlayfs", "XDG_STATE_HOME")
		absent(t, u, p.Path("ran"))
		p.Sh(`touch ran; echo new > .claude/x`).OK().Has("held")
		p.Outside(`cat ran .claude/x`).Prints("")
	})
}

func TestALayerOutlivesItsRecord(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	u.Backend = bed.Rootless
	p := u.Project("demo", offline).With("--review")
	p.Sh(`head -c 3M /dev/urandom > big`).OK().Has("held for review")
	id := newest(p)
	u.Sbxctl("list", "--all").OK().Has(id, "3M")
	u.Sh(`rm -r .local/state/sbx/rootless`).OK()
	u.Sbxctl("list", "--all").OK().Has(id, "3M")
	u.Sbxctl("diff", "--stat", "demo").OK().Has("big")
	u.Sh(`mv src/demo src/moved; sbxctl apply "$1"`, id).Exits(1).Has("no longer there")
	u.Sh(`mv src/moved src/demo`).OK()
	u.Sbxctl("apply", id[:5]).OK()
	p.Outside(`wc -c < big`).Prints("3145728")
}

func TestDiffIsAPatchThatGitCanApply(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		const setup = `mkdir dir; seq 30 | tee edited moved deleted script kind dir/file tracked.log > .envrc
			printf 'a\r\nb\r\n' > dos
			seq 9 | gzip -n | tee binary > gone.gz
			printf 'node_modules/\n*.log\n' > .gitignore; git add -f tracked.log`
		const work = `sed -i s/15/fifteen/ edited; mv moved 'new name é'
			rm deleted gone.gz kind; ln -s edited kind; chmod +x script
			rm -r dir; echo file > dir; seq 999 | gzip -n > binary; printf 'c\r\n' >> dos
			printf 'no end' > open; touch empty
			printf 'safe\r\033[2Jhidden\n' > $'\033]0;title\a\n"name'; echo evil >> .envrc; echo more >> tracked.log
			echo sneaky >> .gitignore; echo code > sneaky;`
		p := repository(u, "demo", "", setup)
		direct := repository(u, "direct", "", setup)
		patched := repository(u, "patched", "", setup)
		direct.Outside(work).OK()
		p.With("--review").Sh(work + `mkdir -p node_modules/left-pad; echo x | tee node_modules/left-pad/{1,2}.js
			echo hook > .git/hooks/pre-push; git commit -qm 'Fix the thing' edited`).OK()

		diff := u.Sbxctl("diff", "demo").OK().Lacks("left-pad", "\033", "\a", "safe\r").
			Has("ignored: node_modules: 2 files", "rename to", `\x1b[2Jhidden`,
				"refs/heads/main", "Fix the thing", "# +hook")
		if !strings.HasPrefix(diff.Stdout, "# PROTECTED: .envrc") {
			t.Errorf("the protected paths do not come first:\n%s", diff.Stdout)
		}
		patched.Outside(`git apply "$1"`, u.Write("patch", diff.Stdout)).OK()
		same(t, "the patch gives another tree", bed.Tree(t, patched.Dir), bed.Tree(t, direct.Dir))
		u.Sbxctl("diff", "--stat", "demo").OK().Has("+1 -1", "(PROTECTED)", "files changed", "node_modules").
			Lacks("left-pad", "\033")

		terminal := u.Terminal()
		terminal.Type(`sbxctl diff demo; echo $((6*7))end`)
		screen := terminal.WaitFor("42end")
		if !strings.Contains(screen, `+safe\r\x1b[2Jhidden`) || !strings.Contains(screen, "Binary files") {
			t.Errorf("the terminal shows:\n%s", screen)
		}
	})
}

func TestCommitsArriveAsCommits(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "demo", "", "touch other").With("--review")
		const commit = `echo "$1" > README; git commit -qam "$1"; echo evil > .git/hooks/post-commit;`
		p.Sh(commit+`git gc -q`, "one").OK()
		one := newest(p)
		p.Sh(commit, "two").OK()
		p.Outside(`touch other; git status -s; git branch mine; git tag -am tag v1`).OK() // this rewrites the index
		u.Sbxctl("apply", one).OK().Has("still held", ".git/hooks")
		p.Outside(`git log --format=%s | xargs; git status -s; git fsck --no-dangling; git describe mine`).
			Prints("one first\nv1")
		absent(t, u, p.Path(".git/hooks/post-commit"))

		u.Sbxctl("apply", "demo").Exits(1).Has("README", "refs/heads/main", "--branch")
		u.Sbxctl("apply", "--branch", "main", "demo").Exits(1).Has("exists")
		u.Sbxctl("apply", "--branch", "../../config", "demo").Exits(1).Has("cannot name")
		u.Sbxctl("apply", "--branch", "try/2", "demo").OK()
		p.Outside(`git log --format=%s try/2 | xargs; git fsck --no-dangling; cat README`).Prints("two first\none")

		// The user's commit stays if the sandbox made none, and so does a repository that the sandbox deleted.
		p.Sh(`git update-index --force-write-index; echo agent > new`).OK()
		p.Outside(`echo user > other; git commit -qam user`).OK()
		u.Sbxctl("apply", "demo").OK()
		p.Sh(`rm -rf .git`).OK()
		u.Sbxctl("apply", "demo").OK().Has("still held")
		p.Outside(`git log --format=%s -1; git status -s`).Prints("user\n?? new")
	})
}

func TestAConflictIsReportedBeforeAnythingIsWritten(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", offline).With("--review")
		p.Outside(`mkdir dir; echo old | tee both clean removed deleted dir/file`).OK()
		p.Sh(`echo agent | tee both clean removed added; rm -r deleted dir`).OK()
		p.Outside(`echo user | tee both deleted added dir/new; rm removed`).OK()
		before := bed.Tree(t, p.Dir)
		u.Sbxctl("diff", "demo").OK().Has("CONFLICT: both").Lacks("CONFLICT: clean")
		u.Sbxctl("apply", "demo").Exits(1).Has("5 conflicts", "both:", "removed:", "deleted:", "added:", "dir/new:")
		same(t, "apply wrote something", bed.Tree(t, p.Dir), before)

		u.Sbxctl("apply", "demo", "nothing").Exits(1).Has("holds no change")
		p.Outside(`cd dir; sbxctl apply demo ../clean; cd ..; cat clean; echo later > clean`).Prints("agent")
		applied := u.Sbxctl("apply", "--overwrite", "demo").OK().Has("your version is saved")
		p.Outside(`grep -r . | sort | xargs`).Prints("added:agent both:agent clean:later removed:agent")
		takeBack(u, applied)
		p.Outside(`cat both deleted added dir/new | xargs`).Prints("user user user user")

		// The user deletes a file while the sandbox is still running.
		id := p.Detach("sleep", "600")
		inside(u, id, `echo more >> both`).OK()
		p.Outside(`rm both`).OK()
		u.Sbxctl("stop", id).OK()
		u.Sbxctl("apply", id).Exits(1).Has("both:")
	})
}

func TestApplyStaysInTheProjectAndMakesNothingSpecial(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		outside := u.Write("outside/file", "mine")
		p := u.Project("demo", offline).With("--review")
		p.Outside(`mkdir swapped; ln -s ~/outside link; ln -s ~/outside/file last`).OK()
		p.Sh(`rm link last; mkdir link; echo agent | tee link/file last swapped/file program
			chmod 6755 program || chmod 755 program; truncate -s 100G sparse
			echo x > closed; ln closed closed2; chmod 0 closed`).OK()
		p.Outside(`rmdir swapped; ln -s ~/outside swapped`).OK()
		upper := u.Sh(`echo ~/.local/state/sbx/projects/*/review/layers/*/0/upper`).Out()
		bed.Check(t, syscall.Mknod(upper+"/device", syscall.S_IFCHR|0o666, 1<<8|3))
		bed.Check(t, syscall.Chmod(upper+"/program", 0o6755))

		u.Sbxctl("diff", "demo").OK().Has("sparse: is new, and is left out")
		u.Sbxctl("apply", "demo").Exits(1).Has("swapped")
		u.Sbxctl("apply", "--overwrite", "demo").OK()
		p.Outside(`cat "$1"; stat -c ' %a' program; cat last link/file swapped/file | uniq`, outside).
			Prints("mine 755\nagent")
		p.Outside(`stat -c %a closed closed2`).Prints("0\n0")
		absent(t, u, p.Path("device"))
	})
}

func TestApplyFinishesAfterAFullDiskOrAKill(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		const setup = `mkdir old kind; echo old | tee old/{1..50} kind/x file edited`
		const work = `rm -r old kind file; echo new | tee kind edited; mkdir file; yes | head -c 3M > file/big
			mkdir many; for i in {1..3000}; do echo new > many/$i; done; chmod 555 many`
		p := u.Project("demo", offline).With("--review")
		direct := u.Project("direct", offline)
		bed.Check(t, syscall.Mount("tmpfs", p.Dir, "tmpfs", 0, "size=1m,mode=755"))
		t.Cleanup(func() { bed.Check(t, syscall.Unmount(p.Dir, syscall.MNT_DETACH)) })
		bed.Check(t, os.Chown(p.Dir, int(u.UID), int(u.GID)))
		direct.Outside(setup + "\n" + work).OK()
		p.Outside(setup).OK()
		p.Sh(work).OK()

		u.Sbxctl("apply", "demo").Exits(1).Has("no space left", "again")
		bed.Check(t, syscall.Mount("", p.Dir, "", syscall.MS_REMOUNT, "size=64m"))
		apply := bed.Begin(t, u.Command("sbxctl", "apply", "demo"))
		for !u.Exists(p.Path("many/1")) && !apply.Ended() {
			continue
		}
		_ = apply.Cmd.Process.Kill() // on a busy machine it may have finished
		t.Log("the killed apply exited with", apply.Wait().Status)
		u.Sbxctl("apply", "demo").OK()
		same(t, "the tree is incomplete or has a stray file", bed.Tree(t, p.Dir), bed.Tree(t, direct.Dir))
	})
}
