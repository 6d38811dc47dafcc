// Package runs lets a system test inspect sandboxes from the host: their records, and what they leave behind.
package runs

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"sbx/internal/backend/store"
	"sbx/internal/host/paths"
	"sbx/internal/model/record"
	"sbx/tests/bed"
)

// Offline is a policy for tests that do not need the network.
const Offline = `network { mode = "none" }`

// Show returns the record that `sbxctl show --json` prints.
func Show(u *bed.User, sandbox string) (r record.Record) {
	u.Sbxctl("show", "--json", sandbox).OK().JSON(&r)
	return r
}

// IDs returns the sandboxes that `sbxctl list` shows with these flags, oldest first.
func IDs(u *bed.User, flags ...string) (ids []string) {
	var records []record.Record
	u.Sbxctl(append([]string{"list", "--json"}, flags...)...).OK().JSON(&records)
	for _, r := range records {
		ids = append(ids, r.ID)
	}
	return ids
}

// Ends waits for a sandbox to exit, and checks the exit status and the reason in its record.
func Ends(t testing.TB, u *bed.User, sandbox string, status int, reason string) {
	t.Helper()
	var r record.Record
	bed.Eventually(t, "the end of "+sandbox, func() bool {
		r = Show(u, sandbox)
		return r.State != record.Running
	})
	if r.ExitStatus == nil || *r.ExitStatus != status || r.Reason != reason || r.Ended == nil {
		t.Fatalf("want status %d and reason %q in the record:\n%s", status, reason, u.Sbxctl("show", sandbox).Stdout)
	}
}

// Begin runs a script in a new sandbox in the background. It returns once the script has called `ready`.
func Begin(t testing.TB, p *bed.Project, script string) (client *bed.Process, id string) {
	t.Helper()
	const prelude = `ready() { echo "$SBX_ID is ready"; }; `
	client = bed.Begin(t, p.Command("bash", "-c", prelude+script)).WaitFor(" is ready")
	return client, strings.Fields(client.Output())[0]
}

// Store returns the store of the user's backend.
func Store(u *bed.User) store.Store {
	if u.Backend == bed.Rootless {
		state := paths.ForUser(u.Home, func(string) string { return "" }).Rootless()
		return store.Store{State: state, Run: filepath.Join(state, "run")}
	}
	return store.Store{State: paths.SystemState, Run: paths.SystemRun}
}

// RecordsDir returns the folder with the user's records and logs.
func RecordsDir(u *bed.User) string {
	return filepath.Join(Store(u).State, "records", fmt.Sprint(u.UID))
}

// SecretsDir returns the folder with the user's secrets, which has a subfolder for each project.
func SecretsDir(u *bed.User) string {
	return filepath.Join(Store(u).State, "secrets/v1", fmt.Sprint(u.UID))
}

// Secret runs `sbxctl secret` on the user's backend.
func Secret(u *bed.User, verb string, args ...string) bed.Result {
	return u.Sbxctl(append([]string{"secret", verb, "--backend", u.Backend}, args...)...)
}

// DaemonPID starts sbxd if necessary, and returns its pid.
func DaemonPID(t testing.TB) string {
	t.Helper()
	return bed.Root(t).Sh(`
		until busctl call io.sbx.Manager1 /io/sbx/Manager1 io.sbx.Manager1 List > /dev/null; do sleep 0.1; done
		systemctl show --value --property MainPID sbxd`).OK().Out()
}
