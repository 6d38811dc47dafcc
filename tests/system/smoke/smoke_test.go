//go:build system

// These tests use each main feature once, on a freshly installed package. They are quick, so `make test` runs them on
// Debian 12, where it leaves out most other areas.
package smoke_test

import (
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

func TestDoctorFindsBothBackendsWorking(t *testing.T) {
	t.Parallel()
	var report struct {
		Checks []struct{ Backend, Name, Result string }
	}
	doctor := bed.NewUser(t).Sbxctl("doctor", "--json").OK().JSON(&report)
	results := map[string]string{}
	for _, check := range report.Checks {
		results[check.Backend+"/"+check.Name] = check.Result
	}
	for _, name := range []string{"systemd/sandbox", "systemd/allowlist", "rootless/sandbox", "rootless/allowlist"} {
		if results[name] != "ok" {
			t.Errorf("%s is not ok\n%s", name, doctor)
		}
	}
}

func TestOnlyAllowedHostsAreReachedAndTheKeyIsInjected(t *testing.T) {
	t.Parallel()
	server := bed.NewHost(t, "api.example", "files.example", "other.example").Serve(nil)
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("app", `
			network { allow = ["api.example", "files.example"] }
			secret "KEY" {
				hosts  = ["api.example"]
				header = "X-Api-Key"
			}`)
		key := "key-of-" + u.Name
		p.SetSecret("KEY", key)

		p.Sh(`echo "$KEY"; curl -fsS -H "X-Api-Key: $KEY" https://api.example`).OK().Has("hello from").Lacks(key)
		if !server.Saw("X-Api-Key", key) {
			t.Errorf("the key is in none of %v", server.Requests())
		}
		p.Sh("curl -fsS https://files.example").Prints("hello from files.example")
		p.Outside("curl -fsS https://other.example").OK()
		p.Sh("curl -fsS https://other.example").Fails()
	})
}

func TestABareDBusStartRunsACommand(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := u.Project("app", runs.Offline)
	var reply struct{ Data []string }
	u.Sh(`busctl --json=short -- call io.sbx.Manager1 /io/sbx/Manager1 io.sbx.Manager1 \
		Start 'sasa{sv}' app 3 sh -c 'echo made > file; exit 7' 0`).OK().JSON(&reply)
	runs.Ends(t, u, reply.Data[0], 7, "exit")
	p.Outside("cat file").Prints("made")
}

func TestExecAndStop(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		id := u.Project("app", runs.Offline).Detach("sleep", "infinity")
		u.Sbxctl("exec", id, "printenv", "SBX_ID").OK().Prints(id)
		u.Sbxctl("stop", id).OK()
		runs.Ends(t, u, id, 143, "stopped")
		runs.NothingIsLeft(t, u, id)
	})
}

func TestReviewHoldsAChangeUntilItIsApplied(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := u.Project("app", runs.Offline)
		p.Write("file", "old\n")
		p.With("--review").Sh("echo new > file").OK()
		p.Outside("cat file").Prints("old")
		u.Sbxctl("diff", "app").OK().Has("-old", "+new")
		u.Sbxctl("apply", "app").OK()
		p.Outside("cat file").Prints("new")
	})
}
