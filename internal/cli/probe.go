package cli

import (
	"context"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"sbx/internal/cli/probe"
	"sbx/internal/host/paths"
	"sbx/policies"
)

func init() { commands = append(commands, (*app).probeCommand) }

func (a *app) probeCommand() *cobra.Command {
	return &cobra.Command{
		Use:                probe.Command,
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			return probe.Main(probe.Action(args[0]), args[1])
		},
	}
}

// untilInterrupted returns a context that is cancelled by Ctrl-C, SIGTERM or a hang-up, so that a command can clean up.
func untilInterrupted() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
}

func (a *app) ceilings() (ceilings probe.Ceilings, err error) {
	if ceilings.Who, err = a.subject(); err != nil {
		return ceilings, err
	}
	ceilings.Admin, err = policies.LoadAdmin(paths.AdminPolicy)
	return ceilings, err
}
