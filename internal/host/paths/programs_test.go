package paths

import (
	"os"
	"slices"
	"testing"
)

// The planner keeps a sandbox from writing to the listed programs, so one that is missing could be replaced.
func TestProgramsListsEveryCommand(t *testing.T) {
	entries, err := os.ReadDir("../../../cmd")
	if err != nil {
		t.Fatal(err)
	}
	var commands []string
	for _, entry := range entries {
		commands = append(commands, entry.Name())
	}
	if !slices.Equal(commands, Programs) {
		t.Errorf("cmd has %q, but Programs lists %q", commands, Programs)
	}
}
