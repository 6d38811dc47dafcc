//go:build system

package debian_test

import (
	"fmt"
	"regexp"
	"testing"

	"sbx/internal/host/audit"
	"sbx/tests/bed"
)

func TestEachEventHasAnEntryWithItsFieldsAndItsCatalogText(t *testing.T) {
	root, u := bed.Root(t), bed.NewUser(t)
	u.Backend = bed.Systemd
	bed.NewHost(t, "allowed.example").Serve(nil)
	policy := bed.AdminPolicy(t, "audit.hcl", fmt.Sprintf(`
		ceiling "hard" {
			users = [%[1]q]
			network { modes = ["allowlist"] }
		}
		ceiling "trial" {
			users   = [%[1]q]
			enforce = false
			nested  = false
		}`, u.Name))
	p := u.Project("audited", "nested = true")
	p.SetSecret("TOKEN", "never-logged")
	id := p.Detach("sleep", "infinity")
	u.Sbxctl("exec", id, "sh", "-c", "echo true > .envrc; touch new").OK()
	u.Sbxctl("allow", "--once", "audited", "allowed.example").OK()
	bed.Eventually(t, "the host is allowed", func() bool {
		return u.Sbxctl("exec", id, "curl", "http://allowed.example").Status == 0
	})
	u.Sbxctl("exec", id, "curl", "http://denied.example").Fails()
	gateway := "_SYSTEMD_UNIT=sbx-" + id + "-gateway.service"
	bed.Eventually(t, "the gateway's entry", func() bool {
		return root.Run("journalctl", "--quiet", gateway, "SBX_HOST=denied.example").Out() != ""
	})
	terminal := u.Terminal()
	terminal.Type("sbxctl attach " + id)
	bed.Eventually(t, "the attach", func() bool {
		return root.Run("journalctl", "--quiet", "SBX_ID="+id, "MESSAGE_ID="+string(audit.Attached)).Out() != ""
	})
	u.Sbxctl("stop", id).OK()
	u.Sbxctl("verify", "audited").OK()
	p.SetPolicy(`network { mode = "host" }`)
	p.Start("true").Exits(125).Has(policy)
	u.Sbxctl("forget", "--yes", "audited").OK()

	for event, fields := range map[audit.Event][]string{
		audit.Started:        {"_UID=0", "SBX_ID=" + id, "SBX_USER=" + u.Name, "SBX_COMMAND=sleep"},
		audit.Stopped:        {"_UID=0", "SBX_ID=" + id, "SBX_REASON=stopped"},
		audit.Refused:        nil,
		audit.WouldRefuse:    nil,
		audit.SecretChanged:  {"_UID=0", "SBX_SECRET=TOKEN"},
		audit.NetworkAllowed: {gateway, "SBX_ID=" + id, "SBX_HOST=allowed.example"},
		audit.NetworkDenied:  {gateway, "SBX_ID=" + id, "SBX_HOST=denied.example"},
		audit.RulesChanged:   {"_UID=0", "SBX_ID=" + id},
		audit.Changed:        {"SBX_ID=" + id, "SBX_FILES=1", "SBX_COMMITS=0"},
		audit.Verified:       {"_UID=0", "SBX_RESULT=ok"},
		audit.Executed:       {"SBX_ID=" + id, "SBX_COMMAND=curl"},
		audit.Attached:       {"SBX_ID=" + id},
		audit.Forgotten:      {"_UID=0"},
		audit.Flagged:        {"SBX_ID=" + id, "SBX_PATH=.envrc"},
	} {
		t.Run(string(event), func(t *testing.T) {
			query := []string{"--quiet", "--catalog", "MESSAGE_ID=" + string(event), "SBX_PROJECT=audited"}
			query = append(query, fmt.Sprint("SBX_UID=", u.UID))
			query = append(query, fields...)
			var entry bed.Result
			bed.Eventually(t, "the entry", func() bool {
				entry = root.In(t).Run("journalctl", query...)
				return entry.Out() != ""
			})
			// If the catalog text uses a field that the entry lacks, journalctl prints the field's name.
			entry.Has("Defined-By: sbx").Lacks("SBX_")
		})
	}
	root.Run("journalctl", "--output=export").OK().Lacks("never-logged")
}

func TestEachEventIsInTheCatalogAndTheGuide(t *testing.T) {
	t.Parallel()
	root := bed.Root(t)
	source := root.Read(bed.Source("internal/host/audit/audit.go"))
	ids := regexp.MustCompile(`[0-9a-f]{32}`).FindAllString(source, -1)
	if len(ids) == 0 {
		t.Fatal("found no ids")
	}
	root.Run("journalctl", "--list-catalog").OK().Has(ids...)
	root.Run("cat", bed.Source("docs/audit.md")).OK().Has(ids...)
}

func TestASandboxCannotForgeAnEntry(t *testing.T) {
	t.Parallel()
	// Besides the journal's sockets, a service's standard streams can lead to the journal.
	const forge = `printf 'MESSAGE_ID=%s\nMESSAGE=%s\n' "$1" "$2" | logger --journald || true
		logger --socket-errors=on "$2" || true
		for stream in /proc/self/fd/[12] /proc/1/fd/[12]; do echo "$2" > $stream || true; done`
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		root := bed.Root(t)
		p := u.Project("forger", `network { mode = "host" }`)
		// The messages come from files, since a command line may be logged.
		p.Write("inside", "forged-by-"+u.Name)
		p.Write("outside", "control-by-"+u.Name)
		p.Sh(`set -- "$1" $(cat inside); `+forge, string(audit.Started)).OK()
		p.Outside(`set -- "$1" $(cat outside); `+forge, string(audit.Started)).OK()
		bed.Eventually(t, "the control's entry", func() bool {
			id := "MESSAGE_ID=" + string(audit.Started)
			return root.Run("journalctl", "--quiet", id, "MESSAGE=control-by-"+u.Name).Out() != ""
		})
		root.Run("journalctl", "--output=cat").OK().Lacks("forged-by-" + u.Name)
	})
}
