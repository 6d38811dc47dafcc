//go:build system

// Package undo_test shows that what a run changes is listed and can be taken back, and that nothing is lost on the way.
package undo_test

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/diff"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

const store = ".local/state/sbx/projects/demo/review/snapshots.v1"

// repository returns the project "demo", with one commit of everything that the script creates.
func repository(u *bed.User, policy, script string) *bed.Project {
	configureGit(u)
	p := u.Project("demo", runs.Offline+"\n"+policy)
	p.Outside("git init -q; echo readme > README\n" + script + "\ngit add -A; git commit -qm first").OK()
	return p
}

func configureGit(u *bed.User) {
	u.Write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"+
		"[gc]\nautoDetach = false\n[maintenance]\nauto = false\n")
}

// refFormats lists the ways of storing refs that the box's git has.
func refFormats(u *bed.User) []string {
	if strings.Contains(u.Sh("git init -h || true").Stdout, "ref-format") {
		return []string{"files", "reftable"}
	}
	return []string{"files"}
}

// state describes a project's files, and what git has: refs, index, stash and any complaint of fsck.
func state(t *testing.T, p *bed.Project) string {
	t.Helper()
	const git = `set +e; exec 2>&1; git symbolic-ref -q HEAD; git rev-parse -q --verify HEAD; git for-each-ref
		git ls-files -s; git stash list; git fsck --no-dangling --no-progress; echo "fsck: $?"`
	return bed.Tree(t, p.Dir) + p.Outside(git).Stdout
}

func same(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("%s\n%s", what, diff.Diff("want", []byte(want), "got", []byte(got)))
	}
}

var restoreHint = regexp.MustCompile(`sbxctl trash restore .*`)

// restore runs the command that a result has printed, with more flags.
func restore(u *bed.User, printed bed.Result, flags ...string) bed.Result {
	printed.Has("sbxctl trash restore")
	return u.Sh(restoreHint.FindString(printed.Stderr) + " " + strings.Join(flags, " "))
}

// smallDisk mounts a tmpfs on a new folder of the user's, and returns a function that changes its size.
func smallDisk(t *testing.T, u *bed.User, dir, size string) (resize func(size string)) {
	t.Helper()
	dir = u.Mkdir(dir)
	options := fmt.Sprintf("size=%s,mode=700,uid=%d,gid=%d", size, u.UID, u.GID)
	bed.Check(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, options))
	t.Cleanup(func() { bed.Check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return func(size string) { bed.Check(t, syscall.Mount("", dir, "", syscall.MS_REMOUNT, "size="+size)) }
}
