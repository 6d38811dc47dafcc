//go:build system

package main

import (
	"fmt"
	"os/exec"
	"testing"

	"sbx/tests/bed"
)

// benchWorktree compares a start in a new worktree with making one by hand. The command leaves a file, so that the
// time does not include removing the worktree again.
func benchWorktree(t testing.TB) {
	p := addFiles(newProject(newUser(t, bed.Systemd), "shop"), smallProject, fileSize)
	p.Outside(`git repack -adq; sync --file-system .`).OK() // as in a clone
	made := 0
	next := func() string {
		p.Outside(`rm -rf "$PWD.worktrees"; git worktree prune; sync --file-system .`).OK()
		made++
		return fmt.Sprint("task-", made)
	}

	comparisons(fmt.Sprintf("Start to exit in a new worktree, with snapshots, %d files, ms", smallProject))
	for _, backend := range backends {
		on := onBackend(t, p, backend)
		plain := timed(t, "a plain start", func() *exec.Cmd { return on.Command("touch", "file") })
		inNew := timed(t, backend, func() *exec.Cmd { return on.With("--worktree", next()).Command("touch", "file") })
		idle := timed(t, backend+", and removing it", func() *exec.Cmd {
			return on.With("--worktree", next()).Command("true")
		})
		add := timed(t, "`git worktree add`", func() *exec.Cmd {
			return p.User.Command("git", "-C", p.Dir, "worktree", "add", "-q", p.Dir+".worktrees/"+next())
		})
		interleave(*rounds, plain, inNew, idle, add)

		byHand := &series{name: "`git worktree add` and two plain starts"}
		for _, value := range add.values {
			byHand.values = append(byHand.values, value+2*plain.median())
		}
		atMost(inNew, byHand, 1)
		compare(idle, byHand)
		compare(inNew, add)
		compare(inNew, plain)
	}
}
