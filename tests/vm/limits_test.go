//go:build vm

package vm_test

import (
	"fmt"
	"strconv"
	"testing"

	"sbx/tests/bed"
)

// hog uses 200 MB, since tail keeps a line in memory until it ends.
const hog = "tail -n 1 < <(head -c 200M /dev/zero) > /dev/null"

func TestAMemoryHogIsKilledAndTheAgentSurvives(t *testing.T) {
	project(t, "small", `limits { memory = "100M" }`)
	project(t, "plain")
	eachBackend(t, func(t *testing.T, backend string) {
		dev(t, start(backend, "plain", hog)).OK()
		dev(t, start(backend, "small", hog+`; echo "alive after $?"`)).OK().Prints("alive after 137")
		t.Log(dev(t, start(backend, "small", "exec "+hog)).Exits(137).Has("memory", "100M").Stderr)
		dev(t, "sbxctl show --json small").Has(`"reason": "memory"`)
	})
}

func TestAForkLoopIsStoppedAndTheAgentSurvives(t *testing.T) {
	project(t, "few", "limits { tasks = 60 }")
	project(t, "plain")
	const loop = `perl -e 'for (1..150) { defined($p = fork) or last; $p or sleep 600, exit; push @all, $p }
		kill 9, @all; 1 while wait > 0; print 0+@all'`
	eachBackend(t, func(t *testing.T, backend string) {
		dev(t, start(backend, "plain", loop)).Prints("150")
		out := dev(t, start(backend, "few", loop+"; /bin/true")).OK().Out()
		if forks, err := strconv.Atoi(out); err != nil || forks == 0 || forks >= 60 {
			t.Errorf("%q forks under a limit of 60", out)
		}
	})
}

// sbx-init is in the same cgroup, and must not crash when it cannot create a thread.
func TestASandboxAtItsTaskLimitStillResponds(t *testing.T) {
	project(t, "full", "limits { tasks = 60 }")
	const bomb = `perl -e 'while (1) { $p = fork;
		defined $p or open(F, ">full"), select(undef, undef, undef, 0.05), next;
		$p or sleep 600, exit }'`
	eachBackend(t, func(t *testing.T, backend string) {
		id := dev(t, "rm -f full/full; sbxctl start --detach --backend "+backend+" full "+bomb).OK().Out()
		bed.Eventually(t, "the limit to be reached", func() bool { return dev(t, "test -e full/full").Status == 0 })
		dev(t, "for i in 1 2 3 4 5 6 7 8; do sbxctl exec "+id+" true & "+
			"sbxctl cp .bashrc "+id+" & mkdir -p full/$i/.vscode; done; wait")
		dev(t, "sbxctl show --json "+id).Has(`"running"`)
		dev(t, "sbxctl stop "+id+"; sbxctl show --json "+id+"; rm -rf full/?").Has(`"reason": "stopped"`)
	})
}

// The kernel's count of throttled periods shows that the limit applies, so the test need not measure time.
func TestABusyLoopIsThrottled(t *testing.T) {
	project(t, "slow", "limits { cpus = 0.5 }")
	eachBackend(t, func(t *testing.T, backend string) {
		id := dev(t, "sbxctl start --backend "+backend+" --detach slow bash -c 'while :; do :; done'").OK().Out()
		group := fmt.Sprintf(`cd "$(find /sys/fs/cgroup -name sbx-%s.service -o -name sbx-%[1]s.scope)"; `, id)
		dev(t, group+"cat cpu.max").Prints("50000 100000")
		bed.Eventually(t, "the loop to be throttled", func() bool {
			return dev(t, group+"grep -E '^nr_throttled [0-9]{2,}' cpu.stat").Status == 0
		})
		dev(t, "sbxctl stop "+id).OK()
	})
}
