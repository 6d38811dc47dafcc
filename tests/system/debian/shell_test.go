//go:build system

package debian_test

import (
	"regexp"
	"strings"
	"testing"

	"sbx/tests/bed"
)

func TestShellsCompleteProjectsAgentsAndSandboxes(t *testing.T) {
	t.Parallel()
	bed.Need(t, "zsh", "fish")
	for shell, start := range map[string]string{
		"bash": ". /usr/share/bash-completion/bash_completion; echo ready-$((6*7))",
		"zsh":  "exec zsh",
		"fish": "exec fish",
	} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			u := bed.NewUser(t)
			u.Write(".zshrc", "autoload -U compinit; compinit; echo ready-42")
			u.Write(".config/fish/config.fish", "set fish_greeting ready-42; set fish_autosuggestion_enabled 0")
			u.Mkdir(".cache/fish/generated_completions") // Otherwise fish reads every manual page first.
			id := u.Project("lighthouse", "").Detach("sleep", "infinity")
			term := u.Terminal()
			term.Type(start)
			term.WaitFor("ready-42")
			for typed, want := range map[string]string{
				"sbxctl start ligh":              "sbxctl start lighthouse",
				"sbxctl explain lighthouse clau": "sbxctl explain lighthouse claude",
				"sbxctl stop " + id[:3]:          "sbxctl stop " + id,
			} {
				term.Press("C-u", typed, "Tab")
				term.WaitFor(want)
			}
		})
	}
}

func TestCompletionFollowsThePositionAndTheState(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	running := u.Project("busy", "").Detach("sleep", "infinity")
	u.Project("idle", "").Start("true").OK()
	u.Write(".config/sbx/projects/agent.hcl", `agent "homemade" {}`)
	complete := func(line string) bed.Result {
		return u.Sbxctl(append([]string{"__completeNoDesc"}, strings.Split(line, " ")...)...).OK()
	}
	complete("start --detach ").Has("busy", "idle").Lacks("claude", running)
	complete("start idle ").Has("claude", "homemade").Lacks("busy")
	complete("start idle claude ").Lacks("busy", "homemade")
	complete("start --backend ").Has("systemd", "rootless")
	complete("secret set ").Has("busy", "idle")
	complete("exec ").Has(running, "busy").Lacks("idle")
	complete("cp file ").Has(running)
	complete("log ").Has(running, "idle")
	complete("list ").Lacks("busy")
}

func TestEachCommandHasAManualPageWithItsFlags(t *testing.T) {
	t.Parallel()
	bed.Need(t, "man")
	u := bed.NewUser(t)
	u.Env = append(u.Env, "MANWIDTH=400")
	commands, _, _ := strings.Cut(u.Sbxctl("__completeNoDesc", "").OK().Has("start").Stdout, ":")
	for command := range strings.FieldsSeq(commands) {
		if command != "help" && command != "completion" {
			help := u.Sbxctl(command, "--help").OK().Stdout
			u.Run("man", "sbxctl-"+command).OK().Has(regexp.MustCompile(`--[a-z-]+`).FindAllString(help, -1)...)
		}
	}
	u.Run("man", "1", "sbxctl").OK().Has("sbxctl-start(1)", "EXIT STATUS")
	u.Run("man", "8", "sbxd").OK().Has("io.sbx.manage-others")
	u.Run("man", "5", "sbx-policy").OK().Has(`project "`, `ceiling "`, "host_sockets")
}
