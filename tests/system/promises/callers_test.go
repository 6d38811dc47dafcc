//go:build system

package promises_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"sbx/internal/proto/control"
	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

const noPrivilege = "CapInh:\t0000000000000000\nCapPrm:\t0000000000000000\nCapEff:\t0000000000000000\n" +
	"CapBnd:\t0000000000000000\nCapAmb:\t0000000000000000\nNoNewPrivs:\t1"

func TestTheCommandIsTheCallerAndCannotGainPrivilege(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		p.Sh(`id -u; id -g; grep -E '^(Cap|NoNewPrivs)' /proc/self/status`).
			Prints(fmt.Sprintf("%d\n%d\n%s", u.UID, u.GID, noPrivilege))
		bed.Root(t).Run("install", "-m", "4755", "/usr/bin/id", p.Path("id")).OK()
		p.Outside("./id -u").Prints("0")
		p.Start("./id", "-u").Prints(fmt.Sprint(u.UID))
	})
}

func TestTheCommandHasOnlyTheGroupsOfTheCallingProcess(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		_, gid := bed.NewGroup(t, u)
		p := u.Project("demo", runs.Offline)
		file := bed.Root(t).Write(p.Path("for-the-group"), "private")
		bed.Check(t, os.Chown(file, 0, int(gid)))
		bed.Check(t, os.Chmod(file, 0o640))
		p.Start("cat", file).Prints("private")
		u.Groups = nil // as in a login from before the user joined
		p.Start("cat", file).Fails().Has("Permission denied")
	})
}

func TestAHandMadePlanGivesNoGroupAndNoOtherUsersID(t *testing.T) {
	t.Parallel()
	u, other := bed.NewUser(t), bed.NewUser(t)
	theirs := handMade(other)
	startPlan(t, other, theirs).OK()

	p := handMade(u)
	p.GID = 0
	startPlan(t, u, p).Fails().Has("not in the group 0")
	p.GID, p.ID = u.GID, theirs.ID
	startPlan(t, u, p).Fails().Has("is taken")
	p.ID = "../../../tmp"
	startPlan(t, u, p).Fails().Has("not a sandbox's id")
	other.Sbxctl("exec", theirs.ID, "id", "-u").Prints(fmt.Sprint(other.UID))
}

func TestOneUserCannotListStopOrEnterAnothersSandbox(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		other := bed.NewUser(t)
		u.Sh("chmod 755 .").OK()
		id := u.Project("confidential", runs.Offline).Detach("sleep", "600")
		file := other.Write("file", "")
		other.Sbxctl("list", "--all", "--json").Prints("[]")
		for _, name := range []string{id, id[:6], "confidential"} {
			other.Sbxctl("exec", name, "true").Exits(125)
			for _, verb := range [][]string{{"show"}, {"log"}, {"attach"}, {"cp", file}, {"stop"}} {
				other.Sbxctl(append(verb, name)...).Exits(1).Has("no sandbox")
			}
		}
		socket := runs.Store(u).Socket(id)
		other.Sh(connects, socket).Prints("")
		other.Sh(`systemctl show 'sbx-*'; systemctl list-units 'sbx*'; cat /proc/[0-9]*/cgroup 2> /dev/null; true`).
			Lacks("confidential")

		u.Sh(connects, socket).Prints(socket)
		u.Sbxctl("exec", id, "true").OK()
		u.Sbxctl("stop", id).OK()
	})
}

func TestRootCanListAndStop(t *testing.T) {
	t.Parallel()
	u, root := bed.NewUser(t), bed.Root(t)
	id := u.Project("demo", runs.Offline).Detach("sleep", "600")
	if !slices.Contains(runs.IDs(root), id) {
		t.Errorf("root's list lacks %s", id)
	}
	root.Sbxctl("list").Has("USER", u.Name)
	root.Sbxctl("stop", id).OK()
	runs.Ends(t, u, id, 143, control.ReasonStopped)
}

func TestACallerWhoIsRootIsConfinedToo(t *testing.T) {
	t.Parallel()
	for _, backend := range []string{bed.Systemd, bed.Rootless} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			root := bed.Root(t)
			root.Backend = backend
			root.Home = outsideHomes(t, root, "/root")
			root.Write("private", "private")
			p := root.Project("as-root-"+backend, runs.Offline)
			bed.Check(t, os.Chmod(bed.NewUser(t).Write(p.Path("theirs"), "private"), 0o600))
			id := p.Detach("sleep", "600") // on a terminal
			root.Sbxctl("exec", id, "sh", "-c", `id -u; grep -E '^(Cap|NoNewPrivs)' /proc/self/status`).
				Prints("0\n" + noPrivilege)
			root.Sbxctl("stop", id).OK()

			// The kernel's settings are the real machine's, so the probes only ask whether they could write.
			attempts := []string{
				"cat ~/private", "cat /etc/shadow", "cat theirs", "test -w /usr/bin",
				"test -w /proc/sys/kernel/core_pattern", "test -w /proc/sys/vm/swappiness",
				"test -w /dev/null -a -O /dev/null && chmod 666 /dev/null", "mknod node c 1 3",
				"unshare --mount true", "touch setuid && chmod u+s setuid", "touch given && chown 1 given",
			}
			const count = `n=0
				for attempt; do if (eval "$attempt") > /dev/null 2>&1; then echo "$attempt" >&2; n=$((n+1)); fi; done
				echo $n`
			p.Sh(count, attempts...).Prints("0")
			p.Outside(count, attempts...).Prints(fmt.Sprint(len(attempts)))
		})
	}
}

func TestASystemAccountIsRefusedUntilPolkitAllowsIt(t *testing.T) {
	t.Parallel()
	u := bed.NewSystemUser(t)
	p := u.Project("demo", runs.Offline)
	p.Start("echo", "it ran").Exits(125).Has("io.sbx.start", "system account").Lacks("it ran")
	startPlan(t, u, handMade(u)).Fails().Has("io.sbx.start")
	u.Sh("echo value | sbxctl secret set demo KEY").Exits(1).Has("io.sbx.start")

	polkitRule(t, u, "YES")
	bed.Eventually(t, "polkit to read the rule", func() bool { return p.Start("true").Status == 0 })
}

// polkitRule gives the user this result for io.sbx.start, until the test ends.
func polkitRule(t *testing.T, u *bed.User, result string) {
	const format = `polkit.addRule(function (action, subject) {
		if (action.id == "io.sbx.start" && subject.user == %q) return polkit.Result.%s;
	});`
	rule := bed.Root(t).Write("/etc/polkit-1/rules.d/10-"+u.Name+".rules", fmt.Sprintf(format, u.Name, result))
	t.Cleanup(func() { _ = os.Remove(rule) })
}
