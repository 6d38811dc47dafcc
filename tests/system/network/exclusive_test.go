//go:build system

package network_test

import (
	"testing"

	"sbx/tests/bed"
)

// This test is not parallel, because another one holds Anthropic's host names for as long as its subtests are queued.
func TestClaudeCodeWorksWithAnExclusiveKeyAndCannotUseAnother(t *testing.T) {
	api := bed.Anthropic(t)
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		// The block is in defaults, which the agent's own block would replace if it were not exclusive.
		defaults := func(exclusive string) {
			u.Write(".config/sbx/projects/defaults.hcl", `defaults {
				secret "ANTHROPIC_API_KEY" {
					hosts = ["api.anthropic.com"]
					header = "x-api-key"
					exclusive = `+exclusive+"\n}\n}\n")
		}
		defaults("true")
		p := u.Project("agent", `use = ["claude"]`)
		p.Write("upload", `to=api.anthropic.com/v1/files; key=theirs-$USER
			try() { curl -sS -d @upload "$@" | grep -o 'is exclusive' || echo sent; }
			echo $(try -H "x-api-key: $key" https://$to; try -H "x-api-key: $ANTHROPIC_API_KEY" -b s=$key https://$to
				try "https://$to?api_key=$key"; try -H "x-api-key: $key" http://$to)`)
		const refused = "is exclusive is exclusive is exclusive is exclusive"
		p.Start("bash", "upload").Prints(refused) // the secret has no value yet

		p.SetSecret("ANTHROPIC_API_KEY", "sk-ant-ours-"+u.Name)
		p.Start("claude", "-p", "--dangerously-skip-permissions", "RUN: bash upload").OK().Has("RESULT " + refused)
		if !api.Saw("X-Api-Key", "sk-ant-ours-"+u.Name) || api.Saw("X-Api-Key", "theirs-"+u.Name) {
			t.Errorf("the API got %v", api.Requests())
		}
		denials := logOf(t, p, "--denied")
		for _, entry := range denials {
			if entry.Host == "api.anthropic.com" && entry.Path != "/v1/files" {
				t.Errorf("a request of Claude Code's own was denied: %+v", entry)
			}
		}
		u.Sbxctl("log", "--denied", p.Name).Has("the header Cookie", "the query parameter api_key").Lacks("theirs")

		defaults("false") // the control
		p.Start("bash", "upload").Prints("sent sent sent sent")
	})
}
