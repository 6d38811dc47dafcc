package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// groups orders the commands in `sbxctl --help` by purpose, with the everyday ones first.
var groups = []struct{ title, commands string }{
	{"Run an agent:", "start init import secret allow answer"},
	{"See and take back its changes:", "changes undo diff apply discard trash"},
	{"Work with sandboxes:", "list attach exec cp wait stop watch log show"},
	{"Manage projects and policy:", "projects explain reload check trust forget"},
	{"Check this machine:", "status doctor verify apparmor"},
	{"In a sandbox, besides explain and log --denied:", "request"},
}

// groupCommands leaves any other command under "Additional Commands".
func groupCommands(root *cobra.Command) {
	for _, group := range groups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range root.Commands() {
			if slices.Contains(strings.Fields(group.commands), cmd.Name()) {
				cmd.GroupID = group.title
			}
		}
	}
}
