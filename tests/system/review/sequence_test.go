//go:build system

package review_test

import (
	"testing"

	"sbx/tests/bed"
)

func TestAnEditOnTopOfYoursIsNoConflict(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := repository(u, "demo", "", "seq 3 > code")
		id := u.Sbxctl("start", "--detach", "--review", "demo", "sleep", "600").OK().Out()
		p.Outside(`mkdir notes; echo mine | tee -a README TODO notes/a; sed -i 2d code`).OK()
		inside(u, id, `echo agent | tee -a README TODO notes/a; sed -i s/3/agent/ code`).OK()
		u.Sbxctl("stop", id).OK()
		u.Sbxctl("apply", id).OK()
		p.Outside(`cat README TODO notes/a code | xargs`).Prints("readme mine agent mine agent mine agent 1 agent")
	})
}

func TestALaterWriteThatLacksYourEditIsAConflict(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := repository(u, "demo", "", "seq 3 | tee renamed rewritten shortened")
		id := u.Sbxctl("start", "--detach", "--review", "demo", "sleep", "600").OK().Out()
		inside(u, id, `(cat renamed; echo agent) > /tmp/stale`).OK()
		p.Outside(`echo mine | tee -a renamed rewritten created; sed -i 3d shortened`).OK()
		inside(u, id, `cat /tmp/stale | tee rewritten shortened created new; mv new renamed`).OK()
		u.Sbxctl("stop", id).OK()
		u.Sbxctl("apply", id).Exits(1).Has("4 conflicts")
	})
}
