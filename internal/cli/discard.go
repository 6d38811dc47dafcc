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
		Long: `Delete held changes. For a run with --review, that is everything it wrote, and no copy is kept.
For any other run, it is everything that the project's runs wrote to protected paths. Those files
are saved outside the project, and discard prints where.`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeSandboxes(true),
		RunE: func(_ *cobra.Command, args []string) error {
			return a.onHeld(args[0], review.OpenUnread, func(held *review.Held, r record.Record) error {
				done, err := held.Discard()
				if err == nil && done.What == "" {
					a.nothingHeld(r)
				} else if err == nil {
					a.note("discarded %s", done.What)
				}
				if len(done.Saved) > 0 {
					a.note("what was held is saved %s", done.Saved.Where())
				}
				return err
			})
		},
	}
}
