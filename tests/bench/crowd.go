//go:build system

package main

import (
	"fmt"
	"testing"

	"sbx/tests/bed"
)

// benchCrowd measures a start while many other sandboxes run. On the systemd backend, each sandbox with a key leaves
// a credential mount on the host. Every unit with its own mount namespace has to copy those mounts, so an unrelated
// unit is measured too. Sandboxes without a key show how much of the cost is due to the mounts.
func benchCrowd(t testing.TB) {
	newServer(t)
	comparisons(fmt.Sprintf("Start to exit of `true` while %d sandboxes run, ms", *sandboxes))

	systemd := sbx(t, bed.Systemd)
	unit := hardenedUnit(t)
	keyed := newProject(newUser(t, bed.Systemd), "crowd")
	measureBeside(t, keyed, "with keys", systemd, unit)
	unkeyed := newUser(t, bed.Systemd).Project("crowd", allowRule(allowedHost))
	unkeyed.Outside("git init -q").OK()
	measureBeside(t, unkeyed, "without keys", systemd, unit)

	keyed = newProject(newUser(t, bed.Rootless), "crowd")
	measureBeside(t, keyed, "with keys", sbx(t, bed.Rootless))
}

// measureBeside compares starts with and without many running sandboxes of a project. The two cannot be interleaved,
// so half of the starts without them come before and half after, which evens out a drift in the machine's speed.
func measureBeside(t testing.TB, crowd *bed.Project, kind string, tools ...*tool) {
	var alone, crowded []*series
	for _, s := range tools {
		alone = append(alone, timed(t, "none running", s.runTrue))
		crowded = append(crowded, timed(t, s.name+", beside sandboxes "+kind, s.runTrue))
	}
	interleave((halfRounds()+1)/2, alone...)
	projects := []*bed.Project{crowd}
	ids := startIdle(t, projects)
	interleave(halfRounds(), crowded...)
	stopIdle(t, projects, ids)
	interleave((halfRounds()+1)/2, alone...)
	for i := range tools {
		compare(crowded[i], alone[i])
	}
}

// startIdle starts detached sandboxes all at once, spread over the projects. Each then resolves a name, which shows
// that its gateway is ready.
func startIdle(t testing.TB, projects []*bed.Project) (ids []string) {
	var starts []*bed.Process
	for n := range *sandboxes {
		p := projects[n%len(projects)]
		starts = append(starts, bed.Begin(t, p.With("--detach").Command("sleep", "infinity")))
	}
	for _, start := range starts {
		ids = append(ids, start.Wait().OK().Out())
	}
	for n, id := range ids {
		projects[n%len(projects)].User.Sbxctl("exec", id, "getent", "hosts", allowedHost).OK()
	}
	return ids
}

// stopIdle stops the sandboxes that startIdle started.
func stopIdle(t testing.TB, projects []*bed.Project, ids []string) {
	var stops []*bed.Process
	for n, id := range ids {
		stops = append(stops, bed.Begin(t, projects[n%len(projects)].User.Command("sbxctl", "stop", id)))
	}
	for _, stop := range stops {
		stop.Wait().OK()
	}
	waitForNoUnits(t)
}

func waitForNoUnits(t testing.TB) {
	bed.Eventually(t, "the last unit to be removed", func() bool {
		return bed.Root(t).Run("systemctl", "list-units", "--all", "--no-legend", "sbx-*").OK().Out() == ""
	})
}
