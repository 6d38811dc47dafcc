//go:build system

package dbus_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

func exited(id, project string, status int, reason string) string {
	return fmt.Sprintf(`Exited [%q, %d, {"project": %q, "reason": %q}]`, id, status, project, reason)
}

func TestSignalsTellOfEachStartAndEnd(t *testing.T) {
	t.Parallel()
	u, call := bed.NewUser(t), client(jeepney)
	signals := listen(t, u)
	p := u.Project("demo", runs.Offline)
	u.Project("brief", runs.Offline+"\nlimits { runtime = \"1s\" }")

	id := call.start(u, "demo", "exit 7")
	signals.WaitFor(fmt.Sprintf("Started [%q, \"demo\"]\n%s", id, exited(id, "demo", 7, "exit")))
	signals.WaitFor(exited(p.Sh("echo $SBX_ID").Out(), "demo", 0, "exit"))
	signals.WaitFor(exited(call.start(u, "brief", "sleep 600"), "brief", 143, "runtime"))
	id = call.start(u, "demo", "sleep 600")
	call(u, "Stop", id).OK()
	signals.WaitFor(exited(id, "demo", 143, "stopped"))
}

func TestTheNextDaemonTellsOfTheEnd(t *testing.T) {
	u, call := bed.NewUser(t), client(jeepney)
	signals := listen(t, u)
	u.Project("demo", runs.Offline)
	meanwhile, later := call.start(u, "demo", "sleep 600"), call.start(u, "demo", "sleep 600")
	bed.Root(t).Run("systemctl", "stop", "sbxd", "sbx-"+meanwhile).OK()
	call(u, "Stop", later).OK()
	signals.WaitFor(exited(meanwhile, "demo", 143, "stopped")).WaitFor(exited(later, "demo", 143, "stopped"))
}

func TestOneUserLearnsNothingOfAnothersSandboxes(t *testing.T) {
	eachClient(t, func(t *testing.T, u *bed.User, call client) {
		other, root := bed.NewUser(t), bed.Root(t)
		own, others, roots := listen(t, u), listen(t, other), listen(t, root)
		host := u.Name + ".example"
		bed.NewHost(t, host).Serve(nil)
		u.Project("confidential", "")
		id := call.start(u, "confidential", "curl http://"+host+"; sleep 600", option{"ask", "b", "1"})
		question := call.question(t, u).Question
		own.WaitFor("Asked")

		call(other, "List").Prints("[]")
		call(other, "Questions").Prints("[]")
		const unused = "0123456789ab"
		for _, method := range [][]any{{"Get"}, {"Stop"}, {"Allow", []string{host}}, {"Answer", question, "always"}} {
			ask := func(id string) string {
				result := call(other, method[0].(string), append([]any{id}, method[1:]...)...).Fails()
				return strings.ReplaceAll(result.Stderr, id, "ID")
			}
			if got, want := ask(id), ask(unused); got != want {
				t.Errorf("%s tells another's sandbox from none:\n%s\n%s", method[0], got, want)
			}
		}
		call(root, "List").Has(id)
		call(root, "Answer", id, question, "run").Fails()
		call(u, "Stop", id).OK()
		own.WaitFor(exited(id, "confidential", 143, "stopped"))
		roots.WaitFor(exited(id, "confidential", 143, "stopped"))

		// Signals keep their order, so by now the other has got all that they ever will.
		other.Project("demo", runs.Offline)
		others.WaitFor(exited(call.start(other, "demo", "true"), "demo", 0, "exit"))
		if heard := others.Output(); strings.Contains(heard, id) || strings.Contains(heard, "confidential") {
			t.Errorf("the other user heard:\n%s", heard)
		}
	})
}

func TestPolkitLetsAnAdministratorListAndStop(t *testing.T) {
	u, admin, call := bed.NewUser(t), bed.NewUser(t), client(busctl)
	u.Project("demo", runs.Offline)
	id := call.start(u, "demo", "sleep 600")
	call(admin, "List").Prints("[]")
	rule := bed.Root(t).Write("/etc/polkit-1/rules.d/10-"+admin.Name+".rules", fmt.Sprintf(
		`polkit.addRule(function (action, subject) {
			if (action.id == "io.sbx.manage-others" && subject.user == %q) return polkit.Result.YES;
		});`, admin.Name))
	t.Cleanup(func() { _ = os.Remove(rule) })
	bed.Eventually(t, "polkit to read the rule", func() bool {
		return strings.Contains(call(admin, "List").Stdout, id)
	})
	admin.Sbxctl("exec", id, "true").Exits(125)
	admin.Sbxctl("stop", id[:6]).OK()
	call.ends(t, admin, id, 143)
}
