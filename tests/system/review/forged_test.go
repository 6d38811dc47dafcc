//go:build system

package review_test

import (
	"testing"

	"sbx/tests/bed"
)

func TestALayerCannotDamageYourObjects(t *testing.T) {
	t.Parallel()
	const damage = `for pack in .git/objects/pack/*.pack; do chmod u+w $pack; : > $pack; done; `
	for name, c := range map[string]struct{ script, says string }{
		"a repository among the objects": {damage + `touch .git/objects/{HEAD,objects}`, ""},
		"no HEAD":                        {damage + `rm .git/HEAD`, "still held"},
		"alternates": {
			`touch .git/objects/info/{HEAD,objects}; echo ~/other > .git/objects/info/alternates`, "nothing was",
		},
		"new alternates":  {`git init -q new; echo ~/other > new/.git/objects/info/alternates`, "applied"},
		"a forged pack":   {`echo junk | tee .git/objects/pack/pack-0.{idx,pack}`, "damaged or forged"},
		"a forged object": {`mkdir -p .git/objects/00; echo junk > .git/objects/00/$(printf %038d 1)`, "forged"},
		"a FIFO":          {`mkfifo .git/objects/pack/pack-0.idx`, ""},
		"endless reftables": {
			`mkdir .git/reftable; printf 'REFT\1' > .git/reftable/t; truncate -s 250M .git/reftable/t
			yes t | head -900 > .git/reftable/tables.list; git config extensions.refstorage reftable`, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := bed.NewUser(t)
			p := repository(u, "demo", "", "")
			p.Outside(`git gc -q`).OK()
			p.With("--review").Sh(`echo agent > README; git commit -qam agent; ` + c.script).OK()
			u.Sbxctl("apply", "--branch", "try", "demo")
			u.Sbxctl("apply", "demo").Has(c.says)
			p.Outside(`find . -name alternates -o -type p; git fsck --no-dangling 2> /dev/null
				git log --format=%s main | tail -1`).OK().Prints("first")
		})
	}
}

func TestPackingYourRefsChangesNone(t *testing.T) {
	t.Parallel()
	eachRefFormat(t, func(_ *testing.T, u *bed.User, p *bed.Project) {
		p.Outside(`git branch gone; git pack-refs --all; git commit -q --allow-empty -m second; git branch topic`).OK()
		p.Sh(`git branch -D gone`).OK()
		p.Outside(`git gc -q`).OK()
		u.Sbxctl("apply", "demo").OK()
		p.Outside(`git for-each-ref --format='%(refname:short):%(subject)' refs/heads | xargs`).
			Prints("main:second topic:second")
	})
}
