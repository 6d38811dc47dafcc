//go:build system

package policy_test

import (
	"testing"

	"sbx/tests/bed"
)

func TestSnapshotsCanBeTurnedOffUnlessACeilingKeepsThem(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", "")
		recorded := func(p *bed.Project) bed.Result {
			p.Sh(`date +%N > file`).OK()
			return u.Sbxctl("changes", "demo")
		}
		overDBus := func() bed.Result {
			return u.Run("busctl", "call", "io.sbx.Manager1", "/io/sbx/Manager1", "io.sbx.Manager1",
				"Start", "sasa{sv}", "demo", "1", "true", "1", "no_snapshot", "b", "true")
		}
		p.Write(".sbx.hcl", "project { snapshot = false }")
		recorded(p).OK().Has("file")
		recorded(p.With("--no-snapshot")).Fails().Has("no snapshot")
		recorded(p).OK()
		overDBus().OK()
		u.Sbxctl("changes", "demo").Fails().Has("no snapshot")
		p.SetPolicy("snapshot = false")
		recorded(p).Fails().Has("no snapshot")
		u.Sbxctl("explain", "demo").OK().Has("`sbxctl undo` do not work")

		file := ceiling(t, u, "snapshot = true")
		p.Start("true").Exits(refused).Has(p.PolicyFile(), file+":3")
		p.SetPolicy("")
		p.With("--no-snapshot").Start("true").Exits(refused).Has("--no-snapshot asks for it")
		overDBus().Fails().Has("above the ceiling")
		recorded(p).OK().Has("file")
		u.Sbxctl("doctor").Lacks("above the ceiling", "FAIL")
		u.Sbxctl("verify", "--backend", u.Backend, "demo").OK()
	})
}
