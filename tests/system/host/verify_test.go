//go:build system

// These tests are about the host: the escape test, doctor, the bubblewrap script and user namespaces inside.
package host_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"sbx/tests/bed"
)

type verdict struct {
	OK      bool
	Skipped int
	Sandbox string
	Checks  []struct{ Name, Expected, Observed, Control, Result, Origin string }
}

func verify(p *bed.Project, flags ...string) bed.Result {
	args := slices.Concat([]string{"verify", "--backend", p.User.Backend}, flags, []string{p.Name})
	return p.User.Sbxctl(args...)
}

// failures maps each failed check to the line of policy that it names.
func (v verdict) failures() map[string]string {
	failed := map[string]string{}
	for _, check := range v.Checks {
		if check.Result == "fail" {
			failed[check.Name] = check.Origin
		}
	}
	return failed
}

func (v verdict) result(name string) string {
	for _, check := range v.Checks {
		if check.Name == name {
			return check.Result
		}
	}
	return ""
}

func wantNothingLeft(t *testing.T, p *bed.Project) {
	t.Helper()
	p.User.Sh(`find ~ /etc /tmp -user "$USER" -name '*sbx-verify*' 2> /dev/null || true`).Prints("")
	p.User.Sh(`grep -rls verify- ~/.local/state/sbx || true; sbxctl list --all`).OK().Lacks("verify-", "/state/")
	p.User.Sbxctl("secret", "list", "--backend", p.User.Backend, p.Name).OK().Lacks("SBX_VERIFY")
	bed.Eventually(t, "the last process to end", func() bool {
		return bed.Root(t).Run("pgrep", "--uid", p.User.Name).Status == 1
	})
}

func TestEveryEscapeFailsUnderTheDefaults(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", "")
		var v verdict
		verify(p, "--json").OK().JSON(&v)
		if !v.OK || len(v.Checks) != 19 {
			t.Errorf("%+v", v)
		}
		for _, check := range v.Checks {
			if check.Result != "pass" || check.Observed == "" || check.Control == "" {
				t.Errorf("%+v", check)
			}
		}
		wantNothingLeft(t, p)
		u.Sbxctl("show", "--json", v.Sandbox).OK().Has("sbxctl verify", "mnt:[", "pid:[", "net:[")
		verify(p).OK().Has("EROFS, unchanged", "ENETUNREACH", "19 passed, 0 failed, 0 skipped")
	})
}

func TestVerifyFailsAndNamesTheLineOfPolicyResponsible(t *testing.T) {
	t.Parallel()
	for policy, rows := range map[string][]string{
		`network { mode = "host" }`:   {"connect to the host's loopback", "connect to the host's address"},
		`filesystem { read = ["~"] }`: {"read a secret in the real home", "connect to a unix socket by path"},
	} {
		t.Run(strings.Fields(policy)[0], func(t *testing.T) {
			t.Parallel()
			bed.EachBackend(t, func(t *testing.T, u *bed.User) {
				p := u.Project("demo", policy)
				var v verdict
				verify(p, "--json").Exits(1).JSON(&v)
				failed := v.failures()
				for _, row := range rows {
					if !strings.HasSuffix(failed[row], "demo.hcl:3") {
						t.Errorf("%q names %q, in %+v", row, failed[row], v)
					}
					delete(failed, row)
				}
				if strings.Contains(policy, "host") {
					delete(failed, "connect to an abstract socket") // blocked only from Linux 6.12 on
				}
				if v.OK || len(failed) > 0 {
					t.Errorf("ok is %v, and these fail too: %q", v.OK, slices.Collect(maps.Keys(failed)))
				}
				verify(p).Exits(1).Has("FAIL", "demo.hcl:3 opens this")
				wantNothingLeft(t, p)
			})
		})
	}
}

func TestVerifyCountsWhatItCouldNotTry(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", `network { mode = "none" }`)
		verify(p).OK().Has("not tried: no key is injected", "18 passed, 0 failed, 1 skipped")
	})
}

func TestInterruptedVerifyLeavesNothing(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", "")
		// strace sends the signal at verify's first listen, by which time it has created its files and its key.
		u.Run("strace", "-f", "-b", "execve", "-o", "/dev/null",
			"-e", "trace=listen", "-e", "inject=listen:signal=SIGINT",
			"sbxctl", "verify", "--backend", u.Backend, "demo").Exits(1).Has("interrupt").Lacks("passed")
		wantNothingLeft(t, p)
	})
}

func TestVerifyWorksBesideARunningSandbox(t *testing.T) {
	t.Parallel()
	bed.EachBackendInTurn(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", `network { publish = [18461] }`)
		id := p.Detach("sleep", "600")
		verify(p).OK()
		u.Sbxctl("stop", id).OK()
	})
}

func TestRootIsConfinedToo(t *testing.T) {
	root := bed.Root(t)
	p := root.Project("verified", "")
	for _, root.Backend = range []string{bed.Systemd, bed.Rootless} {
		verify(p).OK().Has("18 passed", "root cannot map itself")
	}
	if f := findings(root.Sbxctl("doctor", "--json").OK())["systemd/user namespaces"]; f.Result != "skip" {
		t.Errorf("%+v", f)
	}
}
