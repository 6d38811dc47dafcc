//go:build system

package review_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sbx/internal/workspace/safefs"
	"sbx/tests/bed"
)

const (
	agentWork = `sed -i 1iagent code; rm other; mkdir other; echo agent > other/file; git add -A; git commit -qm agent
		git branch -qD old; git tag v1; git init -q nested; git -C nested commit -qm nested --allow-empty`
	userWork   = `git commit -qm user --allow-empty; sed -i 4iuser code; git commit -qam user`
	afterApply = `xargs < code; git log --format=%s | sort | cut -c-5 | xargs; git status -s
		git -C nested log --format=%s
		git for-each-ref --format='%(subject)' refs/sbx refs/tags; find . -name '.sbx-*'`
	wanted = "agent 1 2 3 user 4 5 6 7 8 9\nMerge agent first user user\n?? nested/\nnested\nold\nagent"
)

func bothSidesWork(p *bed.Project) {
	p.Outside(`git branch old $(git commit-tree -m old @:)`).OK()
	p.Sh(agentWork).OK()
	p.Outside(userWork).OK()
}

func TestApplyFinishesItsMergesAfterAKillAtAnyStep(t *testing.T) {
	t.Parallel()
	bed.Need(t, "strace")
	eachRefFormat(t, func(t *testing.T, u *bed.User, p *bed.Project) {
		bothSidesWork(p)
		// strace counts for each thread and each call, and every try starts from where the last one got to.
		const kill = `strace -o /dev/null -f -b execve -e "inject=renameat,unlinkat,linkat:signal=KILL:when=$1" \
			sbxctl apply demo`
		tries := 1
		for ; u.Sh(kill+"; exit $?", fmt.Sprint(tries)).Lacks("conflict", "cannot").Status != 0; tries++ {
			if tries == 200 {
				t.Fatal("apply never finishes")
			}
		}
		if tries == 1 {
			t.Fatal("apply was never killed")
		}
		p.Outside(afterApply).Prints(wanted)
	})
}

func TestApplyFinishesAfterTheStateFolderWasFull(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "demo", "", "seq 9 | tee code > other").With("--review")
		bothSidesWork(p)
		before := bed.Tree(t, p.Dir)
		// Only the trash and the merges get a small disk, since a layer needs a real one.
		for _, dir := range strings.Fields(u.Sh(`cd .local/state/sbx/projects/demo/review
			for dir in layers/*/ snapshots.v1/; do case $dir in layers*) dir+=scratch;; *) dir+=trash;; esac
			mkdir -p $dir; realpath $dir; done`).Out()) {
			options := fmt.Sprintf("size=4k,uid=%d", u.UID)
			bed.Check(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, options))
			bed.Check(t, os.WriteFile(dir+"/filler", make([]byte, 4096), 0o644))
			result := u.Sbxctl("apply", "--overwrite", "demo")
			bed.Check(t, syscall.Unmount(dir, syscall.MNT_DETACH))
			result.Exits(1).Has("no space left", "nothing is lost")
			same(t, "apply wrote something", bed.Tree(t, p.Dir), before)
		}
		u.Sbxctl("apply", "demo").OK()
		p.Outside(afterApply).Prints(wanted)
	})
}

// makeOld removes from a project's layer what version 0.1.1 did not record.
func makeOld(t *testing.T, u *bed.User) {
	layer := u.Sh(`echo ~/.local/state/sbx/projects/demo/review/layers/*`).Out()
	for _, name := range []string{"about", "seen"} {
		path := filepath.Join(layer, name)
		table, err := safefs.LoadTable(path)
		bed.Check(t, err)
		for key := range table {
			if name == "seen" {
				table[key] = "1"
			} else if strings.HasPrefix(key, "refs:") || strings.HasPrefix(key, "identity:") {
				delete(table, key)
			}
		}
		bed.Check(t, table.Save(path))
		bed.Check(t, os.Chown(path, int(u.UID), int(u.GID)))
	}
}

func TestALayerOfTheLastReleaseLosesNothingEither(t *testing.T) {
	t.Parallel()
	eachRefFormat(t, func(t *testing.T, u *bed.User, p *bed.Project) {
		p.Outside(`mkdir data spare; echo old > data/a; echo mine > spare/a`).OK()
		p.With("--no-snapshot").Sh(`echo agent | tee code data/a; git commit -qam agent; git pack-refs --all`).OK()
		makeOld(t, u)
		p.Outside(`echo user > other; git commit -qam user; git branch mine; git pack-refs --all
			mv data old; mv spare data; touch data/later`).OK()
		u.Sbxctl("apply", "demo").Exits(1).Has("1 conflict", "data/a")
		u.Sbxctl("apply", "demo", "code", ".git").OK()
		p.Outside(`for ref in @^1 @^2 mine; do git log -1 --format=%s $ref; done | xargs
			git status -suno; cat data/a`).Prints("user agent user\nmine")
	})
}

func TestAReplacedFileKeepsItsGroupAndAttributes(t *testing.T) {
	t.Parallel()
	// This is user::rw-, user:7:r--, group::r--, mask::r--, other::r--.
	const acl = "\x02\x00\x00\x00\x01\x00\x06\x00\xff\xff\xff\xff\x02\x00\x04\x00\x07\x00\x00\x00" +
		"\x04\x00\x04\x00\xff\xff\xff\xff\x10\x00\x04\x00\xff\xff\xff\xff\x20\x00\x04\x00\xff\xff\xff\xff"
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", offline).With("--review")
		file := p.Write("file", "old")
		p.Sh(`echo new > file`).OK()
		attributes := map[string]string{"system.posix_acl_access": acl, "user.note": "kept"}
		for name, value := range attributes {
			bed.Check(t, syscall.Setxattr(file, name, []byte(value), 0))
		}
		// A new file in this folder would get another group.
		bed.Check(t, os.Chown(p.Dir, -1, 7))
		bed.Check(t, syscall.Chmod(p.Dir, 0o2755))
		u.Sbxctl("apply", "demo").OK()
		p.Outside(`cat file; stat -c %g file`).Prints(fmt.Sprint("new\n", u.GID))
		for name, value := range attributes {
			if got, _ := safefs.Plain.Attribute(file, name); got != value {
				t.Errorf("%s is %q", name, got)
			}
		}
	})
}
