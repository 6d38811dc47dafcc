package cli

import (
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sbx/internal/model/record"
	"sbx/internal/workspace/review"
)

func init() { commands = append(commands, diffCommand) }

func diffCommand(a *app) *cobra.Command {
	var stat bool
	cmd := &cobra.Command{
		Use:   "diff [--stat] SANDBOX",
		Short: "Show the changes that were held",
		Long: "Show the changes that were held, during a run or after it: all that a run with --review wrote,\n" +
			"or else what the project's runs wrote to protected paths. Those come first, marked PROTECTED.\n" +
			"Into a pipe or a file, it is a patch that `git apply` takes.",
		DisableFlagsInUseLine: true,
		Args:                  cobra.ExactArgs(1),
		ValidArgsFunction:     a.completeSandboxes(true),
		RunE: func(_ *cobra.Command, args []string) error {
			return a.onHeld(args[0], review.Open, func(held *review.Held, r record.Record) error {
				if len(held.Items) == 0 {
					a.nothingHeld(r)
					return nil
				}
				if stat {
					return held.WriteStat(a.stdout)
				}
				return held.WritePatch(a.stdout, a.display())
			})
		},
	}
	cmd.Flags().BoolVar(&stat, "stat", false, "one line for each file")
	return cmd
}

func (a *app) display() review.Display {
	if file, ok := a.stdout.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return review.Display{Exact: true}
	}
	return review.Display{Paint: func(style, line string) string { return paint(a.stdout, style, line) }}
}
