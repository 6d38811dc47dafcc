//go:build system

package faults_test

import (
	"fmt"
	"strings"
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// The planner of a D-Bus Start is blocked on the policy file, as it would be on a stuck file system.
func TestThePlannerRunsInAUnitOfTheCallersAndBlocksNobodyElse(t *testing.T) {
	t.Parallel()
	root, u, other := bed.Root(t), bed.NewUser(t), bed.NewUser(t)
	group, _ := bed.NewGroup(t, u)
	u.Groups = nil // as in a login from before the user joined
	p := u.Project("demo", runs.Offline)
	other.Project("demo", runs.Offline)
	start := func(u *bed.User) *bed.Process {
		return bed.Begin(t, u.Command("busctl", "call", "io.sbx.Manager1", "/io/sbx/Manager1", "io.sbx.Manager1",
			"Start", "sasa{sv}", "demo", "1", "true", "0"))
	}
	wait := stall(t, p.PolicyFile())
	blocked := start(u)
	planner, release := wait()
	root.Run("cat", "/proc/"+planner+"/cgroup").Has(fmt.Sprintf("/sbx-%d.slice/sbx-planner-", u.UID)).Lacks("sbxd")
	root.Run("grep", "CapPrm", "/proc/"+planner+"/status").Has("0000000000000000")
	root.Run("id", "--name", "--groups", u.Name).Has(group)
	root.Run("ps", "-o", "supgrp:100=", "-p", planner).OK().Lacks(group)
	start(other).Wait().OK()

	release()
	blocked.Wait().OK()
	runs.NothingIsLeft(t, u)
}

func TestNothingStartsForACallerWhoGaveUpOnThePlanner(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := u.Project("demo", runs.Offline)
	wait := stall(t, p.PolicyFile())
	caller := bed.Begin(t, u.Command("busctl", "call", "io.sbx.Manager1", "/io/sbx/Manager1", "io.sbx.Manager1",
		"Start", "sasa{sv}", "demo", "2", "sleep", "600", "1", "no_snapshot", "b", "true"))
	_, release := wait()
	bed.Check(t, caller.Cmd.Process.Kill())
	caller.Wait()
	release()
	bed.Eventually(t, "the refusal is in the journal", func() bool {
		journal := bed.Root(t).Sh(`journalctl --all --output=cat SBX_UID="$1"`, fmt.Sprint(u.UID))
		return strings.Contains(journal.Stdout, "left the bus")
	})
	runs.NothingIsLeft(t, u)
}
