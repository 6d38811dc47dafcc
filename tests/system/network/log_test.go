//go:build system

package network_test

import (
	"regexp"
	"strings"
	"testing"

	"sbx/internal/model/record"
	"sbx/tests/bed"
)

func TestDecisionsAreLoggedWithTheirRuleAndNothingPrivate(t *testing.T) {
	t.Parallel()
	bed.NewHost(t, "logged.test").Serve(nil)
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("logged", allow("logged.test"))
		p.Sh(curl + `-H 'Cookie: hush' -d hush 'http://logged.test/page?hush'
			curl -s https://unlisted.test || true`).OK()
		entries := logOf(t, p)
		first := entries[0]
		if first.Decision != record.Allow || first.Host != "logged.test" || first.Port != 80 ||
			first.Path != "/page" || first.Time.IsZero() ||
			first.Rule != "allow logged.test" || !strings.HasSuffix(first.Origin, "logged.hcl:3") {
			t.Errorf("the first entry is %+v", first)
		}
		u.Sbxctl("log", first.Sandbox).OK().Has("POST /page", "logged.hcl:3", "unlisted.test").Lacks("hush")
		u.Sbxctl("log", "--denied", p.Name).OK().Has("unlisted.test", "not in allow").Lacks("logged.test")
		bed.NewUser(t).Sbxctl("log", first.Sandbox).Exits(1).Lacks("logged.test")
		journal := func() bed.Result {
			id := "SBX_ID=" + first.Sandbox
			return bed.Root(t).Run("journalctl", "-o", "export", id, "SBX_KIND=http", "SBX_KIND=dns")
		}
		bed.Eventually(t, "the denial in the journal", func() bool {
			return strings.Contains(journal().Stdout, "SBX_HOST=unlisted.test")
		})
		journal().Has("SBX_RULE=allow logged.test").Lacks("hush")
	})
}

func TestNoteOnDenialsSuggestsAWorkingAllowCommand(t *testing.T) {
	t.Parallel()
	bed.NewHost(t, "wanted.test", "noise.test").Serve(nil)
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("noted", "# a comment\nnetwork { quiet = [\"noise.test\"] }")
		const script = "curl -s http://noise.test || true; curl -s http://wanted.test || curl -s https://wanted.test"
		result := p.Sh(script).Exits(6).Lacks("noise.test")
		command := regexp.MustCompile(`sbxctl allow .*`).FindAllString(result.Stderr, -1)
		if len(command) != 1 || result.Stdout != "" {
			t.Fatalf("want one command, on standard error: %s", result)
		}
		u.Sbxctl("log", "--denied", p.Name).Has("noise.test", "quiet")
		u.Sh(command[0]).OK()
		p.Sh(script).Prints("hello from wanted.test").Lacks("sbxctl")
		u.Run("cat", p.PolicyFile()).Has("# a comment", `"wanted.test"`)
	})
}

func TestAllowReachesARunningSandbox(t *testing.T) {
	t.Parallel()
	bed.NewHost(t, "once.test", "always.test").Serve(nil)
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("live", `network { deny = ["never.test"] }`)
		other := u.Project("other", "")
		u.Sbxctl("allow", "--once", p.Name, "once.test").Exits(1).Has("no sandbox", "hint:")
		id := p.Detach("sleep", "600")
		otherID := other.Detach("sleep", "600")
		follower := bed.Begin(t, u.Command("sbxctl", "log", "--follow", id))
		in(u, id, curl+"https://once.test").Exits(6)
		follower.WaitFor("once.test")

		u.Sbxctl("allow", "--once", p.Name, "ONCE.test.").OK().Has(id)
		u.Sbxctl("allow", p.Dir, "always.test").OK().Has(id, "live.hcl")
		in(u, id, curl+"https://once.test https://always.test").OK()
		in(u, otherID, curl+"https://always.test").Exits(6)

		u.Sbxctl("allow", p.Name, "https://pasted.test/x").Exits(1).Has(`write "pasted.test"`)
		u.Sbxctl("allow", p.Name, "never.test").Exits(1).Has("deny wins", "live.hcl:")
		u.Sbxctl("allow", p.Name).Exits(2)
		u.Run("cat", p.PolicyFile()).Has("always.test").Lacks("once.test", "pasted.test")
		u.Sbxctl("stop", id).OK()
		follower.Wait().OK().Has("always.test:443")
	})
}
