//go:build system

package policy_test

import (
	"os"
	"testing"

	"sbx/tests/bed"
)

// This test reloads sbxd, so it cannot run in parallel.
func TestRulesForRequestsReachRunningSandboxesAndForgedPlans(t *testing.T) {
	bed.NewHost(t, "store.test").Serve(nil)
	const (
		allowed = `network { allow = ["store.test"] }` + "\n"
		script  = `try() { curl -fsS "$@" >&2 && echo -n "yes " || echo -n "no "; }; try https://store.test
			try -X PUT https://store.test; try 'https://store.test/evil/x/info/refs?service=git-receive-pack'`
	)
	u := bed.NewUser(t)
	u.Mkdir("data")
	p := u.Project("demo", allowed)
	withoutAuthority := p.Detach("sleep", "infinity")
	p.SetPolicy(`network {
		http "store.test" {}
	}`)
	opened := p.Detach("sleep", "infinity")
	in(u, opened, script).Prints("yes yes yes") // the control

	p.SetPolicy(allowed + `network {
		git "store.test" { push = [] }
	}`)
	u.Sbxctl("reload", p.Name).Has("store.test push []")
	in(u, opened, script).Prints("yes yes no")
	in(u, withoutAuthority, script).Prints("no no no").Has("access denied")
	p.SetPolicy(allowed)
	u.Sbxctl("reload", p.Name).OK()
	in(u, withoutAuthority, script).Prints("yes yes yes")

	ceiling(t, u, `network {
		http "store.test" { methods = ["GET"] }
		git "store.test" { push = ["acme/*"] }
	}`)
	reload(t).OK()
	u.Sbxctl("allow", "--once", p.Name, "other.test").OK() // a grant writes the rules again
	in(u, opened, script).Prints("yes no no")
	in(u, withoutAuthority, script).Prints("no no no")
	u.Sbxctl("log", "--denied", withoutAuthority).Has("need a restart")

	self, err := os.Executable()
	bed.Check(t, err)
	bed.Root(t).Run("install", self, u.Path("client")).OK()
	forged := func(what string) bed.Result { return u.Run(u.Path("client"), "forge", what) }
	// The forgery "parent" leaves out the bounds.
	in(u, forged("parent").OK().Out(), script).Prints("yes no no")
	in(u, forged("authority").OK().Out(), script).Prints("no no no")
	forged("mode").Exits(1).Has("ceiling")
}
