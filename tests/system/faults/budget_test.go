//go:build system

package faults_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"sbx/internal/backend/store"
	"sbx/internal/proto/control"
	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// longHosts returns different names of about 200 bytes each.
func longHosts(count int) (hosts []string) {
	for i := range count {
		hosts = append(hosts, fmt.Sprintf("h%d.%sexample", i, strings.Repeat(strings.Repeat("a", 60)+".", 3)))
	}
	return hosts
}

func TestAValueOverThePlansLimitIsRefused(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		withPath := func(length int) string {
			return fmt.Sprintf("network {\nhttp \"a.example\" { paths = [\"/%s\"] }\n}", strings.Repeat("x", length))
		}
		p := u.Project("demo", withPath(1000))
		p.Start("true", strings.Repeat("x", 128<<10-1)).OK() // the control
		p.SetPolicy(withPath(20000))
		p.Start("true").Exits(125).Has("network.http.paths", "the limit is 16384", "hint:")
	})
}

// Only on the systemd backend does root write a sandbox's files. This test restarts sbxd.
func TestOneUserCannotFillRun(t *testing.T) {
	const budget = 32 << 20
	root, u, other := bed.Root(t), bed.NewUser(t), bed.NewUser(t)
	// Each rule of the plan names the policy's file, so the rules take about 7 MiB.
	large := func(u *bed.User) *bed.Project {
		config := u.Path(strings.Repeat(strings.Repeat("c", 250)+"/", 14))
		u.Env = []string{"XDG_CONFIG_HOME=" + config}
		p := u.Project("demo", `network { allow = ["`+strings.Join(longHosts(2000), `", "`)+`"] }`)
		u.Sh(`mkdir -p "$1"; mv .config/sbx "$1"`, config).OK()
		return p
	}
	p := large(u)
	var ids []string
	for range 4 {
		ids = append(ids, p.Detach("sleep", "infinity"))
	}
	isRefused := func() { p.Start("true").Exits(125).Has("32 MiB in /run", "sbxctl stop") }
	isRefused()
	large(other).Start("true").OK()

	allow := func(id string, count int) bed.Result {
		args := []string{"call", "io.sbx.Manager1", "/io/sbx/Manager1", "io.sbx.Manager1", "Allow", "sas", id}
		return u.Run("busctl", append(append(args, strconv.Itoa(count)), longHosts(2000 + count)[2000:]...)...)
	}
	allow(ids[0], 8000).OK()
	allow(ids[1], 8000).Fails().Has("32 MiB in /run")
	du := root.Sh(`cd /run/sbx; du -scB1 "$@" | tail -n 1 | cut -f1`, ids...).OK().Out()
	if used, _ := strconv.Atoi(du); used > budget || used < budget*3/4 {
		t.Errorf("the sandboxes take %s bytes", du)
	}

	root.Run("systemctl", "restart", "sbxd").OK()
	isRefused()
	u.Sbxctl("stop", ids[0]).OK()
	p.Start("true").OK()
	for _, id := range ids[1:] {
		u.Sbxctl("stop", id).OK()
	}
}

func TestSecretsHaveABudget(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		p.SetSecret("KEY", "old")
		// This stands for another project's secrets.
		filler := runs.SecretsDir(u) + "/other/FILLER"
		bed.Root(t).Sh(`install -D /dev/null "$1"; truncate -s "$2" "$1"`,
			filler, strconv.Itoa(store.SecretsBudget-32<<10)).OK()
		large := strings.Repeat("x", store.MaxSecretSize)
		bed.Run(t, setSecret(p, large)).Exits(1).Has("16 MiB", "sbxctl secret rm")
		bed.Check(t, os.Truncate(filler, 2*store.SecretsBudget)) // as an earlier release allowed
		p.SetSecret("KEY", "new")
		bed.Check(t, os.Remove(filler))
		p.SetSecret("KEY", large) // the control
	})
}

// A rootless sandbox's records are the user's own files, and are pruned less often.
func TestRootsLogsArePrunedAtEveryEnd(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := u.Project("demo", runs.Offline)
	run := func() string {
		id := p.Detach("sleep", "infinity")
		u.Sbxctl("stop", id).OK()
		runs.Ends(t, u, id, 143, control.ReasonStopped)
		return runs.Store(u).LogPath(u.UID, id)
	}
	root := bed.Root(t)
	small := root.Write(run(), "")
	run()
	large := root.Write(run(), "")
	if !root.Exists(small) {
		t.Fatal("the control was pruned")
	}
	bed.Check(t, os.Truncate(large, store.MaxBytes))
	run()
	if root.Exists(large) {
		t.Error("the log is over the limit, and was kept")
	}
}
