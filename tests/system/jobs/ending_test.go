//go:build system

package jobs_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"sbx/internal/model/record"
	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

func TestARunThatReachesItsTimeLimitNeverExitsZero(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		limited := u.Project("limited", runs.Offline+"\nlimits { runtime = \"2s\" }")
		const polite = `trap "exit 0" TERM; sleep 600 & wait`
		statuses := map[string]int{
			p.With("--timeout", "2s").Detach("sh", "-c", polite): 124,
			p.With("--timeout", "1s").Detach("sleep", "600"):     143,
		}
		limited.With("--timeout", "1h").Sh(polite).Exits(124).Has("less than --timeout", "runtime limit of 2s")
		for id, status := range statuses {
			u.Sbxctl("wait", id).Exits(status).Has("time limit")
			runs.Ends(t, u, id, status, "runtime")
		}
		p.With("--timeout", "1h").Start("true").OK()
	})
}

func TestATimeoutCannotOutlastACeiling(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		bed.AdminPolicy(t, u.Name+".hcl",
			fmt.Sprintf("ceiling %[1]q {\n users = [%[1]q]\n limits { runtime = \"1s\" }\n}", u.Name))
		u.Project("demo", runs.Offline).With("--timeout", "1h").Start("sleep", "600").Exits(143).Has(u.Name + ".hcl")
	})
}

func TestWaitGivesTheFirstFailureOnceAllHaveEnded(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		good, late := p.Detach("true"), p.Detach("sh", "-c", untilGo+"exit 3")
		early := p.Detach("sh", "-c", "exit 4")
		u.Sbxctl("wait", early).Exits(4)
		u.Sbxctl("wait", late, "000000000000").Exits(125).Has("there is no sandbox")
		waiting := bed.Begin(t, u.Command("sbxctl", "wait", "--json", good, late[:8], early))
		p.Write("go", "")
		var records []record.Record
		waiting.Wait().Exits(3).JSON(&records)
		if len(records) != 3 || records[1].ID != late || *records[1].ExitStatus != 3 || *records[2].ExitStatus != 4 {
			t.Errorf("wait prints %+v", records)
		}
		u.Sbxctl("wait", good).OK()
		u.Sbxctl("wait", "demo").Exits(4)

		killed := p.Detach("sleep", "600")
		waiting = bed.Begin(t, u.Command("sbxctl", "wait", "demo"))
		bed.Root(t).Run("kill", "-KILL", fmt.Sprint(runs.Show(u, killed).PID)).OK()
		waiting.Wait().Exits(137).Has("killed")
	})
}

// onBoth starts a sandbox on each backend.
func onBoth(u *bed.User) (ids []string) {
	p := u.Project("demo", runs.Offline)
	for _, u.Backend = range []string{bed.Systemd, bed.Rootless} {
		ids = append(ids, p.Detach("sleep", "600"))
	}
	return ids
}

func running(t *testing.T, u *bed.User, want ...string) {
	t.Helper()
	if got := runs.IDs(u); !slices.Equal(got, want) {
		t.Fatalf("%s has %v running, want %v", u.Name, got, want)
	}
}

// This one is not parallel, because root stops everything in the box.
func TestStopTakesSeveralOrAll(t *testing.T) {
	alice, bob, root := bed.NewUser(t), bed.NewUser(t), bed.Root(t)
	bobs, named, kept := onBoth(bob), onBoth(alice), onBoth(alice)
	for _, args := range [][]string{{}, {"--all", kept[0]}, {"--user", alice.Name}, {"--all", "--user", ""}} {
		root.Sbxctl(append([]string{"stop"}, args...)...).Exits(2)
	}
	root.Sbxctl("stop", "--all", "--user", "nobody-at-all").Exits(1).Has("cannot find the user")
	alice.Sbxctl("stop", "--all", "--user", bob.Name).Exits(1).Has("only root")
	alice.Sbxctl("stop", named[0], "nowhere", named[1]).Exits(1).Has("nowhere")
	running(t, alice, kept...)
	alice.Sbxctl("stop", "--all").OK().Prints(strings.Join(kept, "\n"))
	alice.Sbxctl("stop", "--all").OK().Prints("")
	running(t, bob, bobs...)

	again := onBoth(alice)
	root.Sbxctl("stop", "--all", "--user", alice.Name).OK().Prints(again[0]).Has(alice.Name, "rootless ones: 1")
	running(t, alice)
	running(t, bob, bobs...)

	// A suspended supervisor does not keep its sandbox alive.
	supervisor := root.Run("ps", "-o", "ppid=", fmt.Sprint(runs.Show(bob, bobs[1]).PID)).Out()
	if program, _ := os.Readlink("/proc/" + supervisor + "/exe"); !strings.HasSuffix(program, "/sbx-supervisor") {
		t.Fatalf("the parent of PID 1 is %q", program)
	}
	bob.Run("kill", "-STOP", supervisor).OK()
	root.Sbxctl("stop", "--all").OK().Prints(bobs[0])
	running(t, bob)
	for _, id := range bobs {
		runs.Ends(t, bob, id, 143, "stopped")
	}
}
