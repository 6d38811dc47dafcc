//go:build system

package review_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"sbx/tests/bed"
)

// forAgent returns a repository whose sandbox can reach the mock provider.
func forAgent(u *bed.User, script string) *bed.Project {
	p := repository(u, "demo", "", script)
	p.SetPolicy("")
	p.SetSecret("ANTHROPIC_API_KEY", "key")
	return p
}

func TestClaudeCodeWorksAndItsSettingsAreHeld(t *testing.T) {
	bed.Anthropic(t)
	t.Run("a permission is remembered", func(t *testing.T) {
		t.Parallel()
		bed.EachBackend(t, func(t *testing.T, u *bed.User) {
			const task = "RUN: perl -e 'print 6000 + 42'"
			p := forAgent(u, "") // it has no .claude yet
			p.Start("claude", "--permission-mode", "default", "-p", task).Lacks("RESULT 6042")
			p.Sh(`node -e 'const file = process.env.HOME + "/.claude.json", state = require(file)
				state.projects = {[process.cwd()]: {hasTrustDialogAccepted: true}}
				fs.writeFileSync(file, JSON.stringify(state))'`).OK()
			term := u.Terminal()
			term.Type(`sbxctl start --backend ` + u.Backend +
				` demo claude --permission-mode default "` + task + `"; echo ended=$((6*7))`)
			term.WaitFor("ask again")
			// The agent drops a key that is pressed too early.
			bed.Eventually(t, "the answer to be accepted", func() bool {
				term.Press("2")
				return strings.Contains(term.Screen(), "RESULT 6042")
			})
			bed.Eventually(t, "the permission to be saved", func() bool {
				return inside(u, "demo", `grep -q perl .claude/settings.local.json`).Status == 0
			})
			u.Sbxctl("stop", "demo").OK()
			if screen := term.WaitFor("ended=42"); !strings.Contains(screen, "sbxctl apply") {
				t.Errorf("the end of the run does not name what is held:\n%s", screen)
			}
			absent(t, u, p.Path(".claude/settings.local.json"))
			u.Sbxctl("diff", "demo").OK().Has("PROTECTED: .claude/settings.local.json", "Bash(perl")
			p.Start("claude", "--permission-mode", "default", "-p", task).OK().Has("RESULT 6042")
		})
	})
	t.Run("in a worktree", func(t *testing.T) {
		t.Parallel()
		bed.EachBackend(t, func(t *testing.T, u *bed.User) {
			p := forAgent(u, "mkdir .claude; echo {} > .claude/settings.json")
			p.Start("claude", "-w", "side", "-p", "--dangerously-skip-permissions",
				"RUN: echo x > new; git add new; git commit -qm agent; pwd").
				OK().Has(".claude/worktrees/side").Lacks("held")
			p.Outside(`cd .claude/worktrees/side; git log --format=%s -1; git status --porcelain; cat new`).
				Prints("agent\nx")
			u.Sbxctl("diff", "demo").OK().Prints("")
		})
	})
}

func TestOpenCodeStartsAndItsSettingsAreHeld(t *testing.T) {
	bed.Need(t, "opencode")
	bed.NewHost(t, "api.anthropic.com").Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		bed.AnthropicAPI(reply, r)
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		fmt.Fprint(w, strings.ReplaceAll(reply.Body.String(), `"Bash"`, `"bash"`)) // OpenCode's name for the tool
	}))
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := forAgent(u, "mkdir .opencode; echo notes > .opencode/notes; echo {} > opencode.json")
		before := bed.Tree(t, p.Dir)
		cmd := p.Command("opencode", "run", "-m", "anthropic/claude-sonnet-4-5")
		cmd.Stdin = strings.NewReader("RUN: expr 6000 + 42 | tee .opencode/notes")
		bed.Run(t, cmd).OK().Has("6042", "held", ".opencode/")
		same(t, "the project changed", bed.Tree(t, p.Dir), before)
	})
}
