//go:build system

package review_test

import (
	"fmt"
	"testing"

	"sbx/tests/bed"
)

func ceiling(t *testing.T, u *bed.User, filesystem string) {
	bed.AdminPolicy(t, u.Name+".hcl", fmt.Sprintf("ceiling \"corp\" {\nusers = [%q]\nfilesystem {\n%s\n}\n}\n", u.Name, filesystem))
}

func TestAWriteForOneRunEndsWithIt(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p, data := u.Project("demo", offline), u.Mkdir("data")
		u.Write("data/key", "s3cret")
		once := p.With("--write", data)
		once.Sh(`mkdir -p "$1"/worktrees/x "$1"/objects; touch "$1"/worktrees/x/HEAD
			echo "$PWD/.git" > "$1"/worktrees/x/gitdir; echo "gitdir: $1/worktrees/x" > .git`, data).OK()
		for range 2 {
			p.Sh(`cat "$1"/key`, data).Fails().Lacks("s3cret")
			once.Sh(`cat "$1"/key`, data).Prints("s3cret")
		}
	})
}
