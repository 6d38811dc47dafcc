//go:build system

package policy_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"sbx/internal/host/audit"
	"sbx/tests/bed"
)

type status struct {
	Version      string
	AdminDigest  string `json:"admin_digest"`
	PolicyLoaded bool   `json:"policy_loaded"`
	Running      int
	LastVerify   *struct {
		OK   bool
		User string
	} `json:"last_verify"`
}

func statusOf(u *bed.User) (s status) {
	u.Sbxctl("status", "--json").OK().JSON(&s)
	return s
}

func awaitEntry(t *testing.T, matches ...string) {
	t.Helper()
	bed.Eventually(t, fmt.Sprint("an entry with ", matches), func() bool { return len(entries(t, matches...)) > 0 })
}

func TestStatusSaysWhetherThePolicyIsLoaded(t *testing.T) {
	root, u, other := bed.Root(t), bed.NewUser(t), bed.NewUser(t)
	u.Project("demo", "").Detach("sleep", "infinity")
	if s := statusOf(u); !s.PolicyLoaded || s.AdminDigest != "" || s.Running != 1 || statusOf(other).Running != 0 {
		t.Errorf("without a policy: %+v", s)
	}

	// The digest depends neither on where the files are, nor on the order in which they are named.
	for name, text := range map[string]string{"10.hcl": "defaults {}", "20.hcl": `ceiling "c" {}`} {
		u.Write("staged/"+name, text)
		bed.AdminPolicy(t, name, text)
	}
	digest := statusOf(root).AdminDigest
	if !strings.HasPrefix(digest, "sha256:") {
		t.Fatalf("the digest is %q", digest)
	}
	u.Sbxctl("check", "staged/20.hcl", "staged/10.hcl").OK().Has(digest)
	u.Sbxctl("check", "--json").OK().Has(digest)
	u.Sbxctl("check", "staged/20.hcl").OK().Lacks(digest)

	other.Sbxctl("status").OK().Has(digest, "systemctl reload sbxd")
	if statusOf(root).PolicyLoaded {
		t.Error("the policy counts as loaded before the reload")
	}
	reload(t).OK()
	if !statusOf(root).PolicyLoaded {
		t.Error("the policy does not count as loaded after the reload")
	}
	awaitEntry(t, event(audit.Reloaded), "_UID=0", "SBX_RESULT=ok", "SBX_ADMIN_DIGEST="+digest)

	bed.Check(t, os.WriteFile(bed.AdminPolicy(t, "30.hcl", ""), []byte("ceiling {"), 0o644))
	reload(t).Fails()
	awaitEntry(t, event(audit.Reloaded), "_UID=0", "SBX_RESULT=failed")
	if s := statusOf(root); s.PolicyLoaded || s.AdminDigest != "" {
		t.Errorf("with a broken policy: %+v", s)
	}
}

func TestEachEntryAboutASandboxNamesItsUser(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		host := u.Name + ".example"
		bed.NewHost(t, host).Serve(nil)
		ceiling(t, u, "enforce = false\nnetwork { allow = [] }")
		p := u.Project(u.Name, "")
		id := p.Detach("sh", "-c", "echo ready; sleep infinity")
		u.Sbxctl("allow", "--once", p.Name, host).OK()
		in(u, id, "echo true > .envrc; touch an-argument; curl -s https://denied.example; "+curl(host)).OK()
		terminal := u.Terminal()
		terminal.Type("sbxctl attach " + id)
		terminal.WaitFor("ready")
		writer := map[bool]string{true: "_SYSTEMD_UNIT=sbx-" + id + ".service", false: fmt.Sprint("_UID=", u.UID)}
		caller := []string{writer[u.Backend == bed.Systemd], fmt.Sprint("SBX_CALLER_UID=", u.UID), "SBX_ID=" + id}
		awaitEntry(t, append(caller, event(audit.Executed), "SBX_COMMAND=bash")...)
		awaitEntry(t, append(caller, event(audit.Attached))...)
		awaitEntry(t, event(audit.RulesChanged), "SBX_ID="+id, "SBX_CAUSE=grant")
		u.Sbxctl("stop", id).OK()
		ceiling(t, u, "nested = false")
		p.With("--containers").Start("true").Exits(refused)

		ceiling(t, u, "")
		u.Sbxctl("verify", "--backend", u.Backend, p.Name).OK()
		if last := statusOf(u).LastVerify; last == nil || !last.OK || last.User != u.Name {
			t.Errorf("the last verify is %+v", last)
		}
		u.Sbxctl("forget", "--yes", p.Name).OK()

		about := "SBX_PROJECT=" + p.Name
		for _, id := range []audit.Event{
			audit.Started, audit.Stopped, audit.Refused, audit.WouldRefuse, audit.NetworkAllowed, audit.NetworkDenied,
			audit.Flagged, audit.Changed, audit.Verified, audit.Forgotten,
		} {
			awaitEntry(t, about, event(id))
		}
		for _, e := range entries(t, about) {
			if e["MESSAGE_ID"] == string(audit.SecretChanged) {
				continue // it is about no sandbox
			}
			bySbxd := []audit.Event{audit.Verified, audit.Forgotten, audit.RulesChanged, audit.Started}
			asRoot := e["SBX_BACKEND"] == bed.Systemd && slices.Contains(bySbxd, audit.Event(e["MESSAGE_ID"]))
			if asRoot && e["_UID"] != "0" {
				t.Errorf("sbxd did not write %v", e)
			}
			named := e["SBX_USER"] == u.Name && e["SBX_UID"] == fmt.Sprint(u.UID)
			if !named || strings.Contains(fmt.Sprint(e), "an-argument") {
				t.Errorf("wrong user, or an argument: %v", e)
			}
		}
	})
}
