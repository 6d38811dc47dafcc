package cli

import (
	"github.com/spf13/cobra"

	"sbx/internal/backend/systemd"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
)

func init() { commands = append(commands, (*app).stopCommand) }

func (a *app) stopCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "stop SANDBOX",
		Short: "Stop a sandbox",
		Long: `Stop a sandbox: send SIGTERM to every process in it, wait up to 10 seconds, and kill any that
remain.`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeSandboxes(false),
		RunE: func(_ *cobra.Command, args []string) error {
			b, r, err := a.sandbox(args[0], false)
			if fail.Is(err, fail.NotFound) && plan.ValidID(args[0]) && systemd.Installed() {
				// An administrator cannot see another user's sandbox until polkit has prompted, which Stop triggers.
				return a.bus().Stop(args[0])
			} else if err != nil {
				return err
			}
			if err := b.Stop(r.ID); err != nil {
				return err
			}
			a.noteEnd(b, r.ID)
			return nil
		},
	}
}
