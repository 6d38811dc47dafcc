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

// A reload reaches every sandbox on the test machine, so these tests cannot run in parallel.

// changes returns the journal's entries about changes to a sandbox's rules.
func changes(t *testing.T, id string, matches ...string) string {
	args := []string{"--quiet", "--output=cat", "_UID=0", "MESSAGE_ID=" + string(audit.RulesChanged), "SBX_ID=" + id}
	return bed.Root(t).Run("journalctl", append(args, matches...)...).Stdout
}

// reload reloads sbxd, and waits until that has reached the sandbox.
func reload(t *testing.T, id string) {
	before := changes(t, id)
	bed.Root(t).Run("systemctl", "reload", "sbxd").OK()
	bed.Eventually(t, "the reload", func() bool { return changes(t, id) != before })
}

func TestAReloadClosesPortsAndSocketsOfTheHost(t *testing.T) {
	u := bed.NewUser(t)
	stays := hostPort(t)
	goes := hostPort(t)
	socket := u.Path("db.sock")
	greeter(t, "unix", socket)
	bed.Check(t, os.Chmod(socket, 0o777))
	policy := fmt.Sprintf("network {\nhost_ports = [%s, %s]\nhost_sockets = [%q]\n}", stays, goes, socket)
	id := u.Project("demo", policy).Detach("sleep", "infinity")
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
	u := bed.NewUser(t)
	free := bed.NewUser(t)
	const host = `network { mode = "host" }`
	id := u.Project("demo", host).Detach("sleep", "infinity")
	unbound := free.Project("demo", host).Detach("sleep", "infinity")
	ceiling(t, u, `network { modes = ["none"] }`)
	reload(t, id)
	if entries := changes(t, id, "SBX_CEILING=corp"); !strings.Contains(entries, "sbxctl stop "+id) {
		t.Errorf("the journal has %q", entries)
	}
	if entries := changes(t, unbound); entries != "" {
		t.Errorf("for a sandbox under no ceiling, the journal has %q", entries)
	}
	in(u, id, "true").OK()
	bed.Root(t).Sbxctl("stop", id).OK()
}

// slowLookup makes sbxd's lookup of one group hang on demand, like a slow name service. sbxd looks up a ceiling's
// groups after it has read the policy.
type slowLookup struct {
	t           *testing.T
	group, gate string
}

// newSlowLookup adds the user to a new group, and wraps getent until the test ends.
func newSlowLookup(t *testing.T, u *bed.User) slowLookup {
	group, _ := bed.NewGroup(t, u)
	s := slowLookup{t, group, "/run/gate-" + u.Name}
	// Only root can rename the gate, and only once. So just root's first lookup waits.
	wrapper := fmt.Sprintf(`#!/bin/sh
if [ "$*" = "-- group %s" ] && mv %s %[2]s.waiting 2> /dev/null; then
  while [ -e %[2]s.waiting ]; do sleep 0.05; done
fi
exec /usr/bin/getent.real "$@"`, group, s.gate)
	root := bed.Root(t)
	root.Sh(`cd /usr/bin; cp getent getent.real
		printf '%s\n' "$1" > getent.slow; chmod +x getent.slow; mv getent.slow getent`, wrapper).OK()
	t.Cleanup(func() { root.Sh(`mv /usr/bin/getent.real /usr/bin/getent; rm -f "$1" "$1".waiting`, s.gate).OK() })
	return s
}

// setCeiling installs a ceiling for the group.
func (s slowLookup) setCeiling(body string) {
	bed.AdminPolicy(s.t, s.group+".hcl", fmt.Sprintf("ceiling \"corp\" {\ngroups = [%q]\n%s\n}\n", s.group, body))
}

// blockAfter calls trigger, and returns once sbxd is waiting for the lookup.
func (s slowLookup) blockAfter(trigger func()) {
	bed.Root(s.t).Write(s.gate, "")
	trigger()
	bed.Eventually(s.t, "sbxd to look up the group", func() bool {
		_, err := os.Stat(s.gate + ".waiting")
		return err == nil
	})
}

func (s slowLookup) release() { bed.Check(s.t, os.Remove(s.gate+".waiting")) }

func TestAReloadDoesNotMissASandboxThatIsStarting(t *testing.T) {
	u := bed.NewUser(t)
	lookup := newSlowLookup(t, u)
	lookup.setCeiling("")
	port := hostPort(t)
	p := u.Project("demo", "").With("--host-port", port)
	witness := p.Detach("sleep", "infinity")
	// startDuringReload changes the ceiling and reloads after sbxd has read the old policy for a start.
	startDuringReload := func(body string) bed.Result {
		var wait func() bed.Result
		lookup.blockAfter(func() { wait = bed.Begin(t, p.Command("sh", "-c", greets("TCP:localhost:"+port))).Wait })
		lookup.setCeiling(body)
		reload(t, witness)
		lookup.release()
		return wait()
	}
	startDuringReload("").Prints("greetings") // the control
	startDuringReload(`network { host_ports = [] }`).Lacks("greetings").Has("denied")
}

func TestAReloadThatWaitsForTheNameServiceBlocksNoStart(t *testing.T) {
	u := bed.NewUser(t)
	other := bed.NewUser(t)
	root := bed.Root(t)
	lookup := newSlowLookup(t, u)
	id := u.Project("demo", `network { mode = "host" }`).Detach("sleep", "infinity")
	lookup.setCeiling(`network { modes = ["none"] }`)
	lookup.blockAfter(func() { root.Run("systemctl", "reload", "sbxd").OK() })
	other.Project("demo", "").Start("true").OK()
	lookup.release()
	// If the start had been blocked, the lookup would have timed out and the journal would not name the ceiling.
	bed.Eventually(t, "the reload", func() bool { return changes(t, id, "SBX_CEILING=corp") != "" })
	root.Sbxctl("stop", id).OK()
}
