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
		Use:               "stop SANDBOX",
		Short:             "End a sandbox",
		Long:              "End a sandbox: send SIGTERM to every process in it, wait up to 10 seconds, and kill what is left.",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeSandboxes(false),
		RunE: func(_ *cobra.Command, args []string) error {
			b, r, err := a.sandbox(args[0], false)
			if fail.Is(err, fail.NotFound) && plan.ValidID(args[0]) && systemd.Installed() {
				return a.bus().Stop(args[0]) // an administrator may stop what they see only after polkit's prompt
			} else if err != nil {
				return err
			}
			if err = b.Stop(r.ID); err == nil && r.Detached {
				a.noteHeld(b, r.ID)
			}
			return err
		},
	}
}
