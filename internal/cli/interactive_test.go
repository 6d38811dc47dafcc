package cli

import (
	"strings"
	"testing"
)

func TestAShellIsInteractiveUnlessItRunsAScript(t *testing.T) {
	for command, want := range map[string]bool{
		"":                           true,
		"bash":                       true,
		"/bin/zsh -l":                true,
		"bash --norc -i":             true,
		"bash --init-file vscode.sh": true,
		"sh -c true":                 false,
		"bash -lic true":             false,
		"bash -o pipefail build.sh":  false,
		"fish --command=true":        false,
	} {
		if got := startedByPerson(strings.Fields(command), false); got != want {
			t.Errorf("%q: got %v", command, got)
		}
	}
}
