//go:build system

package review_test

import (
	"strings"
	"testing"

	"sbx/tests/bed"
)

const cannotChange = "the sandbox cannot change"

func TestFilesOfTheCallersOtherGroupsCanBeChangedOrAreNamed(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		group, _ := bed.NewGroup(t, u)
		p := u.Project("demo", offline).With("--review")
		p.Outside(`mkdir dir; echo old | tee dir/{edited,removed}`).OK()
		p.Start("true").OK().Lacks(cannotChange)
		p.Outside(`chgrp -R "$1" .; chmod g+ws . dir`, group).OK()
		run := p.Sh(`set -e; echo new >> dir/edited; rm dir/removed; echo new | tee dir/added top`)
		if u.Backend == bed.Rootless {
			run.Fails().Has(cannotChange, p.Path("dir"), "--backend systemd", "edited: Value too large")
			return
		}
		run.OK().Lacks(cannotChange)
		u.Sbxctl("apply", "demo").OK()
		p.Outside(`cat dir/edited; ls dir; stat -c %G dir/added top | uniq`).Prints("old\nnew\nadded\nedited\n" + group)
	})
}

func TestFilesThatNoLayerCanTakeAreNamedWithARemedy(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		own, _ := bed.NewGroup(t, u)
		root := bed.Root(t)
		p := u.Project("demo", offline).With("--review")
		p.Outside(`mkdir -p a "z's dir/deep"; touch a/{1..20} "z's dir/deep/file"; chmod -R a+w .`).OK()
		if u.Backend == bed.Systemd {
			p.Outside(`chgrp -R "$1" a`, own).OK() // these work, and must not take the place of what does not
		}
		const write = `echo new >> "z's dir/deep/file"`
		for owner, fixer := range map[string]*bed.User{":root": u, "root:": root} {
			root.Run("chown", "-R", owner, p.Path("z's dir")).OK()
			p.With("--no-snapshot").Start("true").OK().Has(cannotChange, "z's dir")
			u.Project("demo", offline).Sh(write).OK().Lacks(cannotChange) // the control
			run := p.Sh(write).Fails().Has(cannotChange, p.Path("z's dir"), "file: Value too large")
			_, hint, _ := strings.Cut(run.Stderr, "hint: ")
			hint, _, _ = strings.Cut(hint, "\n")
			_, command, _ := strings.Cut(hint, ": ")
			fixer.Sh(strings.TrimPrefix(command, "sudo ")).OK()
			p.Sh(write).OK().Lacks(cannotChange)
		}
	})
}
