//go:build system

package lifecycle_test

import (
	"testing"

	"sbx/internal/proto/control"
	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// Both backends wait out the ten seconds in one test, so that they take one place among the parallel ones.
func TestStopAsksEveryProcessAndThenKills(t *testing.T) {
	t.Parallel()
	var checks []func()
	for _, backend := range []string{bed.Systemd, bed.Rootless} {
		u := bed.NewUser(t)
		u.Backend = backend
		p := u.Project("demo", runs.Offline)
		p.Write("helper", "#!/bin/bash\ntrap 'sleep 1; touch tidied; exit' TERM\n"+
			"touch up; while :; do sleep 0.1; done")
		client, id := runs.Begin(t, p, `setsid ./helper & until [ -e up ]; do sleep 0.1; done
			trap '' TERM; ready; sleep 600`)
		stop := bed.Begin(t, u.Command("sbxctl", "stop", "demo"))
		checks = append(checks, func() {
			stop.Wait().OK()
			u.Sbxctl("list", "--json").Prints("[]")
			client.Wait().Exits(137).Has("stopped")
			p.Outside("ls tidied").OK()
			runs.Ends(t, u, id, 137, control.ReasonStopped)
			u.Sbxctl("stop", id).OK()
		})
	}
	for _, check := range checks {
		check()
	}
}

func TestTheRuntimeLimitEndsARunAndSaysSo(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline+"\nlimits { runtime = \"1h\" }")
		p.Start("true").OK().Lacks("limit")
		p.SetPolicy(runs.Offline + "\nlimits { runtime = \"2s\" }")
		id := p.Detach("sleep", "600")
		p.Start("sleep", "600").Has("runtime limit of 2s", "hint:")
		runs.Ends(t, u, id, 143, control.ReasonRuntime)
	})
}

// That is what happens at logout and shutdown, and for `systemctl kill`.
func TestSIGTERMToAllOfSbxsOwnProcessesLetsTheCommandFinish(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		const script = `trap 'sleep 1; echo tidied; exit 0' TERM; ready; while :; do sleep 0.1; done`
		client, id := runs.Begin(t, u.Project("demo", ""), script)
		u.Sh(`pkill -TERM -u "$UID" '^sbx-'`).OK()
		client.Wait().OK().Has("tidied")
		runs.Ends(t, u, id, 0, control.ReasonStopped)
	})
}

// Each gateway starts with its sandbox, which may have ended before the gateway's program runs.
func TestManyShortRunsAtOnceLogNoFailedUnit(t *testing.T) {
	u := bed.NewUser(t)
	u.Project("demo", "")
	u.Sh(`for _ in 1 2 3; do seq 12 | xargs -P 12 -I {} sbxctl start demo true; done`).OK()
	ids := runs.IDs(u, "--all")
	runs.NothingIsLeft(t, u, ids...)
	args := []string{"--quiet", "--output=cat"}
	for _, id := range ids {
		args = append(args, "--unit=sbx-"+id+"*")
	}
	bed.Root(t).Run("journalctl", args...).Has("sbx gateway").Lacks("Failed", "sbx-gateway:", "sbx-setup:")
}
