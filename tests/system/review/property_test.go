//go:build system

package review_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"sbx/tests/bed"
)

var seeds = flag.Uint64("seeds", 8, "how many random scripts to try on each backend")

// operations use A and B for paths and N for a number. With few names, they often hit what an earlier one made.
var operations = []string{
	"echo N > A", "echo N > A", "echo N >> A", ": > A", `printf 'N\0\377' > A`,
	"sed -i s/1/N/ A", "truncate -s N A", "touch A",
	"mkdir -p A", "mkdir -p A", "mkdir -p A && echo N > A/b", "rm -f A", "rmdir A", "rm -rf A", "rm -rf A && mkdir A",
	"mv -f A B", "mv -fT A B", "mv -fT A t && mv -fT B A && mv -fT t B", "cp -f A B",
	"rm -rf u; cp -a A u && mv -fT u B",
	"ln -sfn B A", "chmod 700 A", "chmod 755 A", "chmod g+w A", "test -f A && chmod 444 A", "test -f A && chmod -x A",
}

// lastOperations must come last: after them, mv of a folder, which overlayfs copies, would differ from a rename.
var lastOperations = []string{"chmod 555 A", "chmod 0 A", "ln A B", "mkfifo A"}

func script(r *rand.Rand, from []string, length int) string {
	path := func() string {
		parts := make([]string, 1+r.IntN(2)+r.IntN(2)*r.IntN(2))
		for i := range parts {
			parts[i] = []string{"a", "b", "c", "d é"}[r.IntN(4)]
		}
		return "'" + strings.Join(parts, "/") + "'"
	}
	lines := "set +e; exec 2> /dev/null\n"
	for range length {
		operands := strings.NewReplacer("A", path(), "B", path(), "N", fmt.Sprint(r.IntN(999)))
		lines += operands.Replace(from[r.IntN(len(from))]) + "\n"
	}
	return lines + "true\n"
}

func TestAppliedEqualsDirectAndDiscardedEqualsUntouched(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		for seed := range *seeds {
			r := rand.New(rand.NewPCG(seed, uint64(len(u.Backend))))
			setup := "mkdir -p {a,b}/{a,c}; echo 1 | tee c {a,b}/b {a,b}/{a,c}/{a,b} > /dev/null\n" +
				script(r, operations, 15)
			work := script(r, operations, 40) + script(r, lastOperations, 4)
			story := fmt.Sprintf("seed %d\n%s# in the sandbox:\n%s", seed, setup, work)
			p := u.Project(fmt.Sprint("p", seed), offline).With("--review")
			direct := u.Project(fmt.Sprint("direct", seed), offline)
			direct.Outside(setup + work).OK()
			p.Outside(setup).OK()
			before := bed.Tree(t, p.Dir)

			p.Sh(work).OK()
			u.Sbxctl("diff", p.Name).OK()
			u.Sbxctl("discard", p.Name).OK()
			same(t, "discarded: "+story, bed.Tree(t, p.Dir), before)

			p.Sh(work).OK()
			u.Sbxctl("apply", p.Name).OK().Lacks("still held")
			same(t, "applied: "+story, bed.Tree(t, p.Dir), bed.Tree(t, direct.Dir))
		}
		u.Sh(`find .local/state/sbx/projects/*/review/layers -mindepth 1`).Prints("")
	})
}
