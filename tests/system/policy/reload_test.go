//go:build system

package policy_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"sbx/internal/host/audit"
	"sbx/tests/bed"
)

// A reload reaches every sandbox in the box, so no test of this file is parallel.

// changes is what the journal says of a sandbox's rules.
func changes(t *testing.T, id string, matches ...string) string {
	return bed.Root(t).Run("journalctl", append(matches, "--quiet", "--output=cat", "_UID=0", "MESSAGE_ID="+string(audit.RulesChanged), "SBX_ID="+id)...).Stdout
}

// reload returns once it has reached the sandbox.
func reload(t *testing.T, id string) {
	before := changes(t, id)
	bed.Root(t).Run("systemctl", "reload", "sbxd").OK()
	bed.Eventually(t, "the reload", func() bool { return changes(t, id) != before })
}

func TestAReloadClosesPortsAndSocketsOfTheHost(t *testing.T) {
	u := bed.NewUser(t)
	stays, goes, socket := hostPort(t), hostPort(t), u.Path("db.sock")
	greeter(t, "unix", socket)
	bed.Check(t, os.Chmod(socket, 0o777))
	id := u.Project("demo", fmt.Sprintf("network {\nhost_ports = [%s, %s]\nhost_sockets = [%q]\n}", stays, goes, socket)).Detach("sleep", "infinity")
	allOpen := func() {
		for _, address := range []string{"TCP:localhost:" + stays, "TCP:localhost:" + goes, "UNIX:" + socket} {
			in(u, id, greets(address)).OK()
		}
	}
	allOpen() // the control
	bound := "network {\nhost_ports = [" + stays + "]\nhost_sockets = []\n}"
	ceiling(t, u, bound)
	reload(t, id)
	in(u, id, greets("TCP:localhost:"+stays)).OK()
	in(u, id, greets("TCP:localhost:"+goes)).Fails()
	in(u, id, greets("UNIX:"+socket)).Fails()

	ceiling(t, u, "enforce = false\n"+bound)
	reload(t, id)
	allOpen()

	ceiling(t, u, fmt.Sprintf("filesystem { deny = [%q] }", socket))
	reload(t, id)
	in(u, id, greets("UNIX:"+socket)).Fails()
}

func TestAReloadNamesASandboxThatKeepsTheHostsNetwork(t *testing.T) {
	u, free := bed.NewUser(t), bed.NewUser(t)
	const host = `network { mode = "host" }`
	id, unbound := u.Project("demo", host).Detach("sleep", "infinity"), free.Project("demo", host).Detach("sleep", "infinity")
	ceiling(t, u, `network { modes = ["none"] }`)
	reload(t, id)
	if said := changes(t, id, "SBX_CEILING=corp"); !strings.Contains(said, "sbxctl stop "+id) || changes(t, unbound) != "" {
		t.Errorf("the journal has %q, and of a sandbox under no ceiling %q", said, changes(t, unbound))
	}
	in(u, id, "true").OK()
	bed.Root(t).Sbxctl("stop", id).OK()
}

func TestAReloadDoesNotMissASandboxThatIsStarting(t *testing.T) {
	u, root := bed.NewUser(t), bed.Root(t)
	port, gate := hostPort(t), "/run/gate-"+u.Name
	p := u.Project("demo", "").With("--host-port", port)
	// sbxd reads the policy and starts the unit before it has polkit's verdict, which waits while the gate is there.
	rule := root.Write("/etc/polkit-1/rules.d/10-"+u.Name+".rules", fmt.Sprintf(`polkit.addRule(function (action, subject) {
  if (action.id == "io.sbx.start" && subject.user == %q) polkit.spawn(["/bin/sh", "-c", "while [ -e %s ]; do sleep 0.05; done"]);
});`, u.Name, gate))
	t.Cleanup(func() { _, _ = os.Remove(rule), os.Remove(gate) })
	root.Run("systemctl", "restart", "polkit").OK()
	witness := p.Detach("sleep", "infinity")
	startAround := func(change func()) bed.Result {
		entries := func() string { return root.Sh(`find /run/sbx -type s`).Stdout }
		before := entries()
		root.Write(gate, "")
		start := bed.Begin(t, p.Command("sh", "-c", greets("TCP:localhost:"+port)))
		bed.Eventually(t, "the start to be under way", func() bool { return len(entries()) > len(before) })
		change()
		reload(t, witness)
		bed.Check(t, os.Remove(gate))
		return start.Wait()
	}
	startAround(func() {}).Prints("greetings") // the control
	bed.Eventually(t, "that sandbox to go", func() bool { return root.Sh(`ls /run/sbx/*/orders | wc -l`).Out() == "1" })
	startAround(func() { ceiling(t, u, `network { host_ports = [] }`) }).Lacks("greetings").Has("denied")
}

func TestAReloadThatWaitsForTheNameServiceHoldsUpNoStart(t *testing.T) {
	slow, other, root := bed.NewUser(t), bed.NewUser(t), bed.Root(t)
	group, _ := bed.NewGroup(t, slow)
	id := slow.Project("demo", `network { mode = "host" }`).Detach("sleep", "infinity")
	gate := root.Write("/run/gate-"+slow.Name, "")
	// Only the first lookup by root waits, and it shows that by renaming the gate.
	root.Sh(`cd /usr/bin; cp getent getent.real; printf '%s\n' "$1" > getent.slow; chmod +x getent.slow; mv getent.slow getent`,
		fmt.Sprintf("#!/bin/sh\nif mv %s %[1]s.in 2> /dev/null; then while [ -e %[1]s.in ]; do sleep 0.05; done; fi\nexec getent.real \"$@\"", gate)).OK()
	t.Cleanup(func() { root.Sh(`mv /usr/bin/getent.real /usr/bin/getent; rm -f "$1" "$1".in`, gate).OK() })
	bed.AdminPolicy(t, slow.Name+".hcl", fmt.Sprintf("ceiling \"corp\" {\ngroups = [%q]\nnetwork { modes = [\"none\"] }\n}\n", group))
	root.Run("systemctl", "reload", "sbxd").OK()
	bed.Eventually(t, "the reload to wait", func() bool { _, err := os.Stat(gate + ".in"); return err == nil })
	other.Project("demo", "").Start("true").OK()
	bed.Check(t, os.Remove(gate+".in"))
	// A start that had to wait would have outlasted the lookup, which then fails.
	bed.Eventually(t, "the reload", func() bool { return changes(t, id, "SBX_CEILING=corp") != "" })
	root.Sbxctl("stop", id).OK()
}
