// Package cli is sbxctl: its commands, and the words that a user reads.
// It does no work that a backend or a sandbox depends on.
package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"sbx/internal/model/fail"
)

// Version is set by the build.
var Version = "devel"

// Exit statuses of sbxctl's own.
const (
	statusFailed  = 1
	statusUsage   = 2
	statusRefused = 125 // start and exec, whose other statuses are the command's
)

// runsCommand is the annotation of the commands that exit with a sandboxed command's status.
const runsCommand = "runs-command"

// commands holds what each file of this package adds in its init.
var commands []func(*app) *cobra.Command

// exitStatus ends sbxctl with no further message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// usageError is wrong usage that a command finds itself.
type usageError struct{ error }

// Root returns the tree of commands.
func Root() *cobra.Command { return newApp().root() }

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "sbxctl",
		Short:         "Give a coding agent a free hand in one project, and nothing else",
		Version:       Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	for _, build := range commands {
		root.AddCommand(build(a))
	}
	return root
}

// Main runs sbxctl and returns its exit status.
func Main() int {
	a := newApp()
	root := a.root()
	understood := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmd.ValidateFlagGroups()
		understood = err == nil
		return err
	}
	root.SetArgs(os.Args[1:])
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	failure, status := fail.From(err), statusFailed
	if _, wrong := errors.AsType[usageError](err); wrong || !understood {
		status = statusUsage
		failure.Hint = fmt.Sprintf("see `%s --help`", cmd.CommandPath())
	}
	a.report(failure)
	if _, ok := cmd.Annotations[runsCommand]; ok {
		return statusRefused
	}
	return status
}
