//go:build system

package watch_test

import (
	"testing"

	"sbx/tests/bed"
)

func TestThePageSaysWhatUndoKeepsAndWhenAllIsUndone(t *testing.T) {
	bed.Need(t, "chromium")
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", offline)
		p.Outside(`mkdir data; echo x > data/only; echo data > .gitignore; echo old > code; ` + initRepository).OK()
		p.Sh(`echo agent > code; git commit -qam agent; mv data/only moved`).OK()
		p.Outside(`git commit -qm later --allow-empty`).OK()
		b := openChanges(t, u, newest(p))
		b.waitFor("#written", "These changes are in your project")
		b.click(`#written [data-do="undo"]`)
		b.waitFor("#confirm[open]", "may be the only copy: moved")
		b.click(`#confirm [value="overwrite"]`)
		b.agree("The later commits stay in: refs/sbx/backup/")
		restore := b.outcome("Undone.")
		b.waitFor("#written", "have all been undone")
		b.waitUntilGone(`#written [data-do="undo"]`)
		u.Sh(restore).OK()
		b.waitFor("#written", "These changes are in your project")
	})
}
