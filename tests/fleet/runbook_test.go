//go:build system

package fleet_test

import (
	"regexp"
	"strings"
	"testing"

	"sbx/internal/host/audit"
	"sbx/tests/bed"
)

// These steps use the sandbox that replacePolicy has left running on the first host.

func checkStatus(t *testing.T, admin machine, hosts []machine) {
	const check = `scp -qr ~/fleet/policy "$1:staged"; ssh "$1" 'sbxctl check staged/*.hcl'`
	checked := admin.sh(t, check, hosts[0].name)
	digest := regexp.MustCompile("sha256:[0-9a-f]+").FindString(checked.OK().Stdout)
	r := admin.follow(t, "Check the fleet").OK()
	for _, want := range []string{`"admin_digest": "` + digest + `"`, `"policy_loaded": true`, `"ok": true`} {
		if strings.Count(r.Stdout, want) != len(hosts) {
			t.Errorf("not every host has %s:\n%s", want, r)
		}
	}
}

func investigate(t *testing.T, admin machine, hosts []machine) {
	hosts[0].as(t, "alice", "sbxctl start app sh -c 'echo true > .envrc; touch planted; "+mirror+"'").OK()
	const query = `journalctl -q --directory=/var/log/journal/remote _HOSTNAME=ws1 MESSAGE_ID="$1" SBX_USER=alice`
	bed.Eventually(t, "the run's entries", func() bool { return admin.sh(t, query, string(audit.Changed)).Out() != "" })
	admin.follow(t, "Find what a sandbox did").OK().
		Has("changed the protected path .envrc", "mirror.corp.example", "release", "planted")
}

func revoke(t *testing.T, admin machine, hosts []machine) {
	admin.follow(t, "Revoke a key").OK().Has("GH_TOKEN")
	hosts[0].as(t, "alice", "sbxctl secret list app").OK().Lacks("GH_TOKEN")
	for _, host := range hosts {
		host.sh(t, "sbxctl secret list --managed").OK().Lacks("ANTHROPIC_API_KEY")
	}
}

func block(t *testing.T, admin machine, hosts []machine) {
	hosts[0].as(t, "alice", "sbxctl exec app "+mirror).Prints("mirrored") // the control
	admin.follow(t, "Block a host").OK()
	bed.Eventually(t, "the running sandbox loses the host", func() bool {
		return hosts[0].as(t, "alice", "sbxctl exec app "+mirror).Status != 0
	})
	hosts[1].as(t, "alice", "sbxctl start app "+mirror).Fails()
}

func stopEverything(t *testing.T, admin machine, hosts []machine) {
	hosts[0].sh(t, "sbxctl status --json").Has(`"running": 1`)
	admin.follow(t, "Stop everything").OK()
	for _, host := range hosts {
		host.sh(t, "sbxctl status --json").Has(`"running": 0`)
		host.as(t, "alice", "sbxctl start app true").Exits(125).Has("Agents are paused")
	}
}
