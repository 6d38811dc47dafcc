//go:build system

package policy_test

import (
	"testing"

	"sbx/tests/bed"
)

func TestAProtectedFolderMayHoldADeniedPath(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		u.Write("data/a/open", "open")
		u.Write("data/a/hr/pay", "pay")
		p := u.Project("demo", "filesystem {\nwrite = [\"~/data\"]\nprotect = [\"~/data/a\"]\n}")
		const read = `cat ~/data/a/open ~/data/a/hr/pay`
		p.Sh(read).Prints("openpay") // the control
		ceiling(t, u, `filesystem { deny = ["~/data/a/hr"] }`)
		id := p.Detach("sleep", "infinity")
		in(u, id, read).Fails().Prints("open")
		in(u, id, `touch ~/data/new`).OK()
		in(u, id, `touch ~/data/a/new`).Fails()

		u.Sh(`cp -r data/a data/next; mv data/a data/old; mv data/next data/a`).OK()
		bed.Eventually(t, "the new folder to be masked", func() bool {
			return in(u, id, `touch ~/data/a/new`).Status == 1
		})
		in(u, id, read).Fails().Prints("")
	})
}
