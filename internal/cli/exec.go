package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"sbx/internal/cli/relay"
	"sbx/internal/host/attributes"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/proto/control"
)

func init() { commands = append(commands, (*app).execCommand) }

func ownStreams() relay.Streams {
	return relay.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr, Signals: true}
}

// reportExit explains why a command ended, unless it exited on its own, and prints the sandbox's notes.
func (a *app) reportExit(exit *control.Exit, limits plan.Limits) {
	of := func(value string, known bool) string {
		if known {
			return " of " + value
		}
		return ""
	}
	switch {
	case exit.Failure != nil:
		a.report(exit.Failure)
	case exit.Reason == control.ReasonMemory:
		limit := of(text.Size(limits.Memory), limits.Memory > 0)
		a.note("the command was killed: the sandbox reached its memory limit%s", limit)
		a.hint("raise `memory` in the policy's `limits`")
	case exit.Reason == control.ReasonRuntime:
		limit := of(limits.Runtime.String(), limits.Runtime > 0)
		a.note("the sandbox was stopped: it reached its runtime limit%s", limit)
		a.hint("raise --timeout, or `runtime` in the policy's `limits`")
	case exit.Reason == control.ReasonStopped, exit.Reason == control.ReasonKilled:
		a.note("the sandbox was %s", exit.Reason)
	}
	for _, note := range exit.AllNotes() {
		a.note("%s", note)
	}
}

func (a *app) execCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec SANDBOX COMMAND [ARG...]",
		Short: "Run another command in a running sandbox",
		Long: `Run another command in a running sandbox, with the same files, variables and network.
The exit statuses are the same as for start.`,
		Args:                  cobra.MinimumNArgs(2),
		Annotations:           map[string]string{runsCommand: ""},
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     a.completeSandboxes(false),
		RunE: func(_ *cobra.Command, args []string) error {
			return a.exec(args[0], dropDashes(args[1:]))
		},
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func (a *app) exec(sandbox string, command []string) error {
	if len(command) == 0 {
		return usageError{errors.New("no command was given")}
	}
	conn, _, err := a.dial(sandbox)
	if err != nil {
		return err
	}
	run := control.Run{Args: command, Attributes: attributes.Own()}
	run.Dir, _ = syscall.Getwd()
	for _, variable := range os.Environ() {
		if strings.HasPrefix(variable, "TERM=") || strings.HasPrefix(variable, "COLORTERM=") {
			run.Env = append(run.Env, variable)
		}
	}
	exit, err := relay.Run(conn, run, ownStreams())
	if err != nil {
		return fmt.Errorf("cannot run %s: %w", command[0], err)
	}
	a.reportExit(exit, plan.Limits{})
	return exitStatus(exit.Status)
}
