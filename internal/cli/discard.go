package cli

import (
	"github.com/spf13/cobra"

	"sbx/internal/model/record"
	"sbx/internal/workspace/review"
)

func init() { commands = append(commands, discardCommand) }

func discardCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "discard SANDBOX",
		Short: "Delete held changes",
		Long: `Delete held changes. For a run with --review, that is everything it wrote. For any other run, it is
everything that the project's runs wrote to protected paths, and the files that were moved aside.`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeSandboxes(true),
		RunE: func(_ *cobra.Command, args []string) error {
			return a.onHeld(args[0], review.OpenUnread, func(held *review.Held, r record.Record) error {
				what, err := held.Discard()
				if err == nil && what == "" {
					a.nothingHeld(r)
				} else if err == nil {
					a.note("discarded %s", what)
				}
				return err
			})
		},
	}
}
