//go:build system

package review_test

import (
	"fmt"
	"testing"

	"sbx/tests/bed"
)

// `git remote add` replaces the configuration twice in a row, so the second time can fall into the remount.
func TestGitInsideKeepsWorkingWhileTheHostRewritesItsConfiguration(t *testing.T) {
	bed.EachBackendInTurn(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "demo", "", "true")
		id := p.Detach("sleep", "600")
		for i := range 60 {
			p.Outside(`git remote add "$1" /nonexistent`, fmt.Sprint("remote", i)).OK()
			bed.Eventually(t, "the private copy to be mounted again", func() bool {
				return u.Sbxctl("exec", id, "sh", "-c", "test -L .git/config && git status").Status == 0
			})
		}
	})
}
