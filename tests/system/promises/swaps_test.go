//go:build system

package promises_test

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"sbx/internal/model/plan"
	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// These tests run alone: a swap must fall between two system calls, so it needs a core of its own.

// swapForEver exchanges two entries as fast as it can, until the test ends.
func swapForEver(t *testing.T, a, b string) {
	t.Helper()
	done := make(chan struct{})
	go func() {
		defer close(done)
		for t.Context().Err() == nil {
			_ = unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
		}
	}()
	t.Cleanup(func() { <-done })
}

// onBothSides starts sandboxes until enough of them have met each of the two entries.
func onBothSides(t *testing.T, start func() (ran bool)) {
	t.Helper()
	seen := map[bool]int{}
	for tries := 0; tries < 100 || seen[true] < 3 || seen[false] < 3; tries++ {
		if t.Failed() || tries == 3000 {
			t.Fatalf("%d starts ran and %d were refused", seen[true], seen[false])
		}
		seen[start()]++
	}
}

func TestASymlinkSwappedDuringTheStartGivesNothing(t *testing.T) {
	bed.EachBackendInTurn(t, func(t *testing.T, u *bed.User) {
		_, dir := inAClosedHome(t)
		u.Write("data/file", "harmless")
		u.Sh(`ln -s "../..$1" link`, dir).OK()
		p := u.Project("demo", runs.Offline).With("--write", u.Path("data"))
		swapForEver(t, u.Path("data"), u.Path("link"))
		onBothSides(t, func() bool {
			result := p.Sh(`cat ~/data/file "$1/file"; echo x > ~/data/mark`, dir).Lacks("private")
			return strings.Contains(result.Stdout, "harmless")
		})
		bed.Root(t).Run("ls", dir).Prints("file")
	})
}

// systemd mounts each of ReadWritePaths on itself by name, so it looks the path up twice. If the caller could swap
// it in between, their own folder would be mounted on the system's.
func TestASwappedPathDoesNotReplaceWhatRootRuns(t *testing.T) {
	u := bed.NewUser(t)
	mark := "/dev/shm/" + u.Name
	program := u.Write("mine/sbx/sbx-setup", "#!/bin/sh\nid -u > "+mark+"\n")
	u.Sh(`chmod +x "$1"; "$1"; rm "$2"; ln -s ../../usr/libexec link
		test -x link/sbx/sbx-setup`, program, mark).OK()
	swapForEver(t, u.Path("mine"), u.Path("link"))
	onBothSides(t, func() bool {
		p := handMade(u, plan.Mount{Kind: plan.Write, Source: u.Path("mine/sbx"), Target: "/mine"})
		p.Command.Args = []string{"true"}
		result := startPlan(t, u, p)
		if uid, err := os.ReadFile(mark); err == nil {
			t.Errorf("the caller's program was run by uid %s", uid)
		}
		return result.Status == 0
	})
}
