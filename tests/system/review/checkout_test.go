//go:build system

package review_test

import (
	"regexp"
	"testing"

	"sbx/tests/bed"
)

const (
	agentCommits = `sed -i s/1/agent/ code; git commit -qam agent`
	userCommits  = `echo user >> other; git commit -qam user`
	// checkoutState prints what a refused apply must leave as it is.
	checkoutState = `git for-each-ref; git status -sb; cat code`
)

// refuses runs an apply that must fail and change nothing.
func refuses(u *bed.User, p *bed.Project, args ...string) bed.Result {
	before := p.Outside(checkoutState).OK().Stdout
	result := u.Sbxctl(append([]string{"apply", p.Name}, args...)...).Exits(1).Has("nothing was applied")
	p.Outside(`test "$(`+checkoutState+`)" = "$(printf %s "$1")"`, before).OK()
	return result
}

// followHint runs the first command that a message quotes after its hint.
func followHint(p *bed.Project, r bed.Result) {
	p.Outside(regexp.MustCompile("hint:[^`]*`([^`]*)`").FindStringSubmatch(r.Has("hint:").Stderr)[1]).OK()
}

func TestApplyWaitsForYourUnfinishedGitCommand(t *testing.T) {
	t.Parallel()
	eachRefFormat(t, func(_ *testing.T, u *bed.User, p *bed.Project) {
		p.Outside(`git switch -qc side; echo side > other; git commit -qam side; git switch -q main
			for n in 1 2; do echo $n > other; git commit -qam $n; done`).OK()
		p.Sh(agentCommits).OK()
		for name, start := range map[string]string{
			"rebase": "git rebase side", "merge": "git merge side", "cherry-pick": "git cherry-pick side",
			"revert": "git revert @~", "am": "git format-patch -1 --stdout side | git am",
			"bisect": "git bisect start @ @~2; false",
		} {
			p.Outside(start).Fails()
			followHint(p, refuses(u, p, "--overwrite").Has("`git "+name+"`"))
		}
		u.Sbxctl("apply", "demo").OK()
		p.Outside(`git log -1 --format=%s; git status -s`).Prints("agent")

		// The sandbox may finish a command that it found.
		p.Outside(`git rebase side`).Fails()
		p.Sh(`echo 1 > other; git add other; GIT_EDITOR=true git rebase --continue`).OK()
		u.Sbxctl("apply", "demo").OK()
		p.Outside(`git log --format=%s | xargs; git status -sb`).Prints("agent 2 1 side first\n## main")
	})
}

func TestACheckoutStaysInStepWithItsBranch(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ agent, user, cause, after string }{
		"you switched": {agentCommits, "git switch -q o; " + userCommits, "you are now on o", "agent\n## main"},
		"deleted":      {"git branch -qD o", "git switch -q o", "deleted o", "first\n## main"},
		"moved": {"git switch -q o; " + agentCommits + "; git switch -q main", "git switch -q o",
			"you are now on o", "first\n## main"},
		"worktree": {"git switch -q o; " + agentCommits + "; git switch -q main", "git worktree add -q ../x o",
			"o, which is checked out in", "first\n## main"},
		"inner worktree": {"git switch -q o; " + agentCommits + "; git switch -q main",
			"git worktree add -q x o; echo x >> .git/info/exclude", "o, which is checked out in", "first\n## main"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachRefFormat(t, func(_ *testing.T, u *bed.User, p *bed.Project) {
				p.Outside(`git branch o`).OK()
				p.Sh(c.agent).OK()
				p.Outside(c.user).OK()
				followHint(p, refuses(u, p).Has(c.cause))
				u.Sbxctl("apply", "demo").OK()
				p.Outside(`git log -1 --format=%s; git status -sb`).Prints(c.after)
			})
		})
	}
}

func TestYouAreNotMovedOffYourNewCommits(t *testing.T) {
	t.Parallel()
	eachRefFormat(t, func(_ *testing.T, u *bed.User, p *bed.Project) {
		p.Sh("git switch -qc feat; " + agentCommits).OK()
		p.Outside(userCommits).OK()
		followHint(p, refuses(u, p).Has("worked on feat, and you have changed main"))
		p.Outside(`git log -1 --format=%s NAME; git status -sb`).Prints("agent\n## main")
	})
}

func TestCommitsOnTopOfYoursAreAFastForward(t *testing.T) {
	t.Parallel()
	eachRefFormat(t, func(_ *testing.T, u *bed.User, p *bed.Project) {
		for _, c := range []struct{ agent, after string }{
			{`echo agent >> code; git commit -qam agent`, "agent user\nagent"},
			// The index follows a revert. The file keeps the user's line, as the sandbox's equals the start's.
			{`truncate -s -5 code; git commit -qam back`, "back user\n M code\nuser"},
			{`git switch -qc feat; echo last >> code; git commit -qam last`, "last user\nlast"},
		} {
			id := p.Detach("sleep", "600")
			p.Outside(`echo user >> code; git commit -qam user`).OK()
			inside(u, id, c.agent).OK()
			u.Sbxctl("stop", id).OK()
			u.Sbxctl("apply", id).OK().Lacks("merge commit")
			p.Outside(`git log -2 --format=%s | xargs; git status -s; tail -1 code`).Prints(c.after)
		}
	})
}
