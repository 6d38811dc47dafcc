//go:build system

package undo_test

import (
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

func TestNoNameTakesAChangeOffTheList(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		p.Sh(`mkdir objects refs src; touch HEAD`).OK()
		start := bed.Tree(t, p.Dir)
		p.Sh(`mkdir src/{.sbx-keep,.git}; touch Makefile src/{.sbx-keep/a,.sbx-being-written-b,.git/c}`).OK().
			Has("4 files changed")
		u.Sbxctl("changes", "demo").OK().Has("Makefile", ".sbx-keep/a", "written-b", "src/.git")
		u.Sbxctl("undo", "--yes", "demo").OK()
		same(t, "undone", bed.Tree(t, p.Dir), start)
		p.Outside(`ls -A src`).Prints("")
	})
}

func TestUndoCopesWithMovesOutOfIgnoredFolders(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := repository(u, "", `printf 'dist\ndata\n' > .gitignore; mkdir dist data docs
			echo built > dist/page; echo only > data/results; echo mine > docs/notes; sleep 0.05`)
		p.Sh(`rm -r docs; mv dist docs; mv data/results .; mv README renamed`).OK()
		u.Sbxctl("undo", "--yes", "demo").Exits(1).Has("kept results", "only copy")
		p.Outside(`cat docs/notes docs/page results README | xargs; test ! -e renamed`).OK().
			Prints("mine built only readme")
		u.Sbxctl("undo", "--yes", "--overwrite", "demo").OK()
		p.Outside(`cat results`).Fails()
	})
}

func TestARestoredCopyOfAMovedSecretIsHidden(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		p.Outside(`mkdir conf src; echo KEY=s3cret > conf/real; echo KEY=control > conf/plain; ln -s ../conf/real .env
			mv .env src`).OK()
		hidden := func() { p.Sh(`cat ./*/real ./*/plain`).Has("KEY=control").Lacks("s3cret") }
		p.Sh(`mv conf b`).OK()
		u.Sbxctl("changes", "--patch", "demo").OK().Has("+KEY=control", "hidden from the sandbox").Lacks("s3cret")
		undone := u.Sbxctl("undo", "--yes", "demo").OK()
		hidden()
		restore(u, undone).OK()
		hidden()

		p.Sh(`mv b c`).OK()
		second := runs.Show(u, "demo").ID
		running := p.Detach("sleep", "600")
		u.Sbxctl("undo", "--yes", second, "b").Exits(1).Has("would not hide")
		u.Sbxctl("stop", running).OK()
		u.Sbxctl("undo", "--yes", second, "b").OK()
		hidden()
		p.Outside(`cat b/real`).Prints("KEY=s3cret")
	})
}
