//go:build system

package dbus_test

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// A write lease on the policy file blocks the planner in open(2), as a stuck file system would.
func TestThePlannerRunsInAUnitOfTheCallersAndBlocksNobodyElse(t *testing.T) {
	t.Parallel()
	root, u, other := bed.Root(t), bed.NewUser(t), bed.NewUser(t)
	group, _ := bed.NewGroup(t, u)
	u.Groups = nil // as in a login from before the user joined
	p := u.Project("demo", runs.Offline)
	other.Project("demo", runs.Offline)
	lease, err := unix.Open(p.PolicyFile(), unix.O_RDWR|unix.O_CLOEXEC, 0)
	bed.Check(t, err)
	_, err = unix.FcntlInt(uintptr(lease), unix.F_SETLEASE, unix.F_WRLCK)
	bed.Check(t, err)

	start := bed.Begin(t, u.Command("busctl", "call", "io.sbx.Manager1", "/io/sbx/Manager1", "io.sbx.Manager1",
		"Start", "sasa{sv}", "demo", "1", "true", "0"))
	var planner string
	bed.Eventually(t, "the planner", func() bool {
		planner = root.Run("pgrep", "--exact", "--uid", fmt.Sprint(u.UID), "sbxctl").Out()
		return planner != ""
	})
	root.Run("cat", "/proc/"+planner+"/cgroup").Has(fmt.Sprintf("/sbx-%d.slice/sbx-planner-", u.UID)).Lacks("sbxd")
	root.Run("grep", "CapPrm", "/proc/"+planner+"/status").Has("0000000000000000")
	root.Run("id", "--name", "--groups", u.Name).Has(group)
	root.Run("ps", "-o", "supgrp:100=", "-p", planner).OK().Lacks(group)
	client(busctl).ends(t, other, client(busctl).start(other, "demo", "exit 3"), 3)

	unix.Close(lease)
	start.Wait().OK()
	runs.NothingIsLeft(t, u)
}
