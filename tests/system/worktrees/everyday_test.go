//go:build system

package worktrees_test

import (
	"testing"

	"sbx/tests/bed"
)

func TestARunIsNamedAsListShowsIt(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := repository(u, "", "")
	start(on(p, "one"))
	start(on(p, "two"))
	u.Sbxctl("exec", "shop", "pwd").Exits(125).Has("shop:one", "shop:two")
	u.Sbxctl("exec", "shop:two", "pwd").OK().Prints(place(p, "two"))
	u.Sbxctl("stop", "shop:one", "shop:two").OK()
	u.Sbxctl("show", "shop:one").OK().Has(place(p, "one"))
}
