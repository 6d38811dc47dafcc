// Package runs lets a system test follow sandboxes from the host: their records, and what they leave behind.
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

// Offline is the policy of a test that is not about the network.
const Offline = `network { mode = "none" }`

// Show is `sbxctl show --json`.
func Show(u *bed.User, sandbox string) (r record.Record) {
	u.Sbxctl("show", "--json", sandbox).OK().JSON(&r)
	return r
}

// IDs is what `sbxctl list` shows with these flags, oldest first.
func IDs(u *bed.User, flags ...string) (ids []string) {
	var records []record.Record
	u.Sbxctl(append([]string{"list", "--json"}, flags...)...).OK().JSON(&records)
	for _, r := range records {
		ids = append(ids, r.ID)
	}
	return ids
}

// Ends waits for the end of a sandbox, and wants this exit status and reason in its record.
func Ends(t testing.TB, u *bed.User, sandbox string, status int, reason string) {
	t.Helper()
	var r record.Record
	bed.Eventually(t, "the end of "+sandbox, func() bool { r = Show(u, sandbox); return r.State != record.Running })
	if r.ExitStatus == nil || *r.ExitStatus != status || r.Reason != reason || r.Ended == nil {
		t.Fatalf("want status %d and reason %q in the record:\n%s", status, reason, u.Sbxctl("show", sandbox).Stdout)
	}
}

// Begin runs a script in a new sandbox while the test goes on. It returns once the script has called `ready`.
func Begin(t testing.TB, p *bed.Project, script string) (client *bed.Process, id string) {
	t.Helper()
	client = bed.Begin(t, p.Command("bash", "-c", `ready() { echo "$SBX_ID is ready"; }; `+script)).WaitFor(" is ready")
	return client, strings.Fields(client.Output())[0]
}

// Store is the files of the user's backend.
func Store(u *bed.User) store.Store {
	if u.Backend == bed.Rootless {
		state := paths.ForUser(u.Home, func(string) string { return "" }).Rootless()
		return store.Store{State: state, Run: filepath.Join(state, "run")}
	}
	return store.Store{State: paths.SystemState, Run: paths.SystemRun}
}

// RecordsDir holds the user's records and logs.
func RecordsDir(u *bed.User) string {
	return filepath.Join(Store(u).State, "records", fmt.Sprint(u.UID))
}

// SecretsDir holds a folder of secrets for each of the user's projects.
func SecretsDir(u *bed.User) string {
	return filepath.Join(Store(u).State, "secrets/v1", fmt.Sprint(u.UID))
}

// Secret runs `sbxctl secret` on the user's backend.
func Secret(u *bed.User, verb string, args ...string) bed.Result {
	return u.Sbxctl(append([]string{"secret", verb, "--backend", u.Backend}, args...)...)
}

// DaemonPID starts sbxd if need be, and returns its pid.
func DaemonPID(t testing.TB) string {
	t.Helper()
	return bed.Root(t).Sh(`until busctl call io.sbx.Manager1 /io/sbx/Manager1 io.sbx.Manager1 List > /dev/null; do sleep 0.1; done
		systemctl show --value --property MainPID sbxd`).OK().Out()
}
