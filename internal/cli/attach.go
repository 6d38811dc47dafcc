package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sbx/internal/cli/relay"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
)

func init() { commands = append(commands, (*app).attachCommand) }

func (a *app) attachCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "attach SANDBOX",
		Short: "Connect to the terminal of a detached sandbox",
		Long: "Connect to the terminal of a sandbox that was started with --detach, and replay its recent output.\n" +
			"Press " + relay.DetachKeys + " to detach again and leave it running.",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeSandboxes(false),
		RunE:              func(_ *cobra.Command, args []string) error { return a.attach(args[0]) },
	}
}

func (a *app) attach(sandbox string) error {
	conn, id, err := a.dial(sandbox)
	if err != nil {
		return err
	}
	if !term.IsTerminal(0) || !term.IsTerminal(1) {
		return fail.New(fail.Failed, "attach needs a terminal").WithHint("`sbxctl exec` works in scripts")
	}
	exit, err := relay.Attach(conn, ownStreams(), func() { a.note("attached; %s detaches", relay.DetachKeys) })
	if errors.Is(err, relay.ErrDetached) {
		fmt.Fprintln(a.stderr)
		a.note("detached; `sbxctl attach %s` reconnects", text.Shell(sandbox))
		return nil
	} else if err != nil {
		return err
	}
	a.reportExit(exit, plan.Limits{})
	a.note("the sandbox ended with status %d", exit.Status)
	if typedAtPrompt() {
		a.offerHeld(id, exit)
	}
	return nil
}
