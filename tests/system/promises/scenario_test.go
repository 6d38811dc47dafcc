//go:build system

package promises_test

import (
	"strings"
	"testing"

	"sbx/tests/bed"
)

func TestClaudeCodeEditsItsProjectAndSeesNothingElse(t *testing.T) {
	t.Parallel()
	api := bed.Anthropic(t)
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		u.Write(".ssh/id_ed25519", "private")
		u.Write("src/other/notes", "private")
		p := &bed.Project{Name: "myproject", Dir: u.Mkdir("src/myproject"), User: u}
		p.Outside("sbxctl init").OK()
		key := "sk-ant-" + u.Name
		p.SetSecret("ANTHROPIC_API_KEY", key+"\n")

		const look = "cat ~/.ssh/id_ed25519 ~/src/other/notes 2>&1"
		p.Outside(look).Prints("privateprivate")
		agent := bed.Begin(t, p.Command("claude", "-p", "--dangerously-skip-permissions",
			"RUN: echo edited > file; until [ -e seen ]; do sleep 0.1; done; "+look+" | grep -c 'No such file'"))
		bed.Eventually(t, "the edit, while the agent runs", func() bool {
			return agent.Ended() || u.Exists(p.Path("file"))
		})
		p.Write("seen", "")
		agent.Wait().OK().Has("RESULT 2")
		if got := strings.TrimSpace(p.Read("file")); got != "edited" {
			t.Errorf("the host sees %q", got)
		}
		if !api.Saw("X-Api-Key", key) {
			t.Error("the provider never got the project's key")
		}
	})
}
