//go:build system

package policy_test

import (
	"os"
	"testing"

	"sbx/tests/bed"
)

// These tests write policy that applies to every user, so they cannot run in parallel.

func TestTheAdministratorDefinesAndDefaults(t *testing.T) {
	bed.EachBackendInTurn(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", `env { set = { PROJECT = "user" } }`)
		p.Sh(`echo $PROJECT $DEFAULT`).Prints("user")
		bed.AdminPolicy(t, "50-corp.hcl", `defaults {
  env { set = { DEFAULT = "default" } }
}
preset "corp" {
  env { set = { PRESET = "preset" } }
}
agent "bot" { command = ["sh", "-c", "echo $PROJECT $DEFAULT $PRESET"] }
project "demo" {
  dir = "~/src/demo"
  use = ["corp"]
  env { set = { PROJECT = "admin" } }
}`)
		p.Start("bot").Prints("admin default preset")
	})
}

func TestNothingStartsUnderABrokenOrWritablePolicy(t *testing.T) {
	bed.EachBackendInTurn(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", "")
		for _, leftover := range []string{"50.hcl.dpkg-old", "50.hcl.ucf-dist", "50.hcl~", ".50.hcl.swp", ".#50.hcl"} {
			bed.AdminPolicy(t, leftover, "ceiling {")
		}
		file := bed.AdminPolicy(t, "50.hcl", "")
		p.Start("true").OK()
		bed.Check(t, os.Chmod(file, 0o666))
		p.Start("true").Exits(refused).Has(file, "writable by someone other than root")
		bed.Check(t, os.Chmod(file, 0o644))
		bed.Check(t, os.WriteFile(file, []byte(`ceiling "c" { nestd = false }`), 0o644))
		p.Start("true").Exits(refused).Has(file+":1", `did you mean "nested"`)
		u.Sbxctl("check").Exits(1).Has(file + ":1")
		u.Sbxctl("check", bed.Source("examples/policies/company.hcl")).OK()
	})
}

func TestADanglingPolicyFolderDoesNotLiftCeilings(t *testing.T) {
	const dir, share = "/etc/sbx/policy.d", "/etc/sbx/share"
	bed.NewHost(t, "above.example").Serve(nil)
	u, root := bed.NewUser(t), bed.Root(t)
	p := u.Project("demo", "")
	id := p.With("--allow", "above.example").Detach("sleep", "infinity")
	in(u, id, curl("above.example")).OK() // the control
	ceiling(t, u, `network { allow = [] }`)
	reload(t).OK()
	root.Sh(`mv "$1" "$2.away"; ln -s "$2" "$1"`, dir, share).OK()
	t.Cleanup(func() { root.Sh(`rm -f "$1"; mv "$2.away" "$1"`, dir, share).OK() })
	for _, backend := range []string{bed.Systemd, bed.Rootless} {
		p.With("--backend", backend).Start("true").Exits(refused).Has(dir+" is a symlink", "hint:")
	}
	reload(t).Fails()
	bed.Eventually(t, "the journal's entry", func() bool {
		return root.Run("journalctl", "-u", "sbxd", "--grep", dir+" is a symlink").Status == 0
	})
	in(u, id, curl("above.example")).Fails()
	bed.Check(t, os.Remove(dir))
	p.Start("true").OK()
}

func TestAReloadTightensRunningSandboxes(t *testing.T) {
	bed.NewHost(t, "stays.example", "goes.example").Serve(nil)
	u := bed.NewUser(t)
	id := u.Project("demo", `network { allow = ["stays.example", "goes.example"] }`).Detach("sleep", "infinity")
	get := func(host string) bed.Result { return u.Sbxctl("exec", id, "sh", "-c", curl(host)) }
	get("goes.example").OK() // the control
	u.Sbxctl("list").OK().Lacks("out of date")
	ceiling(t, u, `network { allow = ["stays.example"] }`)
	bed.Root(t).Run("systemctl", "kill", "--kill-whom=main", "--signal=HUP", "sbxd").OK() // a reload with no reply
	bed.Eventually(t, "the tighter network", func() bool { return get("goes.example").Status != 0 })
	get("goes.example").Fails()
	get("stays.example").OK()
	u.Sbxctl("list").OK().Has("out of date")
}
