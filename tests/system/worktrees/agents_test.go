//go:build system

package worktrees_test

import (
	"fmt"
	"strings"
	"testing"

	"sbx/tests/bed"
)

const agents = 10

func TestClaudeCode(t *testing.T) {
	t.Parallel()
	bed.Anthropic(t)
	project := func(u *bed.User, script string) *bed.Project {
		p := repository(u, "", script)
		p.SetPolicy("")
		p.SetSecret("ANTHROPIC_API_KEY", "key-of-"+u.Name)
		return p
	}
	claude := func(task string, flags ...string) []string {
		return append([]string{"claude", "-p", "RUN: " + task, "--dangerously-skip-permissions"}, flags...)
	}

	t.Run("ten at once", func(t *testing.T) {
		t.Parallel()
		bed.EachVariant(t, map[string]bool{"new home": true}, func(t *testing.T, u *bed.User, _ bool) {
			p := project(u, `put {} .claude/settings.json`)
			const state = `git status --porcelain --ignored; sha256sum .git/{HEAD,index,config,refs/heads/main}
				find . -path ./.git -prune -o -print | sort`
			before := host(p, state).OK().Out()
			var starts []*bed.Process
			for n := range agents {
				job := on(p, fmt.Sprint("agent/", n)).With("--detach", "--output", u.Path(fmt.Sprint("out", n)))
				const format = "echo %[1]d > file%[1]d && git add . && git commit -qm %[1]d && expr 6000 + %[1]d"
				starts = append(starts, bed.Begin(t, job.Command(claude(fmt.Sprintf(format, n))...)))
			}
			wait := []string{"wait"}
			for _, started := range starts {
				wait = append(wait, started.Wait().OK().Out())
			}
			u.Sbxctl(wait...).OK().Lacks("held", "cannot", removed)
			for n := range agents {
				if output := u.Read(fmt.Sprint("out", n)); !strings.Contains(output, fmt.Sprint("RESULT ", 6000+n)) {
					t.Errorf("agent %d said %q", n, output)
				}
				host(p, `git log --format=%s --name-only "main..agent/$1"`, fmt.Sprint(n)).
					Prints(fmt.Sprintf("%[1]d\n\nfile%[1]d", n))
			}
			host(p, state).Prints(before)
			host(p, `git fsck --strict 2>&1`).OK().Prints("")
		})
	})

	t.Run("with a worktree of its own", func(t *testing.T) {
		t.Parallel()
		bed.EachVariant(t, map[string]string{"no settings": "", "settings": "put {} .claude/settings.json"},
			func(_ *testing.T, u *bed.User, script string) {
				p := project(u, script)
				p.Start(claude("echo work > file", "-w", "own")...).OK()
				host(p, `cd .claude/worktrees/own; commit work; git show HEAD:file`).Prints("work")
				on(p, "task").Start(claude("true", "-w", "nested")...).Fails().Has("--worktree BRANCH")
			})
	})
}
